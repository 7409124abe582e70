"""Times Kiln beside its peers, checks every output, and prints Markdown. CC picks the compiler."""

import argparse
import re
import sys
from pathlib import Path

from . import report, session
from .layers import LISTS, read_layers
from .race import BenchError


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from None


def _new_file(text: str) -> Path:
    """Checked now, so that a mistyped folder does not cost a whole run."""
    if not Path(text).parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {Path(text).parent}")
    return Path(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench peers", description=__doc__)
    add = parser.add_argument
    add(
        "--filter",
        type=_pattern,
        default="",
        metavar="RE",
        help="only the cases whose SECTION/NAME matches, such as dense3 or 'depthwise-nchw.*s2'",
    )
    add("--processes", type=int, default=5, metavar="N", help="keep the minimum over N (default 5)")
    add("--layers", default="listed", metavar="listed|unlisted|FILE", help="the layers to time")
    add(
        "--max-isa",
        choices=["avx2"],
        help="cap Kiln and the peers; ncnn and current XNNPACK cannot be, and leave the layers",
    )
    add("--json", type=_new_file, metavar="FILE", help="also save the timings")
    add("--chart", type=_new_file, metavar="FILE.svg", help="also draw the ratios and targets")
    options = parser.parse_args()
    if options.processes < 1:
        parser.error("--processes must be at least 1")

    layers = read_layers(LISTS.get(options.layers, Path(options.layers)))
    capped = options.max_isa is not None
    results = session.measure(layers, options.filter, options.processes, capped)
    about = {**session.about(options.processes, capped), "Layers": options.layers}
    print(report.markdown(results, about), end="")
    if options.json:
        report.write_json(options.json, results, about)
    if options.chart:
        report.write_chart(options.chart, results)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"peers: {error}")
