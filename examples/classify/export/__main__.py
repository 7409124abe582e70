"""Writes MODEL.weights and MODEL.onnx into a folder."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from . import onnx_model, weights_file
from .networks import Network, mobilenetv2, resnet18, seeded
from .trained import ExportError, trained

MODELS: dict[str, Callable[[], Network]] = {
    "resnet18": lambda: resnet18(trained()),
    "mobilenetv2": lambda: mobilenetv2(seeded("MobileNetV2")),
}


def _write_whole(path: Path, content: bytes) -> None:
    """An interrupted export leaves no file that could be taken for a finished one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="export", description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    stem = options.folder / options.model
    print(f"Exporting {stem}.weights", file=sys.stderr)
    try:
        net = MODELS[options.model]()
        _write_whole(stem.with_suffix(".onnx"), onnx_model.build(net).SerializeToString())
        _write_whole(stem.with_suffix(".weights"), weights_file.encode(net))
    except (ExportError, OSError) as error:
        sys.exit(f"export: {error}")


if __name__ == "__main__":
    main()
