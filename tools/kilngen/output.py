"""Brings a generated folder up to date without ever leaving it half written."""

import signal
from pathlib import Path

from kilngen.fields import GeneratorError
from kilngen.render import BANNER


def stale_files(files: dict[Path, str]) -> list[Path]:
    return [p for p, text in files.items() if not p.is_file() or p.read_bytes() != text.encode()]


def orphans(output: Path, files: dict[Path, str]) -> list[Path]:
    present = sorted(path for path in output.rglob("*") if not path.is_dir())
    markers = [path for path in present if path.name in ("kernels.cmake", "registry.c")]
    is_ours = any(p.parent == output and BANNER.encode() in p.read_bytes() for p in markers)
    strangers = [path for path in present if path not in files]
    if strangers and not is_ours:
        raise GeneratorError(
            f"{output}: holds {strangers[0].name}, and kilngen did not make this folder; "
            "choose an empty one"
        )
    return strangers


def write(output: Path, files: dict[Path, str], remove: list[Path]) -> None:
    """Stages every file beside its target first, so a full disk or an interrupt changes nothing."""
    staged = {path.with_name(f".{path.name}.new"): path for path in files}
    try:
        for temporary, path in staged.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(files[path].encode())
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
