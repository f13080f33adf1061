"""The examples that the page draws at random, which show how much of the pool is still unmet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, takewhile

import numpy as np

from transfer_risk.data.classes import NONE_OF_THESE, SKIPPED, class_key, class_keys
from transfer_risk.engine.task import Task

_EVERY = 3  # one in so many examples is drawn at random
_ENOUGH = 50  # draws, to stop once none of them is of a class that has just come up
_PRIOR = 2  # draws, that the chosen labels are worth together


def random_order(task: Task, for_audit: bool = False) -> np.ndarray:
    """The audit has an order of its own, which the choice of labels cannot affect."""
    return np.random.default_rng([task.seed, 1 if for_audit else 2]).permutation(len(task.target))


def drawn_labels(order: Sequence[int], labels: Mapping[int, str]) -> list[str]:
    """Return the labels of a random order's rows, as far as all of them have one."""
    found = (labels[row] for row in takewhile(labels.__contains__, order))
    return [label for label in found if label != SKIPPED]


def unmet_share(task: Task, draws: Sequence[str]) -> float:
    """Return the share of the draws whose class would be unmet without them, after Good and Turing.

    A chosen label is no sample of the pool, so those count only until there are draws.
    """
    if len(task.classes) < 2 or not task.counts.any():
        return 0.0
    known = set(class_keys(task.source_classes))
    lone = set(class_keys(task.classes[k] for k in (task.counts == 1).nonzero()[0])) - known
    renamed = Counter(class_key(task.settings.class_map.get(label, label)) for label in draws)
    unmet = sum(renamed[key] for key in {*lone, NONE_OF_THESE})
    prior = len(lone) / (task.counts.sum() + 2)
    return float((unmet + _PRIOR * prior) / (len(draws) + _PRIOR))


def wants_draws(draws: Sequence[str], unmet: float) -> bool:
    return len(draws) < _ENOUGH or unmet >= 1 / (len(draws) + _PRIOR)


def mixed(chosen: Iterable[int], drawn: Iterable[int], answered: int) -> Iterator[int]:
    """Yield both in turns, which go by the number of answers so that they survive a reload."""
    chosen, drawn = iter(chosen), iter(drawn)
    for turn in count(answered + 1):
        row = next(chosen if turn % _EVERY else drawn, None)
        if row is None:
            yield from chosen
            yield from drawn
            return
        yield row
