"""Runs whole models through Kiln's plug-in, stock ONNX Runtime and OpenVINO, beside the targets.

A figure that misses its target is marked with "!". Only a wrong output is a failure.
"""

import argparse
import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from export.trained import ExportError

from kiln._cli.measure import costs, in_fresh_process
from kiln._cli.sessions import CommandError, Setup
from kilnbench.command import AVX2_CEILING, BenchError, run_main

from . import sizes, speed
from .zoo import MODELS, SMALL_MODELS, Model

CPU = Path("/proc/cpuinfo").read_text()
HAS_VNNI, HAS_FAST_BF16 = "vnni" in CPU, "AuthenticAMD" in CPU and "avx512_bf16" in CPU

# On one thread. Two threads may lose a tenth of it, but not fall below NEVER_UNDER of stock.
NEVER_UNDER = 0.97
OVER_STOCK = {"ocr_detector": 1.6, "ocr_recogniser": 1.3, "minilm": 1.05}
OVER_BOTH = {"resnet18": 1.9, "mobilenetv2": 1.1, "ocr_detector": 1.4, "ocr_recogniser": 1.05}
OVER_BOTH |= {"piper": 1.2, "yolo": 1.5, "pico": 1.1}
OVER_BOTH |= dict.fromkeys(["resnet18_int8", "mobilenetv2_int8", "pico_int8"], 1.0)
OVER_BOTH |= {"resnet18_bf16": 1.0} if HAS_FAST_BF16 else {}
OVER_BOTH_WITH_VNNI = OVER_BOTH | dict.fromkeys(["mobilenetv2_int8", "pico_int8"], 1.15)
OVER_STOCK["minilm_int8"] = 1.1 if HAS_VNNI else 0.9
MOST_OF_STOCKS_ERROR = 1.1  # of a quantised model: equally good roundings differ by as much
TOLERANCE, BF16_TOLERANCE = 1e-4, 0.05
MOST_OF_NOISE = 3  # beyond the tolerance, an output is wrong unless rounding alone comes this near
MOST_EXTRA_CREATE_SECONDS, MOST_MEMORY, MOST_NEW_SIZE_RUNS, MOST_GROWTH = 0.3, 2, 1, 1.1

Row = list[str]
CORES = sorted(os.sched_getaffinity(0))


def marked(text: str, is_met: bool) -> str:
    return text + (" " if is_met else "!")


def setups(model: Model, options: argparse.Namespace, threads: int = 1) -> tuple[Setup, Setup]:
    """Stock's and Kiln's. Processes that start after this call get a core for each thread."""
    os.sched_setaffinity(0, CORES[-threads:])
    stock = Setup(model.path(), threads)
    chosen = {"precision": model.precision} | dict(options.option)
    return stock, replace(stock, with_kiln=True, options=chosen)


def targets_of(model: Model, threads: int, is_capped: bool) -> dict[str, float]:
    """Over each peer; 0 where there is none."""
    share = 1 if threads == 1 else 0.9
    both = (OVER_BOTH_WITH_VNNI if HAS_VNNI and not is_capped else OVER_BOTH).get(model.name, 0)
    stock = max(OVER_STOCK.get(model.name, both) * share, NEVER_UNDER)
    return {"stock": 0 if is_capped else stock, "OpenVINO": both * share}


def speed_rows(model: Model, options: argparse.Namespace) -> Iterator[Row]:
    for threads in options.threads:
        if threads > len(CORES):
            yield [f"{threads} ", f"skipped: this process may use only {len(CORES)} core(s)"]
            continue
        _, setup = setups(model, options, threads)
        original = model.original.path() if model.original else None
        arguments = setup, model.feed(), options.seconds, not options.no_openvino, original
        timings = in_fresh_process(speed.time_all, *arguments)
        kiln = timings["Kiln"]
        bound = MOST_OF_STOCKS_ERROR * timings["stock"].difference if original else TOLERANCE
        if model.precision == "bf16":  # which stock lacks
            bound = BF16_TOLERANCE
        targets = targets_of(model, threads, bool(options.max_isa))
        times, ratios = [], []
        for name, target in targets.items():
            peer = timings.get(name)
            ratio = peer.seconds / kiln.seconds if peer else math.nan
            is_right = peer and peer.difference <= bound
            times.append(f"{peer.seconds * 1e3:.4g}{' ' if is_right else '?'}" if peer else "- ")
            ratios.append(marked(f"{ratio:.2f}", ratio >= target) if peer else "- ")
            ratios.append(f"{target:.2f} " if target else "- ")
        figures = [*times, f"{kiln.seconds * 1e3:.4g} ", *ratios]
        yield [
            f"{threads} ",
            *figures,
            marked(f"{kiln.difference:.1e}", kiln.difference <= bound),
        ]
        if original:
            peers = (f"{name} {each.difference:.1e}" for name, each in timings.items())
            yield [f"{threads} ", f"mean difference from the float model: {', '.join(peers)}"]
            if kiln.difference > bound:
                options.wrong.add(model.name)
        elif kiln.difference > TOLERANCE:
            noise = in_fresh_process(speed.rounding_noise, setup, model.feed())
            yield [f"{threads} ", f"stock differs from itself, unoptimised, by {noise:.1e}"]
            if kiln.difference > MOST_OF_NOISE * noise:
                options.wrong.add(model.name)


def cost_rows(model: Model, options: argparse.Namespace) -> Iterator[Row]:
    stock_setup, kiln_setup = setups(model, options)
    direct_setup = replace(kiln_setup, options=kiln_setup.options | {"winograd": "off"})
    stock, kiln, direct = (
        in_fresh_process(costs, setup, model.feed())
        for setup in (stock_setup, kiln_setup, direct_setup)
    )
    is_quick = kiln.create_seconds <= stock.create_seconds + MOST_EXTRA_CREATE_SECONDS
    yield [
        f"{stock.create_seconds * 1e3:.0f} ",
        marked(f"{kiln.create_seconds * 1e3:.0f}", is_quick),
        *(f"{side.first_run_seconds * 1e3:.0f} " for side in (stock, kiln)),
        f"{stock.peak_bytes / 1e6:.0f} ",
        marked(f"{kiln.peak_bytes / 1e6:.0f}", kiln.peak_bytes <= MOST_MEMORY * stock.peak_bytes),
        f"{direct.peak_bytes / 1e6:.0f} ",
    ]


def size_rows(model: Model, options: argparse.Namespace) -> Iterator[Row]:
    if not model.sizes:
        return
    typical, many = model.shapes_near(8), model.smallest_shapes(options.sizes)
    extra, memory = [], []
    for setup in setups(model, options):
        runs = in_fresh_process(sizes.new_size_cost, setup, model.feed_of, typical)
        early, late = in_fresh_process(sizes.memory_over, setup, model.feed_of, many)
        extra.append(marked(f"{runs:.2f}", not setup.with_kiln or runs < MOST_NEW_SIZE_RUNS))
        is_flat = not setup.with_kiln or late <= MOST_GROWTH * early
        memory.append(marked(f"{early / 1e6:.0f} to {late / 1e6:.0f}", is_flat))
    yield [*extra, f"{len(many)} ", *memory]


PARTS = {
    "speed": (
        speed_rows,
        "The fastest run in ms, and Kiln's speed over each peer's. ? marks a peer's wrong output.",
        "threads|stock|OpenVINO|Kiln|over stock|target|over OpenVINO|target|difference",
    ),
    "costs": (
        cost_rows,
        "Creating a session and its first run in ms; peak memory in MB. One thread.",
        "create: stock|Kiln|first: stock|Kiln|peak: stock|Kiln|winograd=off",
    ),
    "sizes": (
        size_rows,
        "A new size's extra cost in runs; the process's MB after a tenth of the sizes, and all.",
        "new: stock|Kiln|sizes|memory: stock|memory: Kiln",
    ),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def name_and_value(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench models", description=__doc__)
    add = parser.add_argument
    add("--filter", default="", metavar="RE", help=f"of: {' '.join(m.name for m in MODELS)}")
    add("--small", action="store_true", help="take the small graphs on which a plug-in can lose")
    add("--only", choices=PARTS, nargs="+", default=list(PARTS), help="the tables to print")
    add("--threads", type=positive, nargs="+", default=[1, 2], metavar="N", help="default: 1 2")
    add("--seconds", type=float, default=3, metavar="S", help="of each race; default: 3")
    add("--sizes", type=positive, default=1000, metavar="N", help="default: 1000")
    add("--no-openvino", action="store_true", help="race stock alone")
    add("--max-isa", choices=["avx2"], help="cap Kiln and OpenVINO; stock cannot be, nor is judged")
    add("--option", type=name_and_value, action="append", default=[], metavar="NAME=VALUE")
    return parser.parse_args(namespace=argparse.Namespace(wrong=set()))


def print_table(part: str, models: list[Model], options: argparse.Namespace) -> None:
    rows_of, caption, headings = PARTS[part]
    widths = [max(len(heading), 6) + 3 for heading in headings.split("|")]

    def show(name: str, cells: Row) -> None:
        padded = [f" {cell}".rjust(width) for cell, width in zip(cells, widths, strict=False)]
        print(f"{name:15}{''.join(padded)}".rstrip(), flush=True)

    print(caption)
    show("", [f"{heading} " for heading in headings.split("|")])
    for model in models:
        for row in rows_of(model, options):
            show(model.name, row)
    print()


def main() -> int:
    options = parse()
    if options.max_isa:
        os.environ.update(AVX2_CEILING)
    try:
        offered = SMALL_MODELS if options.small else MODELS
        models = [model for model in offered if re.search(options.filter, model.name)]
        if not models:
            names = " ".join(model.name for model in offered)
            raise BenchError(f"'{options.filter}' matches none of: {names}")
        for model in models:
            model.path()
        for part in options.only:
            print_table(part, models, options)
    except (CommandError, ExportError, re.error) as error:
        raise BenchError(error) from None
    if options.wrong:
        raise BenchError(f"Kiln's outputs are wrong for {', '.join(sorted(options.wrong))}")
    return 0


if __name__ == "__main__":
    run_main(main)
