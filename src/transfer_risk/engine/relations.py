"""The groups and the times of a target's examples, which a fair check must respect."""

import logging

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.data.cells import is_gap
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.trial import Layout, design_effect
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.modality import columns_of_kind

log = logging.getLogger(__name__)


def group_numbers(domain: Dataset) -> np.ndarray | None:
    """Return a number for each example's group. An example with none is a group of its own."""
    if "group" not in domain.about:
        return None
    ids = domain.about["id"] if domain.title_of("id") == domain.title_of("group") else None
    numbers: dict[object, int] = {}
    cells = domain.about["group"]
    if ids is not None:  # in a small file, the same column may have passed for the identifier
        cells = np.where([cell is None for cell in cells], ids, cells)
    keys = (n if is_gap(cell) else str(cell).removesuffix(".0") for n, cell in enumerate(cells))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def times_of(task: Task) -> np.ndarray | None:
    """Return the named time column, or else a table's dates that best follow its rows' order."""
    domain = task.target
    if "time" in domain.about:
        from transfer_risk.modalities.tables.schema import read_times  # this loads pandas

        return read_times(domain)
    if not domain.modality.has_columns:
        return None
    found = columns_of_kind(domain, task.encoders[0], "date").values()
    whole = [days for days in found if np.isfinite(days).all() and np.ptp(days)]
    order = np.arange(len(domain))
    return max(whole, key=lambda days: abs(np.corrcoef(days, order)[0, 1]), default=None)


def require_named_columns(task: Task) -> None:
    domain, chosen = task.target, task.settings.columns
    for role in ("id", "group", "time"):
        title = getattr(chosen, role)
        if title and role not in domain.about and (role, title) != ("group", "none"):
            raise InputError(
                f"{domain.name} has no column named {title!r}. Check --{role}-column "
                f"(columns.{role} in params.yaml)."
            )


class Relations:
    """Which of a target's rows go together."""

    def __init__(self, task: Task) -> None:
        require_named_columns(task)
        self._task = task
        self._groups = group_numbers(task.target)
        self._times = times_of(task)
        if self._groups is not None and not task.settings.columns.group:
            log.info(
                f"Rows with one {task.target.title_of('group')!r} are taken as a group, and "
                "the forecast is for new groups. --group-column none turns that off."
            )

    def layout(self, plan: Plan) -> Layout:
        task, rows = self._task, self._task.sample
        fresh = np.ones(len(rows), bool)
        for source in plan.sources:
            overlap = task.overlaps.of(source)
            fresh &= overlap.fresh & ~(overlap.copied & (plan.method == "head"))
        is_named = "time" in task.target.about
        is_sorted = self._times is not None and (np.diff(self._times[task.labels >= 0]) >= 0).all()
        return Layout(
            task.labels[rows],
            task.overlaps.groups(plan.encoders),
            fresh,
            None if self._groups is None else self._groups[rows],
            None if self._times is None else self._times[rows],
            in_order=is_named,
            goes_on=bool(is_named or is_sorted),
            has_many=bool(len(task.bulk)),
        )

    def repeats(self, targets: np.ndarray) -> float:
        """Return how many labelled rows are worth one, from how alike a group's `targets` are."""
        if self._groups is None:
            return 1.0
        return design_effect(1.0 * targets, self._groups[self._task.labelled])

    def still_labelled(self, labels: np.ndarray) -> np.ndarray:
        """Mark the target's labelled rows that stay known when the sample has only these labels."""
        task = self._task
        given = task.sample_labels >= 0
        hidden, known = task.sample[given & (labels < 0)], np.zeros(len(task.labels), bool)
        known[np.r_[task.sample[labels >= 0], task.bulk]] = True
        if self._groups is not None:
            known &= ~np.isin(self._groups, self._groups[hidden])
        if self._times is not None and len(hidden) and (labels >= 0).any():
            last_kept = self._times[task.sample[labels >= 0]].max()
            if np.median(self._times[hidden]) > last_kept:  # a check on the latest rows
                known &= self._times <= last_kept
        return known
