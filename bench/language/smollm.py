"""SmolLM2-135M-Instruct, from Hugging Face. Its ONNX form is kept in build/models."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import safetensors
from tokenizers import CompiledTokenizer, Tokenizer

from models.zoo import from_hub, kept

from . import llama

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
END_OF_TURN = "<|im_end|>"


def config() -> llama.Config:
    given = json.loads(from_hub(REPOSITORY, REVISION, "config.json"))
    return llama.Config(*(given[field.name] for field in dataclasses.fields(llama.Config)))


def tokenizer() -> CompiledTokenizer:
    return Tokenizer.from_str(from_hub(REPOSITORY, REVISION, "tokenizer.json").decode()).compile()


def as_chat(request: str) -> str:
    return f"<|im_start|>user\n{request}{END_OF_TURN}\n<|im_start|>assistant\n"


def _tensors() -> dict[str, llama.Array]:
    """They are bfloat16, which is the upper half of a float32."""
    tensors = {}
    for name, each in safetensors.deserialize(from_hub(REPOSITORY, REVISION, "model.safetensors")):
        bits = np.frombuffer(each["data"], np.uint16).astype(np.uint32) << 16
        tensors[name] = bits.view(np.float32).reshape(each["shape"])
    return tensors


def path(accuracy_level: int) -> Path:
    def make() -> bytes:
        model = llama.build(config(), _tensors(), accuracy_level=accuracy_level)
        return bytes(model.SerializeToString())

    return kept(f"smollm2_int4_level{accuracy_level}.onnx", make)
