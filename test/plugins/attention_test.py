"""Attention and rotary embedding in all their spellings, against stock ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from builder import Builder
from onnx import helper
from sessions import Kiln, assert_same, checked, stock

MICROSOFT = {"domain": "com.microsoft"}
HEADS, KEY_HEADS, SIZE = 6, 2, 32


def inputs_for(b, feed):
    """Declares the feed's tensors, with their ranks but not their sizes."""
    for name, tensor in feed.items():
        kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
        b.input(name, [None] * tensor.ndim, kind)


def one_node(b, operator, order, feed, outputs=1, **attributes):
    """`order` names the operator's inputs, of which it gets those that the feed has."""
    inputs_for(b, feed)
    names = [name if name in feed else "" for name in order.split()]
    while not names[-1]:
        names.pop()
    results = b.node(operator, *names, outputs=outputs, **attributes)
    return b.model(*(results if outputs > 1 else [results]))


# ---- GroupQueryAttention


def step_feed(b, new, lengths, past, packed=False, turned=0):
    """`lengths` count the new tokens too."""
    batch = len(lengths)
    widths = (
        {"q": HEADS + 2 * KEY_HEADS} if packed else {"q": HEADS, "k": KEY_HEADS, "v": KEY_HEADS}
    )
    feed = {name: b.floats(batch, new, heads * SIZE) * 2 for name, heads in widths.items()}
    feed |= {name: b.floats(batch, KEY_HEADS, past, SIZE) for name in ("past_k", "past_v")}
    feed |= {"last": np.int32(lengths) - 1, "total": np.array(max(lengths), np.int32)}
    return feed | {name: b.floats(600, turned // 2) for name in ("cos", "sin") if turned}


def group_query(b, feed, **attributes):
    order = "q k v past_k past_v last total cos sin ids bias sink"
    attributes |= {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": int("cos" in feed)}
    return one_node(b, "GroupQueryAttention", order, feed, 3, **attributes, **MICROSOFT)


@pytest.mark.parametrize(
    "attributes",
    [{}, {"scale": 0.5, "rotary_interleaved": 1}, {"softcap": 2.0}, {"local_window_size": 7}],
)
@pytest.mark.parametrize(("packed", "turned"), [(False, 0), (False, SIZE), (True, SIZE // 2)])
def test_group_query_attention(packed, turned, attributes):
    b = Builder()
    steps = [(70, [70, 70], 0), (1, [1], 0), (1, [9, 4, 1], 8), (1, [500], 499), (5, [25], 20)]
    steps += [(1, [9, 12], 30), (3, [3], 30)]  # in a cache with room to spare
    feeds = [step_feed(b, *step, packed, turned) for step in steps]
    assert not checked(group_query(b, feeds[0], **attributes), *feeds).left()


@pytest.mark.parametrize(("new", "length", "past"), [(9, 9, 0), (1, 9, 8), (4, 9, 5), (1, 9, 20)])
def test_group_query_attention_with_a_bias(new, length, past):
    b = Builder()
    feed = step_feed(b, new, [length], past) | {"bias": b.floats(1, HEADS, new, length)}
    assert not checked(group_query(b, feed), feed).left()


def test_a_first_prompt_with_padding():
    b = Builder()
    feed = step_feed(b, 9, [9, 5], 0, turned=SIZE)
    model = group_query(b, feed)
    got, answers = Kiln(model).run(feed), stock(model).run(None, feed)
    for each in (got, answers):
        each[0][1, 5:] = 0  # the padding's own rows mean nothing
    assert_same(got, answers)


def test_one_buffer_as_the_past_and_the_present():
    b = Builder()
    steps = [(6, [6]), (1, [7]), (1, [8]), (3, [11])]
    feeds = [step_feed(b, *step, 16, turned=SIZE) for step in steps]
    model = group_query(b, feeds[0])
    names = [each.name for each in model.graph.output]

    def generate(session):
        caches = {name: np.full((1, KEY_HEADS, 16, SIZE), 7, np.float32) for name in names[1:]}
        results = []
        for feed in feeds:
            binding = session.io_binding()
            for name, tensor in feed.items():
                binding.bind_cpu_input(name, tensor)
            binding.bind_output(names[0])
            for past, (present, cache) in zip(["past_k", "past_v"], caches.items(), strict=True):
                shared = onnxruntime.OrtValue.ortvalue_from_numpy(cache)
                binding.bind_ortvalue_input(past, shared)
                binding.bind_ortvalue_output(present, shared)
            session.run_with_iobinding(binding)
            results.append(binding.copy_outputs_to_cpu()[0])
        return [*results, *caches.values()]

    kiln = Kiln(model)
    got = generate(kiln.session)
    assert_same(got, generate(stock(model)))
    assert (got[-1][:, :, 11:] == 7).all()
    assert not kiln.left()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"last": np.int32([9])}, r"seqlens_k\[0\] is 9"),
        ({"last": np.int32([-2])}, r"seqlens_k\[0\] is -2"),
        ({"last": np.int32([8, 8])}, "seqlens_k has 2 elements"),
        ({"last": np.int32([19]), "total": np.array(20, np.int32)}, "needs 19 past positions"),
        ({"total": np.array(0, np.int32)}, "total_sequence_length"),
        ({"q": np.ones((1, 1, 100), np.float32)}, "cannot be split into 6 heads"),
        ({"k": np.ones((1, 1, 32), np.float32)}, "do not fit together"),
        ({"past_v": np.ones((1, 3, 8, SIZE), np.float32)}, "the past has shape"),
        (dict.fromkeys(["cos", "sin"], np.ones((8, 16), np.float32)), "only 8 positions"),
    ],
)
def test_a_step_that_does_not_fit_its_cache(change, words):
    b = Builder()
    feed = step_feed(b, 1, [9], 8, turned=SIZE)
    model = group_query(b, feed)
    kiln = Kiln(model)
    with pytest.raises(Exception, match=words):
        kiln.run(feed | change)
    assert_same(kiln.run(feed), stock(model).run(None, feed))


@pytest.mark.parametrize(
    ("more", "attributes"),
    [
        ({}, {"smooth_softmax": 1}),
        ({"sink": np.ones(HEADS, np.float32)}, {}),
        ({"ids": np.int64([[3]])}, {}),
    ],
)
def test_what_group_query_attention_leaves(more, attributes):
    b = Builder()
    feed = step_feed(b, 1, [9], 8, turned=SIZE) | more
    assert list(checked(group_query(b, feed, **attributes), feed).left()) == ["GroupQueryAttention"]


# ---- MultiHeadAttention and RotaryEmbedding


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("queries", [1, 7])
@pytest.mark.parametrize(
    "given",
    ["", "bias", "padding", "rows", "scores", "past", "bias padding scores past", "bias heads"],
)
def test_multi_head_attention(given, queries, unidirectional):
    b = Builder()
    keys = queries if "past" in given else 11
    total, value_size = (
        keys + 5 * ("past" in given),
        SIZE if "past" in given or "heads" in given else 24,
    )
    feed = {"q": b.floats(2, queries, HEADS * SIZE) * 2}
    for name, size in {"k": SIZE, "v": value_size}.items():
        shape = (2, HEADS, keys, size) if "heads" in given else (2, keys, HEADS * size)
        feed[name] = b.floats(*shape)
    options = {
        "bias": {"bias": b.floats(HEADS * (2 * SIZE + value_size))},
        "padding": {"mask": np.int32(np.arange(total) < [[total], [3]])},
        "rows": {"mask": np.int32((b.floats(2, queries, total) > 0) | (np.arange(total) == 0))},
        "scores": {"scores": b.floats(1, HEADS, queries, total)},
        "past": {name: b.floats(2, HEADS, 5, SIZE) for name in ("past_k", "past_v")},
        "heads": {},
    }
    for word in given.split():
        feed |= options[word]
    attributes = {"num_heads": HEADS, "unidirectional": unidirectional, **MICROSOFT}
    order, outputs = "q k v bias mask scores past_k past_v", 3 if "past" in given else 1
    model = one_node(b, "MultiHeadAttention", order, feed, outputs, **attributes)
    assert not checked(model, feed).left()


def test_a_mask_of_lengths_is_left():
    b = Builder()
    feed = {name: b.floats(2, 5, SIZE) for name in "qkv"} | {"mask": np.int32([5, 2])}
    model = one_node(b, "MultiHeadAttention", "q k v bias mask", feed, num_heads=2, **MICROSOFT)
    assert list(checked(model, feed).left()) == ["MultiHeadAttention"]


@pytest.mark.parametrize("ids", [[4], [[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]]])
@pytest.mark.parametrize("shape", [(2, 5, HEADS * SIZE), (2, HEADS, 5, SIZE)])
@pytest.mark.parametrize(
    ("columns", "attributes"),
    [
        (SIZE // 2, {}),
        (SIZE // 2, {"interleaved": 1}),
        (6, {"num_heads": HEADS, "rotary_embedding_dim": 12}),
        (SIZE // 2, {"num_heads": HEADS, "rotary_embedding_dim": 12}),
    ],
)
def test_microsofts_rotary_embedding(columns, attributes, shape, ids):
    b = Builder()
    feed = {"x": b.floats(*shape), "ids": np.int64(ids)}
    feed |= {"cos": b.floats(10, columns), "sin": b.floats(10, columns)}
    model = one_node(b, "RotaryEmbedding", "x ids cos sin", feed, **attributes, **MICROSOFT)
    assert not checked(model, feed).left()


# ---- As exporters spell it out

MASKINGS = {
    "none": lambda b, s: s,
    "divided": lambda b, s: b.Div(s, 3.0),
    "added": lambda b, s: b.Add(b.Mul(s, -0.5), "added"),
    "added first": lambda b, s: b.Add("added", s),
    "kept": lambda b, s: b.Where("chosen", b.Mul(s, 0.25), -np.inf),
    "filled": lambda b, s: b.Where("chosen", -3.0, s),
    "both": lambda b, s: b.Add(b.Where("chosen", s, np.finfo(np.float32).min), "added"),
}
# Of the query, the transposed key, the value and the masks.
SHAPES = [
    [(2, 3, 50, 8), (2, 3, 8, 400), (2, 3, 400, 5), (2, 1, 1, 400)],
    [(7, 8), (8, 9), (9, 4), (7, 9)],
    [(3, 7, 8), (1, 8, 9), (2, 1, 9, 4), (7, 1)],
    [(2, 2, 3, 1, 8), (2, 1, 1, 8, 9), (2, 1, 9, 4), (3, 1, 1, 1, 6, 9)],
    [(2, 7, 0), (2, 0, 9), (2, 9, 4), (9,)],
    [(2, 7, 8), (2, 8, 0), (2, 0, 4), (7, 0)],
]


def spelled_feed(b, shapes):
    feed = {name: b.floats(*shape) * 2 for name, shape in zip("qkv", shapes, strict=False)}
    feed |= {"chosen": b.floats(*shapes[3]) > -0.3, "added": b.floats(*shapes[3])}
    feed["added"][feed["added"] < -0.5] = -np.inf
    inputs_for(b, feed)
    return feed


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("masking", MASKINGS)
def test_spelled_out_attention_is_one_step(masking, shapes):
    b = Builder()
    feed = spelled_feed(b, shapes)
    scores = MASKINGS[masking](b, b.MatMul(b.Mul("q", 0.75), "k"))
    kiln = checked(b.model(b.MatMul(b.Softmax(scores), "v")), feed, optimise=False)
    assert kiln.steps() == ["Attention"]


@pytest.mark.parametrize("change", ["axis", "weights read", "zero fill", "two tensors", "vector"])
def test_what_only_looks_like_attention(change):
    b = Builder()
    values = (9,) if change == "vector" else (2, 9, 4)
    feed = spelled_feed(b, [(2, 9, 8), (2, 8, 9), values, (9, 9)])
    scores = b.MatMul("q", "k")
    if change in ("zero fill", "two tensors"):
        scores = b.Where("chosen", scores, 0.0 if change == "zero fill" else "added")
    weights = b.Softmax(scores, axis=1 if change == "axis" else 2)
    outputs = [b.MatMul(weights, "v")] + [weights] * (change == "weights read")
    kiln = checked(b.model(*outputs), feed)
    assert not kiln.left()
    assert "Softmax" in kiln.steps()


@pytest.mark.parametrize("threads", [1, 3])
def test_heads_are_split_and_joined_without_a_copy(threads):
    b = Builder()
    x = b.input("x", ["batch", "length", 48])
    q, k, v = (b.Reshape(b.MatMul(x, b.weights(48, 48)), [0, 0, 4, 12]) for _ in "qkv")
    scores = b.MatMul(b.Transpose(q, perm=[0, 2, 1, 3]), b.Transpose(k, perm=[0, 2, 3, 1]))
    y = b.MatMul(b.Softmax(scores, axis=3), b.Transpose(v, perm=[0, 2, 1, 3]))
    y = b.MatMul(b.Reshape(b.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, 48]), b.weights(48, 8))
    feeds = [{"x": b.floats(batch, length, 48)} for batch, length in [(2, 90), (1, 1), (3, 2)]]
    steps = checked(b.model(y), *feeds, threads=threads, claim="faster").steps()
    assert steps == ["MatMul"] * 3 + ["Attention", "MatMul"]
