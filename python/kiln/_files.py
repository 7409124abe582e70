"""The binaries that the wheel carries."""

from pathlib import Path


def bundled(name: str) -> str:
    path = Path(__file__).absolute().parent / name
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing: install the wheel that scripts/wheel builds")
    return str(path)
