"""Brings a generated folder up to date without ever leaving it half written."""

import signal
from pathlib import Path

from kilngen.fields import GeneratorError
from kilngen.render import BANNER


def stale_files(files: dict[Path, str]) -> list[Path]:
    return [p for p, text in files.items() if not p.is_file() or p.read_bytes() != text.encode()]


def _is_generated(path: Path) -> bool:
    with path.open("rb") as file:
        return path.match(".*.new") or BANNER.encode() in file.readline(200)


def orphans(output: Path, files: dict[Path, str]) -> list[Path]:
    """What an earlier run made and this one does not. Other people's files are never among them."""
    present = sorted(path for path in output.rglob("*") if path.is_file())
    generated = [path for path in present if _is_generated(path)]
    strangers = [path for path in present if path not in generated]
    if strangers and not any(path.parent == output for path in generated):
        raise GeneratorError(
            f"{output}: holds {strangers[0].name}, and kilngen did not make this folder; "
            "choose an empty one"
        )
    return [path for path in generated if path not in files]


def write(output: Path, files: dict[Path, str], remove: list[Path]) -> None:
    """Stages every file beside its target first, so a full disk or an interrupt changes nothing."""
    staged = {path.with_name(f".{path.name}.new"): path for path in files}
    try:
        for temporary, path in staged.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                temporary.write_bytes(files[path].encode())
            except OSError as error:
                raise GeneratorError(f"cannot write {path}: {error.strerror}") from None
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            for temporary, path in staged.items():
                temporary.replace(path)
            for path in remove:
                path.unlink(missing_ok=True)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    finally:
        for temporary in staged:
            temporary.unlink(missing_ok=True)
        for folder in sorted(output.rglob("*"), reverse=True):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()
