"""Races ONNX Runtime on seeded random convolutions and poolings, and lists Kiln's worst."""

import argparse
import re
import sys
from dataclasses import dataclass
from statistics import geometric_mean

import onnxruntime

from operators import roofs
from operators.contest import PEER, measure
from peers.race import BenchError, pin_to_first_core

from .contests import prepare
from .layers import KINDS, Layer, draw

LEAST_SECONDS = 20e-6  # shorter layers are not judged
LEAST_SPEED_UP, SHARE_AHEAD = 0.8, 0.95


@dataclass(frozen=True)
class Result:
    kind: str
    layer: Layer
    plan: str
    kiln: float
    peer: float

    @property
    def speed_up(self) -> float:
        return self.peer / self.kiln

    def __str__(self) -> str:
        times = f"{self.kiln * 1e6:9.0f}{self.peer * 1e6:9.0f}"
        rate = 2e-9 * self.layer.products / self.kiln
        return f"{self.speed_up:8.2f}{times}{rate:9.0f}  {self.kind}/{self.layer}  {self.plan}"


def _race(kind: str, layer: Layer, seconds: float) -> Result:
    try:
        contest, plan = prepare(layer)
        times = measure(contest, seconds)
    except (BenchError, RuntimeError) as error:
        raise BenchError(f"{kind}/{layer}: {error}") from None
    return Result(kind, layer, plan, times["Kiln"], times[PEER])


def _summary(name: str, results: list[Result]) -> str:
    ratios = [result.speed_up for result in results]
    behind, cliffs = (sum(ratio < bound for ratio in ratios) for bound in (1, LEAST_SPEED_UP))
    figures = f"{geometric_mean(ratios):8.2f}{min(ratios):8.2f}{behind:11}{cliffs:11}"
    return f"{name:12}{len(ratios):7}{figures}"


def _report(results: list[Result], worst: int) -> None:
    print("\nspeed-up  Kiln us   ORT us  GFLOP/s  layer, and Kiln's plan")
    print(*sorted(results, key=lambda result: result.speed_up)[:worst], sep="\n")
    print(f"\n{'':12} layers    mean   least  under 1.0  under {LEAST_SPEED_UP}")
    for name in (*KINDS, "NHWC", "NCHW"):
        if some := [result for result in results if name in (result.kind, result.layer.layout)]:
            print(_summary(name, some))
    print(_summary("all", results), end="\n\n")
    least = min(result.speed_up for result in results)
    ahead = sum(result.speed_up >= 1 for result in results) / len(results)
    for is_met, target in (
        (least >= LEAST_SPEED_UP, f"none under {LEAST_SPEED_UP}: the least is {least:.2f}"),
        (ahead >= SHARE_AHEAD, f"{SHARE_AHEAD:.0%} at 1.0 or more: {ahead:.1%}"),
    ):
        print("met   " if is_met else "MISSED", target)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench hunt", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, metavar="N", help="which layers to draw (default 0)")
    add("--count", type=int, default=330, metavar="N", help="how many (default 330)")
    add("--filter", default="", metavar="RE", help="times only those whose KIND/LAYER matches")
    add("--worst", type=int, default=25, metavar="N", help="how many to list (default 25)")
    add("--seconds", type=float, default=0.01, metavar="S", help="for each layer (default 0.01)")
    options = parser.parse_args()
    try:
        pattern = re.compile(options.filter)
        layers = draw(options.seed, options.count)
        chosen = [(kind, layer) for kind, layer in layers if pattern.search(f"{kind}/{layer}")]
        pin_to_first_core()
        print(f"Kiln on {roofs.isa()}, ONNX Runtime {onnxruntime.__version__}", flush=True)
        results = [_race(kind, layer, options.seconds) for kind, layer in chosen]
        results = [result for result in results if result.kiln > LEAST_SECONDS]
        if not results:
            raise BenchError(f"no layer over 20 us matches; the kinds are {', '.join(KINDS)}")
        _report(results, options.worst)
    except (BenchError, re.error) as error:
        sys.exit(f"bench: error: {error}")


if __name__ == "__main__":
    main()
