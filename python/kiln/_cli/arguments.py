"""The command line."""

import argparse
import math
import re
from pathlib import Path


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    if not re.fullmatch(r"[0-9]{1,18}([x,][0-9]{1,18})*", sizes):
        raise argparse.ArgumentTypeError(f"'{text}' is not like 1x3x224x224 or NAME=1x3x224x224")
    return name, tuple(int(size) for size in re.split("[x,]", sizes))


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not like NAME=VALUE")
    if name in ("model", "report", "sess_options", "threads"):
        raise argparse.ArgumentTypeError(f"this command sets '{name}' itself")
    return name, value


def _threads(text: str) -> int:
    if not re.fullmatch("[0-9]{1,4}", text) or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to 1024")
    return int(text)


def _seconds(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="[NAME=]SIZES",
        help="an input's shape, such as x=1x3x480x640; without a name, that of each input it fits",
    )
    parser.add_argument(
        "--inputs", type=Path, metavar="FILE.npz", help="the inputs' values, by name"
    )
    parser.add_argument(
        "--option",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a provider option, such as claim=all or winograd=off",
    )


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m kiln",
        description="Measures and tunes Kiln on an ONNX model.",
        epilog="info, list and check are passed on to the kiln program.",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "Run a model with and without Kiln, and say where its time goes."
    compare = commands.add_parser("compare", help=summary, description=summary)
    _add_model(compare)
    compare.add_argument("--threads", type=_threads, default=1, metavar="N", help="default: 1")
    compare.add_argument(
        "--seconds", type=_seconds, default=3, metavar="S", help="how long to time; default: 3"
    )
    compare.add_argument("--json", action="store_true", help="print JSON")

    summary = "Time kernels and the model's layers on this CPU, and write a profile."
    tune = commands.add_parser("tune", help=summary, description=summary)
    _add_model(tune)
    tune.add_argument(
        "--output", type=Path, metavar="FILE", help="default: MODEL.profile, in this folder"
    )
    tune.add_argument("--no-table", action="store_true", help="tune only the layers")
    return parser.parse_args()
