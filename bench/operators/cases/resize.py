"""Resizing of tensors."""

from collections.abc import Iterator
from functools import partial

from graphs import Node, integers

from operators.contest import Case, Contest, floats
from operators.images import image_contest

# mode, channels, height and width, and those of the output
SHAPES = {
    "YOLO": ("nearest", 256, 20, 20, 40, 40),
    "YOLO fine": ("nearest", 128, 40, 40, 80, 80),
    "OCR pyramid": ("nearest", 96, 15, 20, 30, 40),
    "OCR by 4": ("nearest", 24, 30, 40, 120, 160),
    "OCR by 8": ("nearest", 24, 15, 20, 120, 160),
    "odd": ("nearest", 19, 37, 41, 55, 67),
    "U-Net": ("linear", 64, 32, 32, 64, 64),
    "DeepLab": ("linear", 21, 33, 33, 129, 129),
    "picture": ("linear", 3, 480, 640, 224, 224),
    "mask": ("linear", 1, 160, 160, 640, 640),
}
SLICED = ("YOLO", "YOLO fine", "OCR by 4", "OCR by 8")


def _contest(layout: str, mode: str, *sizes: int) -> Contest:
    x, shape = floats(1, *sizes[:3]), (1, sizes[0], *sizes[3:])
    coordinates = "asymmetric" if mode == "nearest" else "half_pixel"
    modes = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    peer = Node("Resize", x, None, None, integers(*shape), **modes)
    names = ("height", "width", "output_height", "output_width")
    fields: dict[str, object] = dict(zip(names, sizes[1:], strict=True))
    fields |= {"mode": f"RESIZE_{mode.upper()}", "coordinates": coordinates.upper()}
    return image_contest("resize2d", layout, x, shape, peer, rounding="ROUND_FLOOR", **fields)


def cases() -> Iterator[Case]:
    for name, shape in SHAPES.items():
        label = "{} {} {}x{}x{} to {}x{}".format(name, *shape)
        for layout in ["NHWC", "NCHW"] + ["slice"] * (name in SLICED):
            yield Case("resize", f"{label} {layout}", partial(_contest, layout, *shape))
