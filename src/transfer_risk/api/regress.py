"""Rank tabular sources for a linear regression."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import class_key
from transfer_risk.data.names import default_name, name_all
from transfer_risk.data.number_columns import Columns, Table, read_columns
from transfer_risk.engine.receipts import note_receipt
from transfer_risk.paper.interface import GaussianTask, regression_risk

log = logging.getLogger(__name__)

_ROWS_PER_WEIGHT = 5  # with fewer, noise visibly inflates the regrets


@dataclass(frozen=True)
class RegressionSource:
    """A source's estimated regret, and its Wasserstein `risk`, which is a lower bound on it."""

    name: str
    regret: float
    risk: float
    kl_risk: float
    rows: int


def _task(name: str, columns: Columns, inputs: list[str], label: str) -> tuple[GaussianTask, int]:
    """An input that the table lacks becomes a constant, which gets no weight."""
    absent = np.zeros(len(columns[label]))
    rows = np.column_stack([columns.get(key, absent) for key in [*inputs, label]])
    gaps = np.isnan(rows)
    complete = rows[~gaps.any(1)]
    holed = ", ".join(key for key, gap in zip([*inputs, label], gaps.any(0), strict=True) if gap)
    if len(complete) < 2:
        cure = f"Fill or ignore the columns with missing values: {holed}." if holed else "Add rows."
        raise InputError(
            f"{name} has {counted(len(complete), 'complete row')} of two needed. {cure}"
        )
    if holed:
        dropped = len(rows) - len(complete)
        log.warning(
            "%s: left out %s with missing values in %s.", name, counted(dropped, "row"), holed
        )
    used = [key for key in inputs if key in columns]
    facts = {"kind": "table", "examples": len(complete), "labelled": len(complete)}
    note_receipt(name, facts | {"columns": used, "label_column": label})
    return GaussianTask.from_data(complete[:, :-1], complete[:, -1]), len(complete)


def regress(
    target: Table,
    sources: Sequence[Table] | Mapping[str, Table],
    label: str,
    *,
    ignore: Collection[str] = (),
    decimal_comma: bool = False,
) -> list[RegressionSource]:
    """Return the sources by the regret of their linear model on the target, lowest first.

    Args:
        target: A table, which is a file or a mapping of column names to values.
        sources: More tables, whose columns match the target's by name.
        label: The column to predict.
        ignore: The columns to leave out.
        decimal_comma: Whether 1,5 means 1.5.
    """
    key, target_name = class_key(label), default_name(target, "the target")
    wanted = read_columns(target, target_name, label, ignore, decimal_comma)
    if not (inputs := sorted(set(wanted) - {key})):
        raise InputError(f"{target_name} has no column but {label!r}. Add an input.")
    task, rows = _task(target_name, wanted, inputs, key)
    if rows < _ROWS_PER_WEIGHT * (task.rank + 1):
        log.warning(
            "%s has %d rows for %d inputs, so its own model fits noise and every regret is too "
            "high by the same amount. The order is that of the sources' errors on these rows.",
            *(target_name, rows, len(inputs)),
        )
    if not sources:
        raise InputError("Give at least one source.")
    ranking = []
    for name, table in name_all(sources).items():
        columns = read_columns(table, name, label, ignore, decimal_comma)
        if not (shared := set(inputs) & set(columns)):
            raise InputError(f"{name} has no input column of {target_name}. Name them alike.")
        if unmatched := sorted(set(columns) ^ set(wanted)):
            log.warning(
                "%s and %s do not share %s, so the source's model does without.",
                *(name, target_name, ", ".join(unmatched)),
            )
        source, rows = _task(name, columns, inputs, key)
        if source.rank < len(shared):
            log.warning(
                "%s has constant or collinear columns, or too few rows, so many models fit it "
                "equally well. The one with the smallest standardised weights is used.",
                name,
            )
        risk = regression_risk(source, task)
        ranking.append(RegressionSource(name, risk.regret, risk.wasserstein, risk.kl, rows))
    return sorted(ranking, key=lambda source: source.regret)
