"""The format that ../weights_file.h reads."""

import struct
import zlib
from collections.abc import Iterator

from .networks import Layer, Network

VERSION = 1
WRITABLE_BUFFERS = (1, 2, 3)  # buffer 0 holds the picture
# ImageNet's normalisation, in pixel units.
MEAN = tuple(255 * mean for mean in (0.485, 0.456, 0.406))
SCALE = tuple(1 / (255 * deviation) for deviation in (0.229, 0.224, 0.225))


def _assign_buffers(layers: list[Layer]) -> dict[Layer | None, int]:
    """Each layer overwrites its residual if it can, and otherwise any result that is done with."""
    buffers: dict[Layer | None, int] = {None: 0}
    for index, layer in enumerate(layers):
        needed = {layer.source}.union(
            *((later.source, later.residual) for later in layers[index + 1 :])
        )
        busy = {buffers.get(result) for result in needed}
        choices = (buffers[layer.residual], *WRITABLE_BUFFERS)
        buffers[layer] = next(buffer for buffer in choices if buffer and buffer not in busy)
    return buffers


def _records(net: Network) -> Iterator[bytes]:
    sizes = (net.side, len(net.layers), len(net.labels))
    yield struct.pack("<64s3I6f", net.title.encode(), *sizes, *MEAN, *SCALE)
    buffers = _assign_buffers(net.layers)
    for layer in net.layers:
        yield struct.pack(
            "<32s8I2f",
            layer.name.encode(),
            layer.kind,
            *(buffers[result] for result in (layer.source, layer.residual, layer)),
            *(layer.channels, layer.groups, layer.kernel, layer.stride),
            *layer.clamp,
        )
        yield from (tensor.astype("<f4").tobytes() for tensor in layer.parameters)
    yield from (struct.pack("128s", label.encode()) for label in net.labels)


def with_header(body: bytes) -> bytes:
    return struct.pack("<8s2I", b"KILNNET", VERSION, zlib.crc32(body)) + body


def encode(net: Network) -> bytes:
    return with_header(b"".join(_records(net)))
