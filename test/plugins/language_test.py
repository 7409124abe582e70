"""A tiny seeded decoder with int4 weights, in the form of the one in bench/language."""

import numpy as np
import pytest
from sessions import Kiln, assert_same, stock

from language import llama
from language.reader import Reader

CONFIG = llama.Config(
    vocab_size=90,
    hidden_size=64,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    max_position_embeddings=32,
    rms_norm_eps=1e-5,
    rope_theta=10000,
)
LAYER = {"input_layernorm": [64], "post_attention_layernorm": [64]}
LAYER |= {f"self_attn.{x}_proj": [32 if x in "kv" else 64, 64] for x in "qkvo"}
LAYER |= {"mlp.gate_proj": [80, 64], "mlp.up_proj": [80, 64], "mlp.down_proj": [64, 80]}


def tensors():
    random = np.random.default_rng(0)
    shapes = {f"layers.{i}.{name}": shape for i in range(2) for name, shape in LAYER.items()}
    shapes |= {"embed_tokens": [90, 64], "norm": [64]}
    return {
        f"model.{name}.weight": random.standard_normal(shape, np.float32) / 8 + (len(shape) == 1)
        for name, shape in shapes.items()
    }


def logits_of(session, pieces):
    reader = Reader(session, CONFIG, capacity=24)
    return [np.concatenate([reader.read(piece).copy() for piece in pieces])]


@pytest.mark.parametrize(("level", "bound"), [(0, 1e-4), (4, 3e-2)])
def test_a_prompt_and_then_single_tokens_with_a_cache(level, bound):
    model = llama.build(CONFIG, tensors(), accuracy_level=level)
    tokens = np.random.default_rng(1).integers(0, 90, 20).tolist()
    pieces = [tokens[:9], *([each] for each in tokens[9:])]
    kiln = Kiln(model)
    got = logits_of(kiln.session, pieces)
    assert_same(got, logits_of(stock(model), pieces), bound)
    assert_same(got, logits_of(kiln.session, [tokens]), bound)
    assert kiln.left().keys() <= {
        "Gather",
        "Shape",
        "ReduceSum",
        "Sub",
        "Cast",
        "GroupQueryAttention",
    }
    assert kiln.steps().count("MatMulNBits") == 11
