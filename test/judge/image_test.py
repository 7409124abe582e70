"""Pixels and camera frames to tensors against OpenCV and Pillow."""

import cv2
import numpy as np
from calls import bind, succeed
from judging import (
    assert_close,
    constant,
    laid_out,
    run,
)
from PIL import Image, ImageOps

FORMATS = {"GRAY": 1, "RGB": 3, "BGR": 3, "RGBA": 4, "BGRA": 4}
cv2.setNumThreads(1)


def draw_picture(draw, name):
    """A crop of a wider picture, the fields that describe it, and OpenCV's RGB or BGR of it."""
    height, width = draw.size(1, 30), draw.size(1, 70)
    if name in FORMATS:
        frame = draw.pixels(height, width + draw.size(0, 5), FORMATS[name])
    else:
        height, width = 2 * height, 2 * width
        frame = draw.pixels(height * 3 // 2, width + 2 * draw.size(0, 2), 1)
        frame[:height] = np.clip(frame[:height], 16, 235)
    order = draw.one_of("RGB", "BGR")
    picture = frame[:, :width]
    if name != order:
        code = f"{name}2{order}" if name in FORMATS else f"YUV2{order}_{name}"
        picture = cv2.cvtColor(picture, getattr(cv2, f"COLOR_{code}"))
    fields = {"pixels": frame, "width": width, "height": height, "row_stride": frame.strides[0]}
    return picture, fields | {"format": constant(name), "order": constant(f"ORDER_{order}")}


def test_image_to_tensor(draw):
    picture, fields = draw_picture(draw, draw.one_of(*FORMATS))
    mean, scale, layout = 128 * draw.floats(3), draw.floats(3), draw.one_of("NCHW", "NHWC")
    blob = cv2.dnn.blobFromImage(picture.astype(np.float32), mean=mean.tolist())
    answer = laid_out(blob * scale[:, None, None], layout)
    fields |= {"mean": mean, "scale": scale, "layout": constant(layout)}
    assert_close(run("image_to_tensor", answer.shape, **fields), answer, 1e-6)


def test_camera_to_tensor(draw):
    picture, fields = draw_picture(draw, draw.one_of(*FORMATS, "NV12", "NV21"))
    size, layout = draw.sizes(2, 1, 60), draw.one_of("NCHW", "NHWC")
    answer = laid_out(cv2.dnn.blobFromImage(cv2.resize(picture, size)), layout)
    fields |= {"output_width": size[0], "output_height": size[1], "layout": constant(layout)}
    got = run("camera_to_tensor", answer.shape, **fields)
    np.testing.assert_allclose(got.round(), answer, rtol=0, atol=1)


def test_frame_to_tensor(draw):
    picture, fields = draw_picture(draw, draw.one_of(*FORMATS, "NV12", "NV21"))
    size, layout = draw.sizes(2, 1, draw.one_of(8, 60)), draw.one_of("NCHW", "NHWC")
    turns, mirror = draw.size(0, 3), draw.one_of(False, True)
    upright = Image.fromarray(picture).rotate(-90 * turns, expand=True)
    upright = ImageOps.mirror(upright) if mirror else upright
    resized = np.asarray(upright.resize(size, Image.Resampling.BILINEAR))
    answer = laid_out(resized.transpose(2, 0, 1)[None], layout)
    got = np.full(answer.shape, np.nan, np.float32)
    fields |= {"output_width": size[0], "output_height": size[1], "layout": layout, "output": got}
    succeed(bind("frame_to_tensor", camera=fields, rotation=turns, mirror=mirror, antialias=True)())
    np.testing.assert_allclose(got.round(), answer, rtol=0, atol=1)
