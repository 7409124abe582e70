"""The variants that a sweep tries, and the manifest lines that its timings justify."""

import itertools
import json
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any

from kilngen.expand import Kernel, expand_family
from kilngen.fields import GeneratorError, Table
from kilngen.isa import Isa
from kilngen.jinja import Renderer
from kilngen.manifest import Family, Operation, Signature


@dataclass
class Contest:
    """The kernels of one operation on the shapes of one kind."""

    operation: str
    kind: str
    shapes: list[list[int]]
    default: str  # empty if a lower ISA serves this kind
    seconds: dict[str, list[float]]  # by kernel, one for each shape

    def loss(self, name: str) -> float:
        """The geometric mean of its time over that of each shape's fastest kernel."""
        fastest = [min(column) for column in zip(*self.seconds.values(), strict=True)]
        return geometric_mean(t / f for t, f in zip(self.seconds[name], fastest, strict=True))

    def near_best(self, tolerance: float) -> set[str]:
        losses = {name: self.loss(name) for name in self.seconds}
        limit = min(losses.values()) * (1 + tolerance)
        return {name for name, loss in losses.items() if loss <= limit}


def narrow(signature: Signature, settings: dict[str, str]) -> dict[str, list[Any]]:
    """The parameters' values, with those that `settings` names cut down to "1..4" or "a,b"."""
    grid = dict(signature.parameters)
    for key in grid.keys() & settings.keys():
        valid = {str(value).lower(): value for value in grid[key]}
        words = settings[key].lower().split(",")
        if span := re.fullmatch(r"(\d{1,4})\.\.(\d{1,4})", settings[key]):
            words = [str(number) for number in range(int(span[1]), int(span[2]) + 1)]
        signature.table.check_known(f"value of {key}", words, valid)
        grid[key] = [valid[word] for word in words]
    return grid


def grid_kernels(
    family: Family,
    signature: Signature,
    operation: Operation,
    isa: Isa,
    grid: dict[str, list[Any]],
    renderer: Renderer,
) -> list[Kernel]:
    """One kernel for each point of the grid that the manifest's rules allow."""
    kernels = []
    for point in itertools.product(*grid.values()):
        values = dict(zip(grid, point, strict=True)) | {"isa": [isa.name]}
        line = Table(values, signature.table.path)
        alone = replace(signature, operations=[operation], variants=[line])
        extension = replace(family, signatures=[alone], is_extension=True)
        try:
            kernels += expand_family(extension, [isa], renderer, lambda _: None)
        except GeneratorError as error:
            if "impossible tile" not in str(error):
                raise
    return kernels


def _recipe(kernel: Kernel) -> str:
    """What a manifest line says to make this kernel."""
    valid = kernel.signature.parameters
    values = {k: v for k, v in kernel.parameters.items() if type(v) is int or v != valid[k][0]}
    if kernel.source:
        values["symbol"] = kernel.symbol
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in values.items())


def _winners(
    contests: list[Contest], kernels: dict[str, Kernel], shipped: set[str], tolerance: float
) -> list[Kernel]:
    """Keeps a default that is good enough; else prefers shipped kernels, then widely good ones."""
    near = [contest.near_best(tolerance) for contest in contests]
    reach: dict[str, int] = defaultdict(int)
    for name in itertools.chain(*near):
        reach[_recipe(kernels[name])] += 1

    def merit(contest: Contest, name: str) -> tuple[bool, bool, int, float]:
        is_default = name == contest.default
        return is_default, name in shipped, reach[_recipe(kernels[name])], -contest.loss(name)

    return [
        kernels[max((merit(contest, name), name) for name in names)[1]]
        for contest, names in zip(contests, near, strict=True)
    ]


def manifest_lines(
    contests: list[Contest], kernels: dict[str, Kernel], shipped: set[str], tolerance: float
) -> list[str]:
    """Lines to append to one signature's variants, so that every default is near the best."""
    results = list(zip(contests, _winners(contests, kernels, shipped, tolerance), strict=True))
    # Whoever takes the last kind also takes those that no line names, so then name them all.
    reassigned = {
        contest.operation
        for contest, winner in results
        if contest.kind == winner.signature.kinds[-1].name and winner.name != contest.default
    }
    claims: dict[str, list[str]] = defaultdict(list)
    for contest, winner in results:
        if winner.name != contest.default or contest.operation in reassigned:
            claims[winner.name].append(contest.kind)
    timed = {(contest.operation, contest.kind) for contest in contests}
    for kernel in (k for k in kernels.values() if k.operation.name in reassigned):
        for kind in kernel.default_kinds:
            if (kernel.operation.name, kind) not in timed:
                claims[kernel.name].append(kind)
    merged: dict[tuple[str, ...], list[Kernel]] = defaultdict(list)
    for name, kinds in claims.items():
        # The generator refuses a line that claims nothing new.
        if new := [kind for kind in kinds if kind not in kernels[name].claimed_kinds]:
            merged[(_recipe(kernels[name]), *new)].append(kernels[name])

    lines = []
    for (recipe, *kinds), group in merged.items():
        lists = {"isa": [group[0].isa.name], "best": kinds}
        if len(group) < len(group[0].signature.operations):
            lists["operations"] = [kernel.operation.name for kernel in group]
        parts = [recipe, *(f"{key} = {json.dumps(names)}" for key, names in lists.items())]
        lines.append(f"  {{ {', '.join(filter(None, parts))} }},")
    return lines
