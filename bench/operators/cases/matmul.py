"""Matrix products of two run-time tensors."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from calls import bind
from graphs import Node

from operators.contest import Case, Contest, floats
from peers.native import blank

# batch, m, k, n, and which operands are stored transposed
SHAPES = {
    "OCR scores": (8, 40, 15, 40, "b"),
    "OCR values": (8, 40, 40, 15, ""),
    "MiniLM scores": (12, 128, 32, 128, "b"),
    "MiniLM values": (12, 128, 128, 32, ""),
    "ViT scores": (12, 197, 64, 197, "b"),
    "ViT values": (12, 197, 197, 64, ""),
    "long scores": (2, 1024, 64, 1024, "b"),
    "long values": (2, 1024, 1024, 64, ""),
    "Piper scores": (2, 61, 96, 61, "b"),
    "Piper values": (2, 61, 61, 96, ""),
    "YOLO scores": (2, 400, 32, 400, "a"),
    "YOLO values": (2, 64, 400, 400, "b"),
    "decoder scores": (12, 1, 64, 512, "b"),
    "decoder values": (12, 1, 512, 64, ""),
    "one row": (1, 1, 768, 768, ""),
    "one column": (1, 1000, 512, 1, ""),
    "few rows": (1, 4, 512, 1000, ""),
    "few keys": (1, 6, 384, 1000, "b"),
    "tall": (1, 8400, 64, 16, ""),
    "masks": (1, 100, 32, 25600, ""),
    "deep": (1, 64, 8192, 64, ""),
    "small square": (1, 64, 64, 64, ""),
    "square": (1, 256, 256, 256, ""),
    "large square": (1, 1024, 1024, 1024, ""),
    "both transposed": (1, 512, 512, 512, "ab"),
    "odd": (3, 67, 131, 259, ""),
    "odd and large": (1, 333, 777, 555, "a"),
    "many tiny": (500, 3, 3, 3, ""),
}


def peak_share(rows: int) -> float:
    return 0.9 if rows >= 64 else 0


def _contest(batch: int, m: int, k: int, n: int, transposed: str) -> Contest:
    flip_a, flip_b = "a" in transposed, "b" in transposed
    a = floats(batch, k, m) if flip_a else floats(batch, m, k)
    b = floats(batch, n, k, low=0) if flip_b else floats(batch, k, n, low=0)
    output = blank((batch, m, n))
    fields = {"a_shape": a, "b_shape": b, "transpose_a": flip_a, "transpose_b": flip_b}
    flips = {"transA": int(flip_a), "transB": int(flip_b)}
    return Contest(
        bind("matmul", a=a, b=b, output=output, **fields),
        output,
        [Node("FusedMatMul", a, b, domain="com.microsoft", **flips)]
        if transposed
        else [Node("MatMul", a, b)],
        expected=np.matmul(a.mT if flip_a else a, b.mT if flip_b else b),
        flops=2 * batch * m * k * n,
        peak_share=peak_share(m),
    )


def cases() -> Iterator[Case]:
    for name, (batch, m, k, n, transposed) in SHAPES.items():
        label = f"{name} {batch} of {m}x{k}x{n}" + "".join(f" {x}T" for x in transposed)
        yield Case("matmul", label, partial(_contest, batch, m, k, n, transposed))
