"""Attention, against each operator that ONNX Runtime has for it, and rotary embedding."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from calls import bind
from graphs import Constant, Node

from operators.contest import Case, Contest, floats
from peers.native import blank
from peers.race import Tensor

MICROSOFT = "com.microsoft"
# batch, heads, heads of keys, queries, keys, head size
PLAIN = {
    "MiniLM": (1, 12, 12, 128, 128, 32),
    "MiniLM batch": (8, 12, 12, 64, 64, 32),
    "BERT": (1, 12, 12, 64, 64, 64),
    "BERT long": (1, 12, 12, 512, 512, 64),
    "ViT": (1, 12, 12, 197, 197, 64),
    "ViT-H": (1, 16, 16, 257, 257, 80),
    "Whisper": (1, 6, 6, 1500, 1500, 64),
    "diffusion": (1, 8, 8, 1024, 1024, 40),
    "diffusion text": (1, 8, 8, 1024, 77, 80),
    "long": (1, 2, 2, 2048, 2048, 128),
    "odd": (3, 5, 5, 67, 131, 24),
    "odd and long": (1, 3, 3, 777, 555, 96),
}
CAUSAL = {
    "SmolLM2": (1, 9, 3, 64, 64, 64),
    "SmolLM2 long": (1, 9, 3, 1024, 1024, 64),
    "CLIP text": (1, 8, 8, 77, 77, 64),
    "GPT-2": (1, 12, 12, 256, 256, 64),
    "Qwen2": (1, 14, 2, 512, 512, 64),
    "Phi": (1, 8, 8, 128, 128, 96),
    "Llama": (1, 4, 1, 2048, 2048, 128),
    "odd": (2, 6, 2, 333, 333, 40),
}
ONE_QUERY = {
    "SmolLM2": (1, 9, 3, 1, 256, 64),
    "GPT-2": (1, 12, 12, 1, 512, 64),
    "Qwen2": (1, 14, 2, 1, 1024, 64),
    "Llama": (1, 32, 8, 1, 2048, 128),
    "odd": (3, 10, 5, 1, 333, 40),
}


def _heads_first(tensor: Tensor, heads: int) -> Tensor:
    return tensor.reshape(*tensor.shape[:2], heads, -1).swapaxes(1, 2)


def _peers(q: Tensor, k: Tensor, v: Tensor, heads: int, key_heads: int, causal: bool) -> list[Node]:
    counts = {"q_num_heads": heads, "kv_num_heads": key_heads}
    peers = [Node("Attention", q, k, v, is_causal=int(causal), opset=23, **counts)]
    microsofts = {"num_heads": heads, "domain": MICROSOFT}
    if heads == key_heads:
        peers.append(Node("MultiHeadAttention", q, k, v, unidirectional=int(causal), **microsofts))
    if causal:
        lengths = np.full(len(q), k.shape[1] - 1, np.int32), np.array(k.shape[1], np.int32)
        microsofts |= {"kv_num_heads": key_heads, "outputs": 3}
        peers.append(Node("GroupQueryAttention", q, k, v, None, None, *lengths, **microsofts))
    return peers


def _attention(shape: tuple[int, ...], causal: bool) -> Contest:
    """Tensors are [batch][length][heads][size], as layers make them. A cache has heads first."""
    batch, heads, key_heads, queries, keys, size = shape
    q = floats(batch, queries, heads * size, low=-2, high=2)
    k, v = (floats(batch, keys, key_heads * size, low=low) for low in (-1, 0))
    output = blank(q.shape)
    views = {"query": _heads_first(q, heads), "output": _heads_first(output, heads)}
    if queries == 1:
        k, v = (each.reshape(batch, key_heads, keys, size) for each in (k, v))
        views |= {"key": k, "value": v}
        peers, output = [Node("Attention", views["query"], k, v, opset=23)], views["output"]
    else:
        views |= {"key": _heads_first(k, key_heads), "value": _heads_first(v, key_heads)}
        peers = _peers(q, k, v, heads, key_heads, causal)
    names = ["batch", "heads", "key_heads", "queries", "keys", "head_size"]
    fields = views | {f"{name}_strides": view for name, view in views.items()}
    return Contest(
        bind("attention", causal=causal, **dict(zip(names, shape, strict=True)), **fields),
        output,
        peers,
        flops=(2 if causal else 4) * batch * heads * queries * keys * size,
        mean_speed_up=2 if causal else 1.15,
    )


def _rotary(heads: int, length: int, size: int, turned: int, interleaved: bool) -> Contest:
    x, output = floats(1, length, heads * size), blank((1, length, heads * size))
    cos, sin = floats(2048, turned // 2), floats(2048, turned // 2, low=0)
    ids = np.arange(length, dtype=np.int64)[None]
    fields = {"input": x, "output": output, "cos": cos, "sin": sin, "position_ids": ids}
    fields |= dict.fromkeys(["input_strides", "output_strides"], _heads_first(x, heads))
    sizes = {"batch": 1, "heads": heads, "length": length, "head_size": size, "positions": 2048}
    settings = {"num_heads": heads, "rotary_embedding_dim": turned, "interleaved": int(interleaved)}
    return Contest(
        bind("rotary", rotary_size=turned, interleaved=interleaved, **sizes, **fields),
        output,
        [Node("RotaryEmbedding", x, Constant(cos), Constant(sin), ids, opset=23, **settings)],
    )


def cases() -> Iterator[Case]:
    kinds = {"attention": PLAIN, "causal attention": CAUSAL, "attention of one query": ONE_QUERY}
    for operator, shapes in kinds.items():
        for name, shape in shapes.items():
            label = "{} {}x{}/{} of {}x{}x{}".format(name, *shape)
            yield Case(operator, label, partial(_attention, shape, shapes is CAUSAL))
    for turning in [(9, 128, 64, 64, False), (32, 64, 80, 32, False), (16, 100, 128, 128, True)]:
        label = "{} heads of {}x{}, {} turned".format(*turning) + ", interleaved" * turning[-1]
        yield Case("rotary", label, partial(_rotary, *turning))
