"""Attention and rotary embedding against ONNX Runtime."""

import numpy as np
from calls import bind, succeed
from judging import assert_close, blank, onnx


def placed(draw, name, tensor):
    """The fields of an input: dense, with its length before its heads, or with any strides."""
    length_first = np.ascontiguousarray(tensor.swapaxes(1, 2)).swapaxes(1, 2)
    view = draw.one_of(None, length_first, draw.scattered(tensor))
    return {name: tensor if view is None else view, f"{name}_strides": view}


def draw_mask(draw, sizes):
    """The first key stays, since ONNX Runtime's releases differ about a query that sees none."""
    shape = [*(draw.one_of(1, size) for size in sizes[:2]), *sizes[2:]][draw.one_of(0, 2) :]
    added = draw.floats(*shape) * np.float32(3)
    added[..., 0] = 1
    return draw.one_of(None, None, added > 0, np.where(added < -2, -np.inf, added))


def test_attention(draw):
    batch, key_heads, group = draw.sizes(3, 1, 3)
    queries = draw.one_of(1, draw.size(2, 5), draw.size(6, 120))
    keys = draw.one_of(queries, draw.size(1, 70), draw.size(300, 900))
    size, value_size = draw.sizes(2, 1, 80)
    q = draw.floats(batch, key_heads * group, queries, size) * np.float32(4)
    k, v = (draw.floats(batch, key_heads, keys, each) for each in (size, value_size))
    mask, causal = draw_mask(draw, [*q.shape[:3], keys]), draw.one_of(False, True)
    options = draw.one_of({}, {"scale": 0.05})
    if mask is None and not causal:  # older releases cap the scores after they are masked
        options |= draw.one_of({}, {"softcap": 1.5})
    answer = onnx("Attention", q, k, v, mask, is_causal=int(causal), opset=23, **options)

    output = draw.channel_slice(blank(answer.swapaxes(1, 2).shape))[0].swapaxes(1, 2)
    fields = placed(draw, "query", q) | placed(draw, "key", k) | placed(draw, "value", v)
    fields |= {"batch": batch, "heads": key_heads * group, "key_heads": key_heads}
    fields |= {"queries": queries, "keys": keys, "head_size": size, "value_size": value_size}
    if mask is not None:
        name = "boolean_mask" if mask.dtype == bool else "additive_mask"
        fields |= dict.fromkeys([name, f"{name}_shape"], draw.one_of(mask, draw.scattered(mask)))
    if causal:
        fields |= {"causal": True, "query_offsets": [0] * batch}
    succeed(bind("attention", output=output, output_strides=output, **fields, **options)())
    assert_close(output, answer)


def test_rotary(draw):
    batch, heads, length = draw.sizes(3, 1, 7)
    pairs, positions = draw.size(1, 40), draw.size(length, 30)
    size, interleaved = 2 * pairs + draw.one_of(0, 2 * draw.size(1, 9)), draw.size(0, 1)
    x = draw.floats(batch, heads, length, size)
    cos, sin = draw.floats(2, positions, pairs)
    first = draw.size(0, positions - length)
    in_order = np.tile(np.arange(first, first + length), (batch, 1))
    ids = draw.one_of(in_order, draw.random.integers(0, positions, (batch, length)))
    settings = {"interleaved": interleaved, "rotary_embedding_dim": 2 * pairs, "num_heads": heads}
    answer = onnx("RotaryEmbedding", x, cos, sin, ids, opset=23, **settings)

    x, _ = draw.channel_slice(x)
    output = draw.one_of(x, blank(answer.swapaxes(1, 2).shape).swapaxes(1, 2))
    fields = {"input": x, "input_strides": x, "output": output, "output_strides": output}
    fields |= {"batch": batch, "heads": heads, "length": length, "head_size": size}
    fields |= {"first_position": first} if ids is in_order else {"position_ids": ids}
    fields |= {"cos": cos, "sin": sin, "positions": positions, "interleaved": interleaved}
    succeed(bind("rotary", rotary_size=2 * pairs, **fields)())
    assert_close(output, answer)
