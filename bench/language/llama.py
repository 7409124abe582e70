"""Builds a decoder like Llama's with int4 weights, in the form that onnxruntime-genai exports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper

Array = NDArray[Any]
MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Config:
    """The names are those of a config.json on Hugging Face."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads


def to_nibbles(weights: Array, block: int) -> tuple[Array, Array]:
    """MatMulNBits' weights and scales from [outputs][inputs]. A block's extreme becomes -8."""
    padded = np.pad(weights, [(0, 0), (0, -weights.shape[1] % block)])
    blocks = padded.reshape(len(weights), -1, block)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1) / -8
    steps = np.rint(blocks / np.where(scales == 0, 1, scales))
    nibbles = np.clip(steps + 8, 0, 15).astype(np.uint8)
    return nibbles[..., 0::2] | nibbles[..., 1::2] << 4, scales[..., 0]


class _Decoder:
    def __init__(self, config: Config, tensors: Mapping[str, Array], block: int, level: int):
        self.config, self.tensors, self.block, self.level = config, tensors, block, level
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return str(self.constants[-1].name)

    def node(self, operator: str, *inputs: str, more: tuple[str, ...] = (), **fields: Any) -> str:
        """Returns its first output, which has the node's name; `more` are the others."""
        name = fields.pop("name", f"{operator}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, inputs, [name, *more], name, **fields))
        return str(name)

    def linear(self, x: str, *parts: str, **fields: Any) -> str:
        weights = np.concatenate([self.tensors[f"{part}.weight"] for part in parts])
        arrays = map(self.constant, to_nibbles(weights, self.block))
        fields |= {"N": weights.shape[0], "K": weights.shape[1], "block_size": self.block}
        fields |= {"bits": 4, "accuracy_level": self.level, "domain": MICROSOFT}
        return self.node("MatMulNBits", x, *arrays, **fields)

    def normalised(self, x: str, skip: str | None, part: str) -> tuple[str, str]:
        """x + skip, normalised and as it is."""
        scale, epsilon = self.constant(self.tensors[f"{part}.weight"]), self.config.rms_norm_eps
        if skip is None:
            return self.node("SimplifiedLayerNormalization", x, scale, epsilon=epsilon), x
        total = f"{part}.sum"
        more = () if part == "model.norm" else ("", "", total)
        fields: dict[str, Any] = {"more": more, "epsilon": epsilon, "domain": MICROSOFT}
        return self.node("SkipSimplifiedLayerNormalization", x, skip, scale, **fields), total

    def positions(self) -> list[str]:
        """What every GroupQueryAttention reads after its cache: two lengths and two tables."""
        one = self.constant(np.array([1]))
        last = self.node("Sub", self.node("ReduceSum", "attention_mask", one), one)
        total = self.node(
            "Gather", self.node("Shape", "attention_mask"), self.constant(np.array(1))
        )
        lengths = [self.node("Cast", each, to=TensorProto.INT32) for each in (last, total)]
        size = self.config.head_size
        rates = self.config.rope_theta ** (-np.arange(0, size, 2) / size)
        angles = np.outer(np.arange(self.config.max_position_embeddings), rates)
        return lengths + [self.constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]

    def attention(self, x: str, layer: int, positions: list[str]) -> str:
        part = f"model.layers.{layer}.self_attn"
        packed = self.linear(x, *(f"{part}.{each}_proj" for each in "qkv"))
        past, present = zip(*cache_names(layer), strict=True)
        mixed = self.node(
            "GroupQueryAttention",
            *[packed, "", "", *past, *positions],
            more=present,
            num_heads=self.config.num_attention_heads,
            kv_num_heads=self.config.num_key_value_heads,
            scale=self.config.head_size**-0.5,
            do_rotary=1,
            rotary_interleaved=0,
            local_window_size=-1,
            softcap=0.0,
            domain=MICROSOFT,
        )
        return self.linear(mixed, f"{part}.o_proj")

    def feed_forward(self, x: str, layer: int) -> str:
        part = f"model.layers.{layer}.mlp"
        gate = self.linear(x, f"{part}.gate_proj")
        gate = self.node("Mul", gate, self.node("Sigmoid", gate))
        gated = self.node("Mul", gate, self.linear(x, f"{part}.up_proj"))
        return self.linear(gated, f"{part}.down_proj")

    def add_all(self) -> None:
        positions = self.positions()
        embeddings = self.constant(self.tensors["model.embed_tokens.weight"])
        x, skip = self.node("Gather", embeddings, "input_ids"), None
        for layer in range(self.config.num_hidden_layers):
            x, skip = self.normalised(x, skip, f"model.layers.{layer}.input_layernorm")
            x = self.attention(x, layer, positions)
            x, skip = self.normalised(x, skip, f"model.layers.{layer}.post_attention_layernorm")
            x = self.feed_forward(x, layer)
        head = "lm_head" if "lm_head.weight" in self.tensors else "model.embed_tokens"
        self.linear(self.normalised(x, skip, "model.norm")[0], head, name="logits")


def cache_names(layer: int) -> list[tuple[str, str]]:
    """The input and the output, for a layer's keys and for its values."""
    return [(f"past_key_values.{layer}.{x}", f"present.{layer}.{x}") for x in ("key", "value")]


def build(
    config: Config, tensors: Mapping[str, Array], block: int = 32, accuracy_level: int = 4
) -> ModelProto:
    """`tensors` are float32, under the names that Hugging Face gives them."""
    decoder = _Decoder(config, tensors, block, accuracy_level)
    decoder.add_all()
    declare, floats = helper.make_tensor_value_info, TensorProto.FLOAT
    inputs = [
        declare("input_ids", TensorProto.INT64, ["batch", "new"]),
        declare("attention_mask", TensorProto.INT64, ["batch", "total"]),
    ]
    outputs = [declare("logits", floats, ["batch", "new", config.vocab_size])]
    heads, size = config.num_key_value_heads, config.head_size
    for layer in range(config.num_hidden_layers):
        for past, present in cache_names(layer):
            inputs.append(declare(past, floats, ["batch", heads, "past", size]))
            outputs.append(declare(present, floats, ["batch", heads, "present", size]))
    graph = helper.make_graph(decoder.nodes, "llama", inputs, outputs, decoder.constants)
    opsets = [helper.make_opsetid("", 14), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=7)
