"""Feeds tokens to a decoder, and keeps its cache of keys and values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnxruntime import OrtValue

from .llama import Array, Config, cache_names


class Reader:
    """One text of up to `capacity` tokens. As in onnxruntime-genai, each past and its present are
    the same buffer, so that a run copies no cache."""

    def __init__(self, session: Any, config: Config, capacity: int) -> None:
        self.session, self.binding, self.length = session, session.io_binding(), 0
        self.vocabulary = config.vocab_size
        shape = (1, config.num_key_value_heads, capacity, config.head_size)
        self.cache = []
        for layer in range(config.num_hidden_layers):
            for past, present in cache_names(layer):
                self.cache.append(OrtValue.ortvalue_from_numpy(np.full(shape, 0, np.float32)))
                self.binding.bind_ortvalue_input(past, self.cache[-1])
                self.binding.bind_ortvalue_output(present, self.cache[-1])
        self.logits = np.empty((1, 0, self.vocabulary), np.float32)

    def rewind(self) -> None:
        self.length = 0

    def read(self, tokens: Sequence[int]) -> Array:
        """The logits that follow each token. The next call may overwrite them."""
        self.length += len(tokens)
        if self.logits.shape[1] < len(tokens):
            self.logits = np.empty((1, len(tokens), self.vocabulary), np.float32)
        logits = self.logits[:, : len(tokens)]
        ids, mask = np.array([tokens], np.int64), np.ones((1, self.length), np.int64)
        self.binding.bind_cpu_input("input_ids", ids)
        self.binding.bind_cpu_input("attention_mask", mask)
        self.binding.bind_ortvalue_output("logits", OrtValue.ortvalue_from_numpy(logits))
        self.session.run_with_iobinding(self.binding)
        return np.asarray(logits[0])
