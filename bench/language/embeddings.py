"""Embeds real sentences with MiniLM, in float32 and int8, through Kiln's plug-in and stock.

Prints each side's cosine with stock's float32 embeddings. It fails if Kiln's is under 0.99999 in
float32, or if in int8 Kiln's mean distance is more than a tenth above stock's.
"""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
from export.trained import ExportError
from tokenizers import Padding, Tokenizer

from kiln._cli.sessions import Session, Setup
from kilnbench.command import BenchError, run_main
from models.zoo import MODELS, from_minilm

from .llama import Array

LEAST_COSINE, MOST_OF_STOCKS_DISTANCE = 0.99999, 1.1


def batches() -> list[dict[str, Array]]:
    """Each sentence and paragraph alone, and the sentences of each paragraph padded together."""
    tokenizer = Tokenizer.from_str(from_minilm("tokenizer.json").decode()).compile()
    feeds = []
    for paragraph in Path(__file__).with_name("text.txt").read_text().split("\n\n"):
        sentences = re.split(r"(?<=\.) ", paragraph.strip())
        for texts in [sentences, [paragraph], *([each] for each in sentences)]:
            encoded = tokenizer.encode_batch(texts, padding=Padding())  # to the longest
            ids = np.array([each.ids for each in encoded], np.int64)
            mask = np.array([each.attention_mask for each in encoded], np.int64)
            feeds.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
    return feeds


def embed(setup: Setup, feeds: list[dict[str, Any]]) -> Array:
    """The mean of each text's tokens, with a length of 1."""
    session = Session(setup)
    sums = np.concatenate(
        [np.einsum("bt,btc->bc", feed["attention_mask"], session.run(feed)[0]) for feed in feeds]
    )
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> int:
    argparse.ArgumentParser(prog="scripts/bench embeddings", description=__doc__).parse_args()
    try:
        feeds = batches()
        paths = {model.name: model.path() for model in MODELS if model.name.startswith("minilm")}
    except ExportError as error:
        raise BenchError(error) from None
    answers = embed(Setup(paths["minilm"]), feeds)
    print(f"{f'Cosine of {len(answers)} texts':20}{'least':>13}{'mean':>13}")

    def cosines(name: str, with_kiln: bool) -> Array:
        found = (embed(Setup(paths[name], with_kiln=with_kiln), feeds) * answers).sum(1)
        side = f"{name}, {'Kiln' if with_kiln else 'stock'}"
        print(f"{side:20}{found.min():13.9f}{found.mean():13.9f}")
        return np.asarray(found)

    in_float = cosines("minilm", True)
    stocks, ours = (1 - cosines("minilm_int8", with_kiln).mean() for with_kiln in (False, True))
    if not (in_float.min() >= LEAST_COSINE and ours <= MOST_OF_STOCKS_DISTANCE * stocks):
        raise BenchError("Kiln's embeddings are too far from stock's")
    return 0


if __name__ == "__main__":
    run_main(main)
