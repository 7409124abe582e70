"""JPEGs as cameras store them, for the tests of the examples."""

import io

import numpy as np
from PIL import Image, ImageOps

ORIENTATION = 0x0112


def save_jpeg_and_upright_png(folder, orientation):
    """Writes stored.jpg, and what a viewer shows of it as upright.png. Blocks of one gray each come
    out of every decoder alike."""
    blocks = np.random.default_rng(0).integers(0, 256, (5, 8), np.uint8)
    exif, jpeg = Image.Exif(), io.BytesIO()
    exif[ORIENTATION] = orientation
    exif.endian = "<>"[orientation % 2]
    Image.fromarray(blocks.repeat(8, 0).repeat(8, 1)[:, :-1]).save(
        jpeg, "JPEG", quality=100, exif=exif
    )
    (folder / "stored.jpg").write_bytes(jpeg.getvalue())
    ImageOps.exif_transpose(Image.open(jpeg)).save(folder / "upright.png", exif=b"")
