"""Contests of operators on images, in either layout and on slices of channels."""

from typing import Any

import numpy as np
from calls import bind
from graphs import Node

from peers.native import aligned, blank
from peers.race import Tensor

from .contest import Contest


def _laid_out(planar: Tensor, layout: str, width: int) -> Tensor:
    """A view in NCHW order of a copy in `layout`, as the last channels of `width` times as many."""
    wide = np.tile(planar, [1, width] + [1] * (planar.ndim - 2))
    axis = 1 if layout == "NCHW" else -1
    view = np.moveaxis(aligned(np.moveaxis(wide, 1, axis)), axis, 1)
    return view[:, -planar.shape[1] :]


def image_contest(
    function: str, layout: str, x: Tensor, shape: tuple[int, ...], peer: Node, **fields: Any
) -> Contest:
    """`x` and the output's `shape` are in NCHW, which is all that the peer takes. The layout
    "slice" is NHWC, with the output a half of a wider tensor."""
    order = "NCHW" if layout == "NCHW" else "NHWC"
    fields |= {"layout": order, "batch": x.shape[0], "channels": x.shape[1]}
    fields["input"] = _laid_out(x, order, 1)
    output = _laid_out(blank(shape), order, 1)
    dense = bind(function, output=output, **fields)
    moved = x.nbytes + output.nbytes
    if layout != "slice":
        return Contest(dense, output, [peer], bytes_moved=moved)
    output = _laid_out(blank(shape), order, 2)
    strided = bind(function, output=output, output_channel_stride=2 * shape[1], **fields)
    return Contest(strided, output, [peer], bytes_moved=moved, dense=dense)
