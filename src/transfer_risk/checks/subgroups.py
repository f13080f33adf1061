"""A model's figures on each part of a test set, and the gaps between them that are no noise."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.wording import did_you_mean
from transfer_risk.data.cells import key_of, spelt_numbers
from transfer_risk.data.classes import class_key
from transfer_risk.data.headers import plain
from transfer_risk.data.units import design_effect
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.outcomes.decision import Decision
from transfer_risk.outcomes.numbers import error_interval
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Estimate, Subgroup
from transfer_risk.outcomes.stakes import costs_of, finds, measured_figures, share_of

_MOST_VALUES = 20
_MANY_NUMBERS = 10  # past which they are cut into bands
_BANDS = 4
_FALSE_GAPS = 0.05  # the chance of naming any gap where there is none


def _cells(data: Dataset, title: str) -> np.ndarray:
    if (cells := data.column(title)) is not None:
        return cells
    if plain(title) == plain(data.title_of("domain") or ""):
        return data.about["domain"]
    if plain(title) == plain(data.title_of("label") or "label"):
        return np.array(data.label_texts, object)
    hint = did_you_mean(title, data.titles)
    raise InputError(f"{data.name} has no column named {title!r}.{hint} Check --by.")


def _parts(cells: np.ndarray) -> dict[str, np.ndarray]:
    """Return the rows of each value. Many numbers go in bands, and many names in `others`."""
    keys = list(map(key_of, cells))
    numbers = spelt_numbers(set(filter(None, keys)))
    names = np.array([key or "(blank)" for key in keys], object)
    if len(numbers) > _MANY_NUMBERS and None not in numbers.values():
        values = np.array([numbers[key] if key else np.nan for key in keys], float)
        edges = np.unique(np.nanquantile(values, np.arange(1, _BANDS) / _BANDS, method="lower"))
        bands = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
        found = [np.flatnonzero(bands == band) for band in np.unique(bands[bands >= 0])]
        parts = {f"{values[rows].min():g} to {values[rows].max():g}": rows for rows in found}
        return parts | ({"(blank)": np.flatnonzero(bands < 0)} if bands.min() < 0 else {})
    spellings: dict[str, str] = {}
    names = np.array([spellings.setdefault(class_key(name), name) for name in names], object)
    common = [name for name, _ in Counter(names).most_common(_MOST_VALUES)]
    names[~np.isin(names, common)] = "(others)"
    return {name: np.flatnonzero(names == name) for name in sorted(set(names))}


def _figures(marks: Marks, decision: Decision, groups: np.ndarray | None) -> dict[str, Estimate]:
    if not marks.chances:
        error = float(marks.losses.mean() ** 0.5)
        ends = np.array(error_interval(marks.losses)) / (error or 1)
        low, high = (error * ends ** np.sqrt(design_effect(marks.losses, groups))).tolist()
        return {"error": Estimate(error, (low, high))}
    found = {"accuracy": share_of(marks.losses == 0, groups)}
    if named := measured_figures(marks, decision, groups):
        found |= {"cost": named.cost, "recall": named.recall, "precision": named.precision}
    return {name: figure for name, figure in found.items() if figure is not None}


@dataclass(frozen=True)
class _Measure:
    """A figure is the mean of the `values` of the rows that are `counted`."""

    name: str
    values: np.ndarray
    counted: np.ndarray


def _measures(marks: Marks, decision: Decision) -> Iterator[_Measure]:
    every = np.ones(len(marks.losses), bool)
    # A few huge errors would decide a test of their squares.
    ranks = np.searchsorted(np.sort(marks.losses), marks.losses) / len(every)
    yield (
        _Measure("accuracy", marks.losses, every)
        if marks.chances
        else _Measure("error", ranks, every)
    )
    if decision.costs:
        yield _Measure("cost", costs_of(marks, decision), every)
    if decision.focus is not None:
        is_it, taken = finds(marks, decision.focus)
        yield _Measure("recall", 1.0 * taken, is_it)
        yield _Measure("precision", 1.0 * is_it, taken)


def _chance_of_gap(measure: _Measure, is_ours: np.ndarray, groups: np.ndarray | None) -> float:
    """Return the chance of such a gap from the rest, by a test that holds for few rows too.

    It is Fisher's exact test, on values that are 0 or one size with the same mean and variance.
    """
    from scipy.stats import hypergeom  # slow to load

    values, is_ours = measure.values[measure.counted], is_ours[measure.counted]
    if is_ours.all() or not is_ours.any() or not np.ptp(values):
        return 1.0
    groups = None if groups is None else groups[measure.counted]
    # Only what a subgroup does not explain shows how alike related rows are.
    rest = values - np.where(is_ours, values[is_ours].mean(), values[~is_ours].mean())
    effect, step = design_effect(rest, groups), values @ values / values.sum()
    total, ours = max(2, round(len(values) / effect)), max(1, round(is_ours.sum() / effect))
    hits, our_hits = round(total * values.mean() / step), ours * values[is_ours].mean() / step
    law = hypergeom(total, hits, min(ours, total))
    return float(2 * min(law.cdf(np.ceil(our_hits - 1e-9)), law.sf(np.floor(our_hits + 1e-9) - 1)))


def subgroups(
    data: Dataset, title: str, marks: Marks, decision: Decision, groups: np.ndarray | None
) -> list[Subgroup]:
    parts, measures = _parts(_cells(data, title)), list(_measures(marks, decision))
    level, found = _FALSE_GAPS / len(measures) / (len(parts) if len(parts) > 2 else 1), []
    for value, rows in parts.items():
        is_ours = np.isin(np.arange(len(data)), rows)
        gaps = [one.name for one in measures if _chance_of_gap(one, is_ours, groups) < level]
        figures = _figures(marks.take(rows), decision, None if groups is None else groups[rows])
        found.append(Subgroup(value, len(rows), figures, gaps))
    return found
