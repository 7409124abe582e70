"""The races over single convolutions."""

from collections.abc import Iterator
from contextlib import suppress
from ctypes import c_size_t, c_void_p
from functools import partial

from . import litert_peer, ncnn_peer, openvino_peer
from .layers import GROUPS, Layer, layer_data
from .native import Job, Record, Refused, aligned, blank
from .race import CORES, Case, Entrant, Timings, check, is_capped, on_second_core, race

AUTO, DIRECT, WINOGRAD = range(3)  # kiln_conv_algorithm
LARGEST_INPUT_TILE = 8
WINOGRAD_GROUPS = ("dense3", "dense5")


class Convolution(Record):
    _fields_ = (
        ("sizes", c_size_t * 10),
        *((name, c_void_p) for name in ("weights", "bias", "input", "output")),
    )


def _enter(
    competitor: str, library: str, layer: Layer, nchw: bool, *options: int, setting: str = ""
) -> Entrant:
    data = layer_data(layer)
    axes = (0, 1, 2) if nchw else (1, 2, 0)
    expected = data.expected.transpose(axes)
    output = blank(expected.shape)
    sizes = (
        *(layer.input_channels, layer.output_channels, layer.groups),
        *(layer.height, layer.width, layer.kernel, layer.stride),
        *(*data.expected.shape[1:], nchw),
    )
    record = Convolution(
        sizes, data.weights, data.bias, aligned(data.input.transpose(axes)), output
    )
    job = Job(f"{library}_convolution", record, *options)
    return check(job.enter(competitor, output, setting), expected)


def _kiln(
    layer: Layer,
    name: str = "Kiln",
    nchw: bool = False,
    algorithm: int = AUTO,
    tile: int = 0,
    threads: int = 1,
) -> Entrant:
    return _enter(name, "kiln", layer, nchw, algorithm, tile, threads)


def _onednn(layer: Layer) -> Iterator[Entrant]:
    yield _enter("oneDNN", "onednn", layer, False, 0, setting="any")
    for block in (8, 16):
        with suppress(Refused):  # each ISA has kernels for one of the two
            yield _enter("oneDNN", "onednn", layer, False, block, setting=f"nChw{block}c")


def _from_wheels(layer: Layer) -> Iterator[Entrant]:
    data = layer_data(layer)
    image, expected = data.input.transpose(1, 2, 0), data.expected.transpose(1, 2, 0)
    operands = map(litert_peer.Operand, (image, data.weights, data.bias, expected))
    if not is_capped():
        yield check(litert_peer.convolution(layer, *operands), expected)
    yield check(openvino_peer.convolution(layer), expected)


def _against_peers(layer: Layer, nchw: bool) -> Timings:
    entrants = [_kiln(layer, nchw=nchw)]
    if nchw and layer.group in WINOGRAD_GROUPS:
        return race([*entrants, _kiln(layer, "Kiln NHWC")])
    entrants += _onednn(layer)
    if not nchw:
        entrants += _from_wheels(layer)
    if layer.group in ("dense3", "depthwise"):
        with suppress(Refused):  # its NCHW takes few shapes; the table shows a gap
            entrants.append(_enter("XNNPACK", "xnnpack", layer, nchw))
    if layer.group == "dense3" and not is_capped():
        data = layer_data(layer)
        for tile in (0, *ncnn_peer.WINOGRAD_TILES):
            entrants.append(check(ncnn_peer.convolution(layer, data, tile), data.expected))
    return race(entrants)


def _against_forced_plans(layer: Layer) -> Timings:
    entrants = [_kiln(layer), _kiln(layer, "forced", algorithm=DIRECT)]
    for tile in range(2, LARGEST_INPUT_TILE - layer.kernel + 2):
        with suppress(Refused):
            entrants.append(_kiln(layer, "forced", algorithm=WINOGRAD, tile=tile))
    return race(entrants)


def _against_one_thread(layer: Layer) -> Timings:
    with on_second_core():
        threaded = _kiln(layer, threads=2)
    return race([threaded, _kiln(layer, "one thread")])


def cases(layers: list[Layer]) -> Iterator[Case]:
    for group in GROUPS:
        for layout in ("nhwc",) if group == "strided" else ("nhwc", "nchw"):
            for layer in layers:
                if layer.group == group:
                    measure = partial(_against_peers, layer, layout == "nchw")
                    yield Case(f"{group}-{layout}", layer.name, measure)
    for layer in layers:
        if layer.group in WINOGRAD_GROUPS:
            yield Case("planner", layer.name, partial(_against_forced_plans, layer))
    for layer in layers if len(CORES) > 1 else ():
        yield Case("threads", layer.name, partial(_against_one_thread, layer))
