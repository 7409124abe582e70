"""A model's inputs: read from an .npz file, or made up for the shapes that the user gives."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .sessions import CommandError, Feed, Session

Shape = tuple[int, ...]
Input = Any  # onnxruntime.NodeArg. A size in its shape is a number, a symbol or None


def shape_text(shape: Sequence[object]) -> str:
    return "x".join(str(size) if isinstance(size, int) else "?" for size in shape) or "scalar"


def _dtype(declared: Input) -> "np.dtype[Any] | None":
    found = re.fullmatch(r"tensor\((bool|double|float|float16|u?int(8|16|32|64))\)", declared.type)
    return np.dtype("float32" if found[1] == "float" else found[1]) if found else None


def _fits(declared: Input, shape: Shape) -> bool:
    if not declared.shape:  # a scalar, or of unknown rank: ONNX Runtime tells them apart later
        return True
    return len(shape) == len(declared.shape) and all(
        size == fixed or not isinstance(fixed, int)
        for size, fixed in zip(shape, declared.shape, strict=True)
    )


def _listed(inputs: dict[str, Input]) -> str:
    described = [f"{name} ({shape_text(each.shape)})" for name, each in inputs.items()]
    return f"the model's inputs are: {', '.join(described) or 'none'}"


def _check(inputs: dict[str, Input], name: str, shape: Shape, source: object) -> None:
    if name not in inputs:
        raise CommandError(f"{source} names '{name}', but {_listed(inputs)}")
    if not _fits(inputs[name], shape):
        raise CommandError(
            f"{source} gives '{name}' the shape {shape_text(shape)}, "
            f"but the model wants {shape_text(inputs[name].shape)}"
        )


def _load(path: Path, inputs: dict[str, Input], weights: dict[str, Input]) -> Feed:
    try:
        with path.open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise ValueError("it is not an .npz file, which numpy.savez writes")
        with np.load(path, allow_pickle=False) as archive:
            feed: Feed = {name: np.asarray(value) for name, value in archive.items()}
    except Exception as error:  # from the file system, zipfile, zlib or numpy
        raise CommandError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not feed:
        raise CommandError(f"{path} holds no array; {_listed(inputs)}")
    for name, value in feed.items():
        known = weights if name in weights else inputs
        _check(known, name, value.shape, path)
        wanted = _dtype(known[name])
        if wanted is not None and value.dtype != wanted:
            raise CommandError(f"'{name}' in {path} is {value.dtype}, but the model wants {wanted}")
    return {name: np.asarray(value, order="C") for name, value in feed.items()}


def _given_shapes(
    inputs: dict[str, Input], feed: Feed, given: list[tuple[str, Shape]]
) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {name: value.shape for name, value in feed.items()}
    for name, shape in sorted(given, key=lambda pair: not pair[0]):  # those with names first
        if name in shapes:
            raise CommandError(f"input '{name}' is given twice")
        if name:
            _check(inputs, name, shape, "--shape")
        names = (
            [name] if name else [x for x in inputs if x not in shapes and _fits(inputs[x], shape)]
        )
        ranked = [x for x in names if inputs[x].shape]  # a scalar is not what the user meant
        if not names:
            raise CommandError(
                f"--shape {shape_text(shape)} fits no input that lacks one; {_listed(inputs)}"
            )
        shapes |= dict.fromkeys(ranked or names, shape)
    return shapes


def _completed(declared: Input, symbols: dict[str, int]) -> Shape:
    """Open sizes follow other inputs with the same symbol. A batch is 1."""
    shape = [symbols.get(size, size) for size in declared.shape]
    if shape and not isinstance(shape[0], int):
        shape[0] = 1
    if not all(isinstance(size, int) for size in shape):
        raise CommandError(
            f"the model leaves the size of '{declared.name}' open. Fill in "
            f"--shape {declared.name}={shape_text(shape)}, or give --inputs FILE.npz"
        )
    return tuple(shape)


def _made_up(declared: Input, shape: Shape, random: np.random.Generator) -> NDArray[Any]:
    dtype = _dtype(declared)
    if dtype is None:
        raise CommandError(
            f"cannot make up a {declared.type} for '{declared.name}': give --inputs FILE.npz"
        )
    try:
        if dtype.kind == "f":
            return np.asarray(random.random(shape, np.float32), dtype)
        if dtype.kind != "b" and dtype.itemsize == 1:  # pixels
            return np.asarray(random.integers(0, 128, shape, dtype))
        return np.ones(shape, dtype)  # valid as a token, a mask or a length
    except (MemoryError, ValueError):
        raise CommandError(f"'{declared.name}' is too large at {shape_text(shape)}") from None


def make_feed(
    session: Session, path: Path | None, given: list[tuple[str, Shape]]
) -> tuple[Feed, set[str]]:
    """Also returns the names of the inputs that were made up."""
    inputs = {each.name: each for each in session.inner.get_inputs()}
    weights = {each.name: each for each in session.inner.get_overridable_initializers()}
    feed = _load(path, inputs, weights) if path else {}
    shapes = _given_shapes(inputs, feed, given)
    symbols = {
        symbol: size
        for name in inputs.keys() & shapes.keys()
        for symbol, size in zip(inputs[name].shape, shapes[name], strict=False)
        if isinstance(symbol, str) and symbol != "?"
    }
    random = np.random.default_rng(0)
    missing = [name for name in inputs if name not in feed]
    for name in missing:
        shape = shapes[name] if name in shapes else _completed(inputs[name], symbols)
        feed[name] = _made_up(inputs[name], shape, random)
    return feed, set(missing)
