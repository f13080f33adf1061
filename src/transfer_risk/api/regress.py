"""Rank tabular sources for a linear regression."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.errors import InputError, log_warnings
from transfer_risk.core.settings import ColumnSettings, Settings, SettingsLike
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import class_key
from transfer_risk.data.formats import read_records
from transfer_risk.data.headers import Titles
from transfer_risk.data.label_files import interpret
from transfer_risk.data.names import default_name, name_all
from transfer_risk.data.records import frame_records, is_frame
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.schema import find_roles
from transfer_risk.modalities.tables.modality import TABLES
from transfer_risk.outcomes.results import Receipt, receipts_line
from transfer_risk.paper.interface import GaussianTask, regression_risk

log = logging.getLogger(__name__)

Table = str | Path | Mapping[str, ArrayLike]
Columns = dict[str, np.ndarray]
_ROWS_PER_WEIGHT = 5  # with fewer, noise visibly inflates the regrets


@dataclass(frozen=True)
class RegressionSource:
    """A source's estimated regret, and its Wasserstein `risk`, which is a lower bound on it."""

    name: str
    regret: float
    risk: float
    kl_risk: float
    rows: int


def _read(table: Table, name: str, label: str, ignore: Collection[str]) -> Dataset:
    """Return the table with its label among the columns."""
    import pandas as pd  # slow to load

    if isinstance(table, str | Path):
        path = Path(table).expanduser()
        records = read_records(path, Titles(ColumnSettings(label=label)))
    else:
        path = Path(name)
        try:
            records = frame_records(table if is_frame(table) else pd.DataFrame(table))
        except ValueError as error:
            raise InputError(
                f"{name} is no table ({error}). Give each column one value a row."
            ) from None
    chosen = ColumnSettings(inputs=records.header, ignore=list(ignore))
    domain = TABLES.from_file(interpret(path, records, chosen, labelled=False))
    log_warnings(domain.warnings)
    keys = set(map(class_key, domain.items.columns))
    if len(keys) < len(domain.items.columns):
        raise InputError(f"{name} has two columns whose names differ only by case. Rename one.")
    if class_key(label) not in keys:
        raise InputError(f"{name} has no column {label!r} to predict. Check the label.")
    return domain


def _numbers(
    domains: Sequence[Dataset], label: str, chosen: ColumnSettings, decimal_comma: bool
) -> list[Columns]:
    """Return each table's inputs and label as numbers, by the keys of their titles.

    A gap is NaN. The schema says which columns name the rows or their groups, and are no inputs.
    """
    from transfer_risk.modalities.tables.kinds import read_numbers

    [outcome] = [one for one in domains[0].items.columns if class_key(one) == class_key(label)]
    given = chosen.model_copy(update={"kinds": chosen.kinds | {outcome: "number"}})
    kinds, warnings = find_roles(domains, given)
    log_warnings(warnings)
    left_out = {class_key(title) for title, kind in kinds.items() if kind not in ("number", "time")}
    return [
        {
            class_key(title): read_numbers(domain, title, decimal_comma)
            for title in domain.items.columns
            if class_key(title) not in left_out
        }
        for domain in domains
    ]


def _task(
    name: str, columns: Columns, inputs: list[str], label: str
) -> tuple[GaussianTask, Receipt]:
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
    receipt = Receipt(name, "table", len(complete), len(complete), 0, used, label, [], 0)
    return GaussianTask.from_data(complete[:, :-1], complete[:, -1]), receipt


def regress(
    target: Table,
    sources: Sequence[Table] | Mapping[str, Table],
    label: str,
    *,
    ignore: Collection[str] = (),
    decimal_comma: bool = False,
    settings: SettingsLike = None,
) -> list[RegressionSource]:
    """Return the sources by the regret of their linear model on the target, lowest first.

    Args:
        target: A table, which is a file or a mapping of column names to values.
        sources: More tables, whose columns match the target's by name.
        label: The column to predict.
        ignore: The columns to leave out.
        decimal_comma: Whether 1,500 means 1.5.
        settings: Any sections of params.yaml, of which `columns.kinds` applies.
    """
    key, target_name = class_key(label), default_name(target, "the target")
    tables = [(target_name, target), *name_all(sources).items()]
    domains = [_read(table, name, label, ignore) for name, table in tables]
    wanted, *others = _numbers(domains, label, Settings.of(settings).columns, decimal_comma)
    if not (inputs := sorted(set(wanted) - {key})):
        raise InputError(f"{target_name} has no column but {label!r}. Add an input.")
    task, receipt = _task(target_name, wanted, inputs, key)
    rows, receipts = receipt.examples, [receipt]
    if rows < _ROWS_PER_WEIGHT * (task.rank + 1):
        log.warning(
            "%s has %d rows for %d inputs, so its own model fits noise and every regret is too "
            "high by the same amount. The order is that of the sources' errors on these rows.",
            *(target_name, rows, len(inputs)),
        )
    if not sources:
        raise InputError("Give at least one source.")
    ranking = []
    for (name, _), columns in zip(tables[1:], others, strict=True):
        if not (shared := set(inputs) & set(columns)):
            raise InputError(f"{name} has no input column of {target_name}. Name them alike.")
        if unmatched := sorted(set(columns) ^ set(wanted)):
            log.warning(
                "%s and %s do not share %s, so the source's model does without.",
                *(name, target_name, ", ".join(unmatched)),
            )
        source, receipt = _task(name, columns, inputs, key)
        receipts.append(receipt)
        if source.rank < len(shared):
            log.warning(
                "%s has constant or collinear columns, or too few rows, so many models fit it "
                "equally well. The one with the smallest standardised weights is used.",
                name,
            )
        risk = regression_risk(source, task)
        ranking.append(
            RegressionSource(name, risk.regret, risk.wasserstein, risk.kl, receipt.examples)
        )
    log.info("%s", receipts_line(receipts))
    return sorted(ranking, key=lambda source: source.regret)
