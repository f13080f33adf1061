"""The units and the times of every domain's rows, and the question that they ask of a forecast."""

from dataclasses import dataclass

import numpy as np

from transfer_risk.core.cache import memoised
from transfer_risk.data.units import joined_by, likeness
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.splitter import Splitter
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.outcomes.results import Question

_ONE_LABEL = 0.9  # the likeness of a group's labels, from which a later one is no prediction


@dataclass(frozen=True)
class Links:
    """For each row of a domain: its unit, what it is `hidden_with`, and its time or NaN."""

    units: np.ndarray
    hidden_with: np.ndarray
    times: np.ndarray


def _times(domains: list[Dataset]) -> list[np.ndarray]:
    if "time" not in domains[0].about:
        return [np.full(len(data), np.nan) for data in domains]
    from transfer_risk.modalities.tables.kinds import read_times  # this loads pandas

    return read_times(domains)


def _is_panel(task: Task, times: np.ndarray) -> bool:
    """Whether the same groups have a row on most dates, with labels that change."""
    units, rows = task.target.about["unit"], task.labelled
    cells = np.unique(np.c_[units, times][np.isfinite(times)], axis=0)
    groups, dates = (len(np.unique(side)) for side in cells.T)
    if 2 * len(cells) < groups * dates or len(cells) < 2 * groups:
        return False
    labels = task.target.outcome.truths(task.targets[rows], len(task.classes))
    return likeness(labels, units[rows]) < _ONE_LABEL


def _question(task: Task, times: np.ndarray) -> Question:
    has_groups = "group" in task.target.about
    if "time" not in task.target.about:
        return "new groups" if has_groups else "new rows like these"
    if has_groups and not _is_panel(task, times):
        return "new groups on later dates"
    return "later dates"


class Relations:
    """Adds the copies that only features can show to the links that the schema found."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._domains = [task.target, *(one.data for one in task.sources if one.data)]
        self._times = _times(self._domains)
        self.question = _question(task, self._times[0])

    def _copies(self, encoders: tuple[Encoder, ...]) -> list[np.ndarray]:
        target = self._task.target
        if target.modality.has_columns or not target.is_distinctive:
            return []
        digests = np.concatenate([data.digests for data in self._domains])
        near = np.full(len(digests), -1)
        near[: len(target)] = self._task.overlaps.leaders(encoders)
        return [np.unique(digests, return_inverse=True)[1], near]

    @memoised
    def links(self, encoders: tuple[Encoder, ...]) -> dict[Dataset, Links]:
        copies, ends = self._copies(encoders), np.cumsum(list(map(len, self._domains)))

        def joined(name: str) -> list[np.ndarray]:
            given = np.concatenate([data.about[name] for data in self._domains])
            return np.split(joined_by(len(given), [given, *copies]), ends[:-1])

        units = joined("unit")
        # A panel's later rows are those of the same groups, so a group is not hidden whole.
        hidden_with = joined("case") if self.question == "later dates" else units
        return dict(zip(self._domains, map(Links, units, hidden_with, self._times), strict=True))

    def splitter(self, plan: Plan) -> Splitter:
        task, own = self._task, self.links(plan.encoders)[self._task.target]
        labels = np.full(len(task.labels), -1)
        labels[task.labelled] = task.labels[task.labelled]
        seen = [task.sample[:0], *(task.overlaps.seen_by(source) for source in plan.sources)]
        return Splitter(
            self.question, labels, own.hidden_with, own.times, task.sample, np.concatenate(seen)
        )
