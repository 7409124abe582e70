"""Max and average pooling."""

from collections.abc import Iterator
from functools import partial

from graphs import Node

from operators.contest import Case, Contest, floats
from operators.images import image_contest

# pooling, channels, height, width, kernel, stride, padding
SHAPES = {
    "YOLO": ("Max", 128, 20, 20, 5, 1, 2),
    "YOLOv4": ("Max", 512, 20, 20, 13, 1, 6),
    "ResNet": ("Max", 64, 112, 112, 3, 2, 1),
    "VGG": ("Max", 128, 56, 56, 2, 2, 0),
    "Inception": ("Average", 192, 35, 35, 3, 1, 1),
    "DenseNet": ("Average", 256, 28, 28, 2, 2, 0),
    "whole plane": ("Average", 1024, 7, 7, 7, 1, 0),
    "thirds": ("Max", 512, 20, 20, 3, 3, 0),
    "wide and far": ("Max", 96, 56, 56, 13, 3, 6),
    "pyramid": ("Average", 256, 60, 60, 30, 30, 0),
    "tiny planes": ("Max", 4096, 4, 4, 3, 1, 1),
    "picture": ("Max", 3, 224, 224, 5, 1, 2),
    "odd": ("Max", 37, 45, 53, 3, 1, 1),
}
SLICED = ("YOLO", "ResNet")


def _contest(layout: str, pooling: str, *sizes: int) -> Contest:
    channels, height, width, kernel, stride, pad = sizes
    x = floats(1, channels, height, width)
    shape = (1, channels, *((size + 2 * pad - kernel) // stride + 1 for size in (height, width)))
    attributes = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
    window = (kernel, kernel, stride, stride, 1, 1, pad, pad, pad, pad)
    fields = {"pooling": f"POOL_{pooling.upper()}", "height": height, "width": width}
    peer = Node(f"{pooling}Pool", x, **attributes)
    return image_contest("pooling", layout, x, shape, peer, window=window, **fields)


def cases() -> Iterator[Case]:
    for name, shape in SHAPES.items():
        label = "{} {} {}x{}x{} by {} s{}".format(name, *shape)
        for layout in ["NHWC", "NCHW"] + ["slice"] * (name in SLICED):
            yield Case("pooling", f"{label} {layout}", partial(_contest, layout, *shape))
