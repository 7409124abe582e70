import pytest
from judging import Draw


@pytest.fixture(params=range(100))
def draw(request):
    return Draw(request.param)
