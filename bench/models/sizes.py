"""What inputs of changing size cost, in time and in memory. Call each in a fresh process."""

import random
import statistics
from collections.abc import Callable
from functools import partial

from kiln._cli.measure import resident_bytes, seconds_of
from kiln._cli.sessions import Feed, Session, Setup

from .zoo import Shape

FeedOf = Callable[[Shape], Feed]


def new_size_cost(setup: Setup, feed_of: FeedOf, shapes: list[Shape]) -> float:
    """What the first run at a size takes beyond a later one, in runs; the median of the sizes."""
    session = Session(setup)
    session.run(feed_of(shapes[0]))
    costs = []
    for shape in shapes[1:]:
        call = partial(session.run, feed_of(shape))
        first, *later = (seconds_of(call) for _ in range(3))
        costs.append(first / min(later) - 1)
    return statistics.median(costs)


def memory_over(setup: Setup, feed_of: FeedOf, shapes: list[Shape]) -> tuple[int, int]:
    """Resident bytes after the last, largest shape and a tenth of the rest, and after them all."""
    session = Session(setup)
    order = [shapes[-1], *random.Random(0).sample(shapes[:-1], len(shapes) - 1)]
    resident = []
    for shape in order:
        session.run(feed_of(shape))
        resident.append(resident_bytes())
    return resident[len(order) // 10], resident[-1]
