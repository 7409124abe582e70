"""Layer, RMS, instance and group normalisation."""

from collections.abc import Iterator
from functools import partial

from calls import bind
from graphs import Constant, Node

from operators.contest import Case, Contest, floats
from operators.images import image_contest
from peers.native import blank

EPSILON = 1e-5
# rows, length
LAYERS = {
    "OCR": (320, 120),
    "MiniLM": (128, 384),
    "ViT": (197, 768),
    "Piper": (244, 192),
    "Swin": (3136, 96),
    "decoder": (16, 4096),
    "short": (4000, 17),
    "odd": (67, 1031),
}
RMS = ("MiniLM", "decoder", "odd")
# channels, side, groups
IMAGES = {
    "style": (32, 128, 0),
    "style deep": (128, 32, 0),
    "small planes": (512, 7, 0),
    "picture": (3, 224, 0),
    "diffusion": (320, 32, 32),
    "diffusion deep": (1280, 8, 32),
    "one group": (64, 28, 1),
    "odd": (21, 37, 7),
}
SLICED = ("style deep", "diffusion")


def _layer(rows: int, length: int, rms: bool) -> Contest:
    x, output = floats(rows, length, low=-0.5), blank((rows, length))
    weights = {"scale": floats(length, low=0.5)} | ({} if rms else {"bias": floats(length)})
    operator = "RMSNormalization" if rms else "LayerNormalization"
    peer = Node(operator, x, *map(Constant, weights.values()), epsilon=EPSILON, opset=23)
    fields = {"rms": rms, "rows": rows, "length": length, "epsilon": EPSILON}
    call = bind("layer_norm", input=x, output=output, **fields, **weights)
    return Contest(call, output, [peer], bytes_moved=2 * x.nbytes)


def _groups(layout: str, channels: int, side: int, groups: int) -> Contest:
    x = floats(1, channels, side, side, low=-0.5)
    scale, bias = floats(channels, low=0.5), floats(channels)
    inputs = x, Constant(scale), Constant(bias)
    if groups:
        peer = Node("GroupNormalization", *inputs, epsilon=EPSILON, num_groups=groups)
    else:
        peer = Node("InstanceNormalization", *inputs, epsilon=EPSILON)
    fields = {"pixels": side * side, "groups": groups, "epsilon": EPSILON}
    return image_contest("group_norm", layout, x, x.shape, peer, scale=scale, bias=bias, **fields)


def cases() -> Iterator[Case]:
    for name, (rows, length) in LAYERS.items():
        for rms in [False] + [True] * (name in RMS):
            operator = "rms_norm" if rms else "layer_norm"
            yield Case(operator, f"{name} {rows}x{length}", partial(_layer, rows, length, rms))
    for name, (channels, side, groups) in IMAGES.items():
        label = f"{name} {channels}x{side}x{side}" + (f" in {groups}" if groups else "")
        for layout in ["NHWC", "NCHW"] + ["slice"] * (name in SLICED):
            prepare = partial(_groups, layout, channels, side, groups)
            yield Case("group_norm" if groups else "instance_norm", f"{label} {layout}", prepare)
