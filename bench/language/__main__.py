"""Has SmolLM2-135M with int4 weights write text, through Kiln's plug-in and stock ONNX Runtime.

Prints each side's answer, its tokens a second, and its perplexity on bench/language/text.txt.
Only a perplexity that is more than 2% above stock's is a failure.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from export.trained import ExportError

import kiln.onnxruntime
from kilnbench.command import BenchError, run_main

from . import smollm
from .reader import Reader

REQUEST = "Explain in a few sentences why the sky is blue."
PROMPT_TOKENS, MOST_OF_STOCKS_PERPLEXITY = 128, 1.02


@dataclass
class Side:
    name: str
    reader: Reader
    prompt_seconds: list[float] = field(default_factory=list)
    token_seconds: list[float] = field(default_factory=list)


def stock_session(model: Path, threads: int) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # as Kiln's has
    return onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])


def answer(reader: Reader, prompt: list[int], most: int, end: int) -> list[int]:
    """The likeliest token each time."""
    reader.rewind()
    written: list[int] = []
    while len(written) < most and end not in written:
        written.append(int(reader.read(written[-1:] or prompt)[-1].argmax()))
    return written


def perplexity(reader: Reader, tokens: list[int]) -> float:
    """The first tokens go in as a prompt and the rest one by one, so both paths count."""
    reader.rewind()
    pieces = [tokens[:PROMPT_TOKENS], *([each] for each in tokens[PROMPT_TOKENS:-1])]
    logits = np.concatenate([reader.read(piece).copy() for piece in pieces])
    logits -= logits.max(-1, keepdims=True)
    surprise = np.log(np.exp(logits).sum(-1)) - logits[np.arange(len(logits)), tokens[1:]]
    return float(np.exp(surprise.mean()))


def seconds_of(read: Callable[[list[int]], object], pieces: list[list[int]]) -> float:
    start = time.perf_counter()
    for piece in pieces:
        read(piece)
    return (time.perf_counter() - start) / len(pieces)


def race(sides: list[Side], tokens: list[int], options: argparse.Namespace) -> None:
    """In turns, and on the same tokens: a prompt, and then single ones."""
    singles = [[each] for each in tokens[PROMPT_TOKENS:][: options.tokens]]
    for _ in range(options.rounds):
        for side in sides:
            side.reader.rewind()
            side.prompt_seconds.append(seconds_of(side.reader.read, [tokens[:PROMPT_TOKENS]]))
            side.token_seconds.append(seconds_of(side.reader.read, singles))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench language", description=__doc__)
    add = parser.add_argument
    add("--request", default=REQUEST, metavar="TEXT", help="what the model is asked")
    add("--tokens", type=int, default=64, metavar="N", help="to write, and to time; default: 64")
    add("--threads", type=int, default=1, metavar="N", help="default: 1")
    add("--rounds", type=int, default=3, metavar="N", help="the fastest counts; default: 3")
    add("--accuracy-level", type=int, choices=[0, 4], default=4, help="0 multiplies in float32")
    options = parser.parse_args()
    for name in "tokens", "threads", "rounds":
        if getattr(options, name) < 1:
            parser.error(f"--{name} must be at least 1")
    return options


def main() -> int:
    options = parse()
    try:
        model = smollm.path(options.accuracy_level)
        config, tokenizer = smollm.config(), smollm.tokenizer()
    except ExportError as error:
        raise BenchError(error) from None
    text = tokenizer.encode(Path(__file__).with_name("text.txt").read_text()).ids
    prompt = tokenizer.encode(smollm.as_chat(options.request)).ids
    capacity = max(len(text), len(prompt) + options.tokens)
    if capacity > config.max_position_embeddings:
        raise BenchError(f"the request and --tokens pass {config.max_position_embeddings} tokens")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])
    sessions = {
        "stock": stock_session(model, options.threads),
        "Kiln": kiln.onnxruntime.session(model, threads=options.threads),
    }
    sides = [Side(name, Reader(each, config, capacity)) for name, each in sessions.items()]
    print(f"> {options.request}")
    for side in sides:
        end = tokenizer.token_to_id(smollm.END_OF_TURN)
        print(
            f"\n{side.name}: {tokenizer.decode(answer(side.reader, prompt, options.tokens, end))}"
        )

    race(sides, text, options)
    figures = [
        (PROMPT_TOKENS / min(side.prompt_seconds), 1 / min(side.token_seconds)) for side in sides
    ]
    stock, ours = (
        (*speeds, perplexity(side.reader, text))
        for speeds, side in zip(figures, sides, strict=True)
    )
    headings = [f"prompt of {PROMPT_TOKENS}, tokens/s", "generation, tokens/s"]
    print(f"\n{'':28}{'stock':>10}{'Kiln':>10}{'ratio':>10}")
    for heading, a, b in zip(
        [*headings, f"perplexity of {len(text)} tokens"], stock, ours, strict=True
    ):
        print(f"{heading:28}{a:10.2f}{b:10.2f}{b / a:10.3f}")
    if not ours[-1] <= MOST_OF_STOCKS_PERPLEXITY * stock[-1]:
        raise BenchError("Kiln's perplexity is too far above stock's")
    return 0


if __name__ == "__main__":
    run_main(main)
