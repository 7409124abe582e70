"""Derives the activations' constants in decimal arithmetic, which every machine rounds alike."""

import math
import struct
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from functools import cache

_PRECISION = Context(prec=50)
_NODES = 40
_Function = Callable[[Decimal], Decimal]


def _literal(value: Decimal) -> str:
    """The nearest float, with enough digits for a C compiler to find it again."""
    (rounded,) = struct.unpack("f", struct.pack("f", float(value)))
    return f"{rounded:.8e}f"


def _solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """Gauss-Jordan elimination. Normal equations are positive definite, so need no pivoting."""
    for i in range(len(rows)):
        pivot = [value / rows[i][i] for value in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def _fit(function: _Function, weight: _Function, span: list[Decimal], degree: int) -> list[str]:
    """Weighted least squares, highest power first.

    The nodes crowd towards the ends of the span, which brings the result close to minimax.
    """
    low, high = span
    samples = []
    for i in range(_NODES):
        even = Decimal(2 * i + 1) / _NODES - 1
        x = (low + high) / 2 + (high - low) * even * (3 - even * even) / 4
        scale = weight(x)
        samples.append([scale * x**n for n in range(degree, -1, -1)] + [scale * function(x)])
    normal = [
        [sum((sample[i] * sample[j] for sample in samples), Decimal(0)) for j in range(degree + 2)]
        for i in range(degree + 1)
    ]
    return [_literal(coefficient) for coefficient in _solve(normal)]


@cache
def _normal_tail(x: Decimal) -> Decimal:
    """The chance that a standard normal variable exceeds x, from its series in odd powers."""
    term, total, n = x, Decimal(0), 1
    while total + term != total:
        total += term
        n += 2
        term *= x * x / n
    return Decimal("0.5") - total * (-x * x / 2).exp() / Decimal(math.tau).sqrt()


@cache
def exp_constants() -> dict[str, str]:
    """ln 2 comes in two parts, the first so short that its product with an exponent is exact."""
    with localcontext(_PRECISION):
        ln2 = Decimal(2).ln()
        high = (ln2 * 2**15).to_integral_value() / 2**15
        values = {"log2e": 1 / ln2, "ln2_high": high, "ln2_low": ln2 - high, "lowest": -126 * ln2}
        values["ln2"] = ln2
        return {name: _literal(value) for name, value in values.items()}


@cache
def expm1_polynomial(degree: int) -> list[str]:
    """q, such that exp(r) - 1 is r + r * r * q(r) with a small relative error up to ln 2 / 2."""
    with localcontext(_PRECISION):
        reach = Decimal(2).ln() / 2
        return _fit(lambda r: (r.exp() - 1 - r) / (r * r), abs, [-reach, reach], degree)


@cache
def exp_polynomial(degree: int, base: str) -> list[str]:
    """p, such that p(r) is base^r with a small relative error from sqrt(1/2) to sqrt(2).

    Its last coefficient is exactly 1. The base is "e", "1/e" or "2".
    """
    with localcontext(_PRECISION):
        ln2 = Decimal(2).ln()
        rate = {"e": Decimal(1), "1/e": Decimal(-1), "2": ln2}[base]
        reach = ln2 / 2 / abs(rate)
        slope = _fit(
            lambda r: ((rate * r).exp() - 1) / r,
            lambda r: abs(r) / (rate * r).exp(),
            [-reach, reach],
            degree - 1,
        )
        return [*slope, "1.0f"]


@cache
def tanh_polynomial(degree: int) -> list[str]:
    """q, such that tanh(r) is r + r^3 * q(r^2) with a small relative error up to ln 2 / 4."""

    def remainder(square: Decimal) -> Decimal:
        r = square.sqrt()
        return (1 - 2 / ((2 * r).exp() + 1) - r) / r**3

    with localcontext(_PRECISION):
        return _fit(remainder, abs, [Decimal(0), (Decimal(2).ln() / 4) ** 2], degree)


@cache
def log2_tail_polynomial(degree: int, limit: float) -> list[str]:
    """p, such that 2^p(x) is the normal tail with a small absolute error from 0 to `limit`."""
    with localcontext(_PRECISION):
        span = [Decimal(0), Decimal(limit)]
        return _fit(lambda x: _normal_tail(x).ln() / Decimal(2).ln(), _normal_tail, span, degree)


@cache
def log_erfc_polynomial(degree: int, limit: float) -> list[str]:
    """p, such that 1 - exp(x * p(x)) is erf(x) with a small relative error from 0 to `limit`."""

    def erfc(x: Decimal) -> Decimal:
        return 2 * _normal_tail(x * Decimal(2).sqrt())

    with localcontext(_PRECISION):
        span = [Decimal(0), Decimal(limit)]
        return _fit(lambda x: erfc(x).ln() / x, lambda x: x * erfc(x) / (1 - erfc(x)), span, degree)


@cache
def atanh_polynomial(degree: int) -> list[str]:
    """q, such that ln((1 + s/2) / (1 - s/2)) is s + s^3 * q(s^2), for a ratio up to sqrt(2)."""

    def remainder(square: Decimal) -> Decimal:
        s = square.sqrt()
        return (((2 + s) / (2 - s)).ln() - s) / s**3

    with localcontext(_PRECISION):
        reach = 2 * (Decimal(2).sqrt() - 1) / (Decimal(2).sqrt() + 1)
        return _fit(remainder, abs, [Decimal(0), reach * reach], degree)


def array_and_count(coefficients: list[str]) -> str:
    """Two arguments of a C function."""
    return f"(const float[]){{{', '.join(coefficients)}}}, {len(coefficients)}"
