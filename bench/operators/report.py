"""Each shape's figures, and each operator's targets beside its results."""

from dataclasses import dataclass
from statistics import geometric_mean

from . import roofs
from .contest import PEER, Contest, Seconds

LEAST_SPEED_UP = 0.9
MOST_OF_MEMCPY, MOST_OF_DENSE, MOST_OF_APART = 1.3, 1.03, 0.5
LEAST_CHAINED, MOST_OF_PLANNED = 0.97, 1.03  # no slower, give or take the noise
MOST_OF_LONG_ROWS = 2


@dataclass(frozen=True)
class Figure:
    """A ratio and its target: a floor or a ceiling. A target of 0 is none."""

    value: float
    target: float
    is_floor: bool
    mean_target: float = 0  # for the geometric mean over an operator's shapes

    @property
    def is_met(self) -> bool:
        return self.value >= self.target if self.is_floor else self.value <= self.target

    def __str__(self) -> str:
        return f"{self.value:.2f}{' ' if self.is_met else '!'}"


Figures = dict[str, Figure]
COLUMNS = {
    "speed-up": "speed-up over ONNX Runtime",
    "of peak": "share of the FMA peak",
    "memcpy": "time over memcpy's",
    "dense": "time over the dense tensor's",
    "fused": "cost fused over cost apart",
    "chained": "speed-up over the layers one by one",
    "planned": "time over that of a layer created for the size",
    "long rows": "time over that of long rows",
    "float32": "speed-up over Kiln's float32",
}


def figures_of(contest: Contest, times: Seconds) -> Figures:
    kiln, figures = times["Kiln"], {}
    if PEER in times:
        figures["speed-up"] = Figure(
            times[PEER] / kiln, LEAST_SPEED_UP, True, contest.mean_speed_up
        )
    if "peak" in times:
        share = contest.flops / kiln / (roofs.arithmetic()() / times["peak"])
        figures["of peak"] = Figure(share, contest.peak_share, True)
    if "memcpy" in times:
        figures["memcpy"] = Figure(kiln / times["memcpy"], MOST_OF_MEMCPY, False)
    if "dense" in times:
        figures["dense"] = Figure(kiln / times["dense"], MOST_OF_DENSE, False)
    if "apart" in times:
        figures["fused"] = Figure((kiln - times["plain"]) / times["apart"], MOST_OF_APART, False)
    if "one by one" in times:
        figures["chained"] = Figure(times["one by one"] / kiln, LEAST_CHAINED, True)
    if "planned" in times:
        figures["planned"] = Figure(kiln / times["planned"], MOST_OF_PLANNED, False)
    if "long rows" in times:
        figures["long rows"] = Figure(kiln / times["long rows"], MOST_OF_LONG_ROWS, False)
    if contest.float32:
        figures["float32"] = Figure(times["float32"] / kiln, contest.float32[1], True)
    return figures


def heading(operator: str) -> str:
    return f"\n{operator:44}" + "".join(f"{name:>10}" for name in ["Kiln us", "ORT us", *COLUMNS])


def row(name: str, times: Seconds, figures: Figures) -> str:
    cells = [f"{times[who] * 1e6:.1f}" if who in times else "" for who in ("Kiln", PEER)]
    cells += [str(figures.get(column, "")) for column in COLUMNS]
    return (f"  {name:42}" + "".join(f"{cell:>10}" for cell in cells)).rstrip()


def _is_at_bound(shape: Figures) -> bool:
    bounds = [shape[column] for column in ("of peak", "memcpy") if column in shape]
    return any(bound.target and bound.is_met for bound in bounds)


def _mean_speed_up(shapes: list[Figures]) -> str:
    """A shape that is at its bound can gain no more, so the mean may also leave those out."""
    mean = geometric_mean(shape["speed-up"].value for shape in shapes)
    rest = [shape["speed-up"].value for shape in shapes if not _is_at_bound(shape)]
    target = shapes[0]["speed-up"].mean_target
    is_met = not rest or max(mean, geometric_mean(rest)) >= target
    result = f"{mean:.2f}"
    if len(rest) < len(shapes):
        result += f"; {len(shapes) - len(rest)} of {len(shapes)} shapes are at their bound"
        result += f", the rest {geometric_mean(rest):.2f}" if rest else ""
    return _verdict(is_met, f"geometric mean of speed-ups at least {target}", result)


def _verdict(is_met: bool, target: str, result: str) -> str:
    return f"  {'met   ' if is_met else 'MISSED'}  {target}: {result}"


def summary(shapes: list[Figures]) -> list[str]:
    raced = [shape for shape in shapes if "speed-up" in shape]
    lines = [_mean_speed_up(raced)] if raced else []
    for column, meaning in COLUMNS.items():
        figures = [shape[column] for shape in shapes if column in shape and shape[column].target]
        if not figures:
            continue
        values, met = [f.value for f in figures], sum(f.is_met for f in figures)
        target = f"{meaning} at {'least' if figures[0].is_floor else 'most'} {figures[0].target}"
        result = f"{met} of {len(figures)} shapes, from {min(values):.2f} to {max(values):.2f}"
        if min(values) > 0:
            result += f", geometric mean {geometric_mean(values):.2f}"
        lines.append(_verdict(met == len(figures), target, result))
    return lines
