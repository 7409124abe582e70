"""Derives Winograd transforms from their points, in exact fractions, and proves them."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from math import prod

Points = tuple[Fraction, ...]
Matrix = list[list[Fraction]]
Terms = list[tuple[Fraction, str]]
Steps = list[tuple[str, Terms]]  # each names a sum of multiples of inputs x0... or earlier steps


def _points(manifest: Mapping[str, Sequence[str]], size: int) -> Points:
    points = tuple(Fraction(point) for point in manifest.get(str(size), []))
    if len(set(points)) != size - 1 or len(points) != size - 1 or size > 8:
        raise ValueError(f"a tile of size {size} (at most 8) needs {size - 1} distinct points")
    return points


def _polynomial(roots: Sequence[Fraction]) -> list[Fraction]:
    """Coefficients of the product of (x - root), lowest power first."""
    result = [Fraction(1)]
    for root in roots:
        pairs = zip([Fraction(0), *result], [*result, Fraction(0)], strict=True)
        result = [low - root * high for low, high in pairs]
    return result


def _applied(polynomial: list[Fraction], shift: int = 0) -> Terms:
    return [(factor, f"x{power + shift}") for power, factor in enumerate(polynomial) if factor]


def _input_steps(points: Points) -> Steps:
    """Row p of Bt is the polynomial with every other point as a root; +-p share most of it."""
    steps: Steps = []
    one = Fraction(1)
    for row, point in enumerate(points):
        if point == 0 or -point not in points:
            steps.append((f"y{row}", _applied(_polynomial([p for p in points if p != point]))))
        elif point > 0:
            shared = _polynomial([p for p in points if abs(p) != point])
            low, high = f"low{row}", f"high{row}"
            steps += [(low, _applied(shared)), (high, _applied(shared, 1))]
            steps.append((f"y{row}", [(one, high), (point, low)]))
            steps.append((f"y{points.index(-point)}", [(one, high), (-point, low)]))
    return [*steps, (f"y{len(points)}", _applied(_polynomial(points)))]


def _output_steps(points: Points, tile: int) -> Steps:
    """Row i of At is each point to the power i; +-p share their sum and their difference."""
    steps: Steps = []
    rows: list[Terms] = [[] for _ in range(tile)]
    one = Fraction(1)
    for column, point in enumerate(points):
        even = odd = f"x{column}"
        if point != 0 and -point in points:
            if point < 0:
                continue
            even, odd, twin = f"sum{column}", f"difference{column}", f"x{points.index(-point)}"
            steps.append((even, [(one, f"x{column}"), (one, twin)]))
            steps.append((odd, [(one, f"x{column}"), (-one, twin)]))
        for power, row in enumerate(rows):
            if point**power:
                row.append((point**power, odd if power % 2 else even))
    rows[-1].append((one, f"x{len(points)}"))
    return steps + [(f"y{power}", row) for power, row in enumerate(rows)]


def _matrix(steps: Steps, inputs: int, outputs: int) -> Matrix:
    """What the steps compute, so that the proof covers the very code that is emitted."""
    known = {f"x{i}": [Fraction(i == j) for j in range(inputs)] for i in range(inputs)}
    for name, terms in steps:
        known[name] = [sum((f * known[x][j] for f, x in terms), Fraction()) for j in range(inputs)]
    return [known[f"y{i}"] for i in range(outputs)]


@cache
def _proven(points: Points, tile: int) -> tuple[Matrix, Matrix, Matrix]:
    size = len(points) + 1
    kernel = size - tile + 1
    bt = _matrix(_input_steps(points), size, size)
    at = _matrix(_output_steps(points, tile), size, tile)
    g = [[p**k / prod(p - q for q in points if q != p) for k in range(kernel)] for p in points]
    g.append([Fraction(k == kernel - 1) for k in range(kernel)])
    for out in range(tile):
        for tap in range(kernel):
            for pixel in range(size):
                weight = sum(at[out][j] * g[j][tap] * bt[j][pixel] for j in range(size))
                if weight != (pixel == out + tap):
                    raise ValueError(f"F({tile}, {kernel}) is not exact at output {out}, tap {tap}")
    return bt, at, g


def _expression(terms: Terms) -> str:
    """Terms of equal magnitude are added up before one multiplication."""
    groups: dict[Fraction, Terms] = {}
    for factor, operand in sorted(terms, key=lambda term: (abs(term[0]) != 1, term[0] < 0)):
        groups.setdefault(abs(factor), []).append((factor, operand))
    total = ""
    for (factor, value), *others in groups.values():
        for other, operand in others:
            value = f"vf32_{'add' if other == factor else 'sub'}({value}, {operand})"
        constant = f"vf32_splat({float(factor)!r}f)"
        if not total:
            total = value if factor == 1 else f"vf32_mul({value}, {constant})"
        else:
            total = f"vf32_fma({value}, {constant}, {total})"
    return total


def _code(steps: Steps) -> str:
    return "\n".join(f"const vf32 {name} = {_expression(terms)};" for name, terms in steps)


def matrices(points: Mapping[str, Sequence[str]], tile: int, kernel: int) -> tuple[Matrix, ...]:
    """Bt, At and G."""
    if tile < 2 or kernel < 2:
        raise ValueError(f"F({tile}, {kernel}) saves nothing: both must be at least 2")
    return _proven(_points(points, tile + kernel - 1), tile)


def input_code(points: Mapping[str, Sequence[str]], size: int) -> str:
    """C that computes y = Bt x."""
    return _code(_input_steps(_points(points, size)))


def output_code(points: Mapping[str, Sequence[str]], tile: int, kernel: int) -> str:
    """C that computes y = At x."""
    return _code(_output_steps(_points(points, tile + kernel - 1), tile))


def shown(matrix: Matrix) -> str:
    return "\n".join("//  " + "".join(f"{entry!s:>8}" for entry in row) for row in matrix)
