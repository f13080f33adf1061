"""The examples that the page draws at random, which show how much of the pool is still unmet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, takewhile

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.data.classes import SKIPPED, positions
from transfer_risk.engine.choosing import unit_points
from transfer_risk.engine.task import Task
from transfer_risk.outcomes.classes import CLASSES

FEW_UNMET = 0.02
_MOST_ROWS = 1000
_EVERY = 3  # one in so many examples is drawn at random
_ENOUGH = 50  # draws, after which they stop if few examples are unmet
_PRIOR = 2  # draws, that the chosen labels are worth together


def random_order(task: Task, for_audit: bool = False) -> np.ndarray:
    """The audit has an order of its own, which the choice of labels cannot affect."""
    return np.random.default_rng([task.seed, 1 if for_audit else 2]).permutation(len(task.target))


def drawn_rows(order: Sequence[int], labels: Mapping[int, str]) -> list[int]:
    """Return a random order's rows, as far as all of them have an answer, less the skipped."""
    return [row for row in takewhile(labels.__contains__, order) if labels[row] != SKIPPED]


def _is_lone(task: Task, rows: np.ndarray) -> np.ndarray:
    """Mark the examples whose class would be unmet without them, as Good and Turing did."""
    is_new = positions(task.classes, task.source_classes) < 0
    return np.r_[is_new & (task.counts == 1), True][task.labels[rows]]


def unmet_share(task: Task, draws: np.ndarray) -> float:
    """Return the share of the pool that is in no class yet.

    The draws show how often an example so far from the other labels is of a new class. That is
    applied to the pool, since the chosen labels have left it nearer to them than a draw was.
    """
    from sklearn.isotonic import IsotonicRegression  # takes a second to load

    pool, labelled = spaced(task.pool, _MOST_ROWS), spaced(task.labelled, _MOST_ROWS)
    if len(task.classes) < 2 or not (len(pool) and len(labelled)):
        return 0.0
    answered = np.union1d(labelled, draws)
    plan = task.plan(task.sources)
    points = unit_points(task, plan, plan.even_weights, np.r_[answered, pool])
    is_class = task.labels[answered] >= 0
    likeness = points @ points[: len(answered)][is_class].T
    likeness[np.flatnonzero(is_class), np.arange(is_class.sum())] = -1  # no label is its own match
    ours, theirs = np.split(likeness.max(1).astype(float), [len(answered)])
    weights = np.where(np.isin(answered, draws), 1, _PRIOR / len(answered))
    # An example that is all but equal to a label is of its class.
    chance = IsotonicRegression(increasing=False, out_of_bounds="clip")
    chance.fit(np.r_[ours, 1], np.r_[_is_lone(task, answered), 0], np.r_[weights, weights.min()])
    return float(chance.predict(theirs).mean())


def may_have_unmet(task: Task, draws: Sequence[int], unmet: float) -> bool:
    """Whether it is still worth looking for new classes."""
    return task.target.outcome is CLASSES and (len(draws) < _ENOUGH or unmet > FEW_UNMET)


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
