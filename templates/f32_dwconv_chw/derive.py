"""What each way of getting a window's columns loads from an input row."""

from typing import NamedTuple


class Loads(NamedTuple):
    reach: int  # floats, from the tile's first column on
    masks: int


class Slide(NamedTuple):
    """Column `kx` of the window is loaded vector `low` and then `high`, less `shift` lanes."""

    kx: int
    low: int
    high: int
    shift: int


def slide_loads(size: int, stride: int, vectors: int, lanes: int) -> int:
    """Vectors for each phase of the stride: the tile's own, and those that lanes slide in from."""
    furthest = (size - 1) // stride
    return vectors + (furthest + lanes - 1) // lanes


def slides(size: int, stride: int, lanes: int) -> list[Slide]:
    """The columns that start inside a loaded vector. The phases' vectors alternate."""
    found = []
    for kx in range(size):
        distance, phase = divmod(kx, stride)
        vector, shift = divmod(distance, lanes)
        if shift:
            low = vector * stride + phase
            found.append(Slide(kx, low, low + stride, shift))
    return found


def row_loads(neighbours: str, size: int, stride: int, vectors: int, lanes: int) -> Loads:
    if neighbours == "slide":
        count = stride * slide_loads(size, stride, vectors, lanes)
        return Loads(reach=count * lanes, masks=count)
    reach = stride * vectors * lanes + size - 1
    if neighbours == "edges":
        return Loads(reach, masks=vectors + 1)
    # For pairs, two sides of size // 2 pairs and the last column also come to `size` masks.
    return Loads(reach, masks=size * vectors)
