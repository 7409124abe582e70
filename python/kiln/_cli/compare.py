"""`python -m kiln compare`"""

import argparse
import json
import math
import statistics
import subprocess
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from .. import onnxruntime as provider
from .._files import bundled
from . import summary
from .breakdown import breakdown
from .inputs import make_feed
from .measure import costs, difference, in_fresh_process, race
from .sessions import CommandError, Session, Setup

FORMAT_VERSION = 1  # fields may be added


def _machine() -> dict[str, str]:
    info = subprocess.run([bundled("bin/kiln"), "info", "--json"], capture_output=True, text=True)
    if info.returncode != 0:  # such as for a mistyped KILN_MAX_ISA
        raise CommandError(info.stderr.strip().removeprefix("kiln: "))
    return {key: json.loads(info.stdout)[key] for key in ("version", "cpu", "isa", "profile")}


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def compare(options: argparse.Namespace) -> dict[str, Any]:
    stock_setup = Setup(options.model, options.threads)
    kiln_setup = replace(stock_setup, with_kiln=True, options=dict(options.option))
    stock = Session(stock_setup)
    feed, made_up = make_feed(stock, options.inputs, options.shape)
    result: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        **_machine(),
        "onnxruntime_version": provider._runtime().__version__,
        "model": str(options.model),
        "threads": options.threads,
        "options": kiln_setup.options,
        "inputs": [
            {"name": name, "shape": x.shape, "type": x.dtype.name, "made_up": name in made_up}
            for name, x in feed.items()
        ],
    }

    expected = stock.run(feed)
    kiln = Session(kiln_setup)
    result["largest_difference"] = _finite(difference(expected, kiln.run(feed)))
    result["repeatable"] = difference(expected, stock.run(feed)) == 0
    times = race([partial(stock.run, feed), partial(kiln.run, feed)], options.seconds)
    del stock, kiln

    for key, setup, own in ("onnxruntime", stock_setup, times[0]), ("kiln", kiln_setup, times[1]):
        result[key] = {"seconds": statistics.median(own), "fastest_seconds": min(own)}
        result[key] |= {"runs": len(own), **asdict(in_fresh_process(costs, setup, feed))}
    result["speedup"] = result["onnxruntime"]["seconds"] / result["kiln"]["seconds"]
    return result | asdict(breakdown(kiln_setup, feed, runs=min(len(times[1]), 20)))


def run(options: argparse.Namespace) -> None:
    result = compare(options)
    print(json.dumps(result, indent=1) if options.json else summary.text(result))
