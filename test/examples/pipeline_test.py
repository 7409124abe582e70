"""The program behind scripts/run."""

import subprocess
from pathlib import Path

import pytest
from photos import save_jpeg_and_upright_png

PIPELINE = Path(__file__).parents[2] / "build/release/examples/pipeline/pipeline"


def pipeline(folder, *arguments):
    return subprocess.run([PIPELINE, *arguments], cwd=folder, capture_output=True, text=True)


def test_filters_the_test_card_and_then_the_png_that_it_saved(tmp_path):
    for arguments in (["-o", "card.png"], ["card.png"]):
        result = pipeline(tmp_path, *arguments)
        assert result.returncode == 0, result.stderr  # it checks each stage's error itself
        assert "640 x 480" in result.stdout
        assert "f32_winograd_output" in result.stdout
    assert (tmp_path / "filtered.png").read_bytes() != (tmp_path / "card.png").read_bytes()


def test_a_sideways_jpeg_is_filtered_upright(tmp_path):
    save_jpeg_and_upright_png(tmp_path, 6)
    assert "40 x 63" in pipeline(tmp_path, "stored.jpg").stdout
    pipeline(tmp_path, "-o", "expected.png", "upright.png")
    assert (tmp_path / "filtered.png").read_bytes() == (tmp_path / "expected.png").read_bytes()


@pytest.mark.parametrize(
    ("photo", "cause"),
    [("absent.jpg", "No such file"), (".", "Is a directory"), ("text.png", "cannot decode")],
)
def test_an_unreadable_photo_names_the_cause_and_writes_nothing(photo, cause, tmp_path):
    (tmp_path / "text.png").write_text("not a picture")
    result = pipeline(tmp_path, photo)
    assert result.returncode == 1
    assert cause in result.stderr
    assert not (tmp_path / "filtered.png").exists()
