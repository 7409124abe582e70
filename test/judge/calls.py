"""Calls Kiln's operators with their structs filled in from Python's values.

Each value is converted for the C type of its field:

    a pointer           an array or a view of one (its first element), or a list of values
    kiln_shape          an array or view (its sizes and strides), or a tuple of sizes (dense)
    ptrdiff_t*          an array or view (its strides), or a list
    an enum             a name without KILN_, such as "NHWC"
    kiln_activations    a list, such as ["SILU", ("CLAMP", 0, 6)]
    another struct      a dict or a tuple

The `size` of a struct that has one is set.
"""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from library import load
from numpy.typing import NDArray

ffi, kiln = load()
# What each struct points to, which must live as long as the struct.
_referents: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()


def constant(name: str) -> int:
    return int(getattr(kiln, f"KILN_{name}"))


def entry(name: str) -> Any:
    """kiln_f32_<name>, or kiln_<name> for a function that is not for floats alone."""
    return getattr(kiln, f"kiln_f32_{name}", None) or getattr(kiln, f"kiln_{name}")


def succeed(status: int) -> None:
    if status != kiln.KILN_OK:
        raise RuntimeError(ffi.string(kiln.kiln_last_error()).decode())


def strides_of(tensor: NDArray[Any]) -> list[int]:
    return [stride // tensor.itemsize for stride in tensor.strides]


def _pointer(ctype: Any, value: Any, kept: list[Any]) -> Any:
    if isinstance(value, np.ndarray) and ctype.item is not ffi.typeof("ptrdiff_t"):
        if ctype.item is ffi.typeof("float") and value.dtype != np.float32:
            raise TypeError(f"an array of {value.dtype} cannot be a {ctype.cname}")
        kept.append(value)
        return ffi.cast(ctype, value.ctypes.data)
    if isinstance(value, np.ndarray):
        value = strides_of(value)
    elif ctype.item is ffi.typeof("kiln_clamp"):
        value = [value]
    items = [_convert(ctype.item, item, kept) for item in value]
    kept.append(ffi.new(ffi.getctype(ctype.item, "[]"), items))
    return kept[-1]


def _convert(ctype: Any, value: Any, kept: list[Any]) -> Any:
    if value is None or isinstance(value, ffi.CData):
        return ffi.NULL if value is None else value
    if ctype.kind == "pointer":
        return _pointer(ctype, value, kept)
    if ctype.kind != "struct":
        return constant(value) if isinstance(value, str) else value
    if ctype is ffi.typeof("kiln_shape"):
        is_tensor = isinstance(value, np.ndarray)
        value = (value.ndim, value.shape, value) if is_tensor else (len(value), value)
    elif ctype is ffi.typeof("kiln_activations"):
        value = (len(value), [(step,) if isinstance(step, str) else step for step in value])
    types = {name: field.type for name, field in ctype.fields}
    fields = value if isinstance(value, dict) else dict(zip(types, value, strict=False))
    if next(iter(types)) == "size":
        fields = {"size": ffi.sizeof(ctype)} | fields
    return {name: _convert(types[name], field, kept) for name, field in fields.items()}


def _struct(pointer: Any, fields: dict[str, Any]) -> Any:
    kept = list[Any]()
    struct = ffi.new(pointer, _convert(pointer.item, fields, kept))
    _referents[struct] = kept
    return struct


def struct_for(function: str, **fields: Any) -> Any:
    """The struct that the function takes as its second argument."""
    return _struct(ffi.typeof(entry(function)).args[1], fields)


def bind(function: str, first: Any = ffi.NULL, **fields: Any) -> Callable[[], int]:
    """A call that is ready to repeat, and returns its status. `first` is a table or a layer. An
    operator that can say how much workspace it needs is given that much."""
    args = struct_for(function, **fields)
    sizer = getattr(kiln, f"kiln_f32_{function.removesuffix('_run')}_workspace_size", None)
    if sizer and "workspace" not in fields and ffi.typeof(sizer).args[1] is ffi.typeof(args):
        size = ffi.new("size_t*")
        succeed(sizer(first, args, size))
        _referents[args].append(ffi.new("char[]", size[0]))
        if hasattr(args, "workspace"):
            args.workspace, args.workspace_size = _referents[args][-1], size[0]
        elif size[0]:
            return partial(entry(f"{function}_with"), first, args, _referents[args][-1], size[0])
    return partial(entry(function), first, args)


def create(name: str, mixed: dict[str, Any] | None = None, **desc: Any) -> Any:
    """A layer, such as "conv", which is destroyed when nothing refers to it any more."""
    layer = ffi.new(ffi.typeof(entry(f"{name}_create")).args[2])
    structs = [struct_for(f"{name}_create", **desc)]
    if mixed:
        structs.append(_struct(ffi.typeof("kiln_mixed*"), mixed))
    succeed(entry(f"{name}_create_mixed" if mixed else f"{name}_create")(ffi.NULL, *structs, layer))
    return ffi.gc(layer[0], entry(f"{name}_destroy"))
