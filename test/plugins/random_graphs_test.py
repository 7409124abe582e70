"""Random graphs against stock ONNX Runtime. KILN_TEST_GRAPHS sets how many."""

import os

import numpy as np
import pytest
from random_graph import RandomGraph
from sessions import Kiln, checked

COUNT = int(os.environ.get("KILN_TEST_GRAPHS", "600"))


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_graph(seed):
    graph = RandomGraph(seed)
    model, feeds = graph.finished(), graph.feeds
    options = {"claim": "faster" if seed % 4 == 0 else "all", "optimise": seed % 3 == 0}
    kiln = checked(model, *feeds, feeds[0], **options)
    if seed % 2 == 1 and not kiln.left():
        threaded = Kiln(model, threads=3, **options)
        for got, answer in zip(threaded.run(feeds[0]), kiln.run(feeds[0]), strict=True):
            np.testing.assert_array_equal(got, answer)


def test_the_graphs_are_large_and_mostly_claimed():
    sessions = [Kiln(RandomGraph(seed).finished(), optimise=False) for seed in range(30)]
    claimed = sum(len(each.events("claimed")) for each in sessions)
    left = sum(len(each.events("left")) for each in sessions)
    assert claimed > 300
    assert 0 < left < claimed / 8
