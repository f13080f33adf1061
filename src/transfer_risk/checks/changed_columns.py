"""Which of a table's columns have changed since training, and in what way."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transfer_risk.data.profile import Profile
from transfer_risk.engine.profiling import summary
from transfer_risk.modalities.tables.statistics import Reading, Statistic, statistics

_FALSE_ALARMS = 0.02  # among all the columns' tests together
_NEARLY_ALL = 0.8  # of the rows, that make a rise in gaps or far values plain however few the units
_RESCALED = 1.5  # the factor in the deviation that is no mere shift
_ONLY_RISES = ("gaps", "new values", "far")
_SMALLEST_SHARE = 0.01  # of the importance, since a column that never varied may matter now


@dataclass(frozen=True)
class Finding:
    """A column's `change` in a word, its `detail`, and the `harm` that it may do."""

    column: str
    change: str
    detail: str
    harm: float


def _chance(figures: np.ndarray, now: tuple[float, float, float], units: int) -> float:
    """Return the chance of such a gap between two means, by a t test on their pooled variance."""
    from scipy.special import stdtr  # takes a third of a second to load

    before, variance, count, wander = figures.tolist()
    after, new_variance, new_count = now
    if min(count, new_count) < 2:
        return 1.0
    gap, share = abs(after - before), count / (count + new_count)
    pooled = share * variance + (1 - share) * new_variance + share * (1 - share) * gap**2
    noise = np.sqrt(pooled * (1 / count + 1 / new_count) + wander)
    # Without a correction for whole rows, one rare row among a few would pass for a change.
    beyond = max(0.0, gap - (1 / count + 1 / new_count) / 2)
    return float(2 * stdtr(units - 2, -beyond / noise)) if noise and units > 2 else 1.0


def _describe(
    reading: Reading, moments: np.ndarray, one: Statistic, before: float, after: float
) -> tuple[str, str]:
    shares = f"{after:.0%} of the rows, and was {before:.0%}"
    if one.kind == "gaps":
        return "gaps", f"It is blank in {shares}."
    if one.kind == "new values":
        return "new values", f"It has a value that the model does not know in {shares}."
    if one.kind == "share":
        return "shift", f"It is {one.name!r} in {shares}."
    (mean, deviation), (new_mean, new_deviation) = moments, reading.moments()
    is_rescaled = deviation and not 1 / _RESCALED < new_deviation / deviation < _RESCALED
    return "scale" if is_rescaled else "shift", (
        f"Its mean went from {mean:.3g} to {new_mean:.3g}, and its deviation from {deviation:.3g} "
        f"to {new_deviation:.3g}."
    )


def changed_columns(
    profile: Profile,
    readings: Sequence[Reading],
    units: np.ndarray,
    importance: Mapping[str, float],
) -> list[Finding]:
    """Return the columns that changed, with the most harmful first."""
    found, changes = list(statistics(readings, profile.moments)), defaultdict(list)
    all_units = int(profile.units[0]) + len(np.unique(units))
    for one, figures in zip(found, profile.figures, strict=True):
        now = summary(one.values, units)
        rise = (now[0] - figures[0]) * bool(now[2] and figures[2])
        if one.kind in _ONLY_RISES and rise <= 0:
            continue
        is_plain = one.kind in ("gaps", "far") and rise > _NEARLY_ALL
        if is_plain or _chance(figures, now, all_units) < _FALSE_ALARMS / len(found):
            changes[one.place].append((abs(rise), one, figures[0], now[0]))
    findings = []
    for place, some in changes.items():
        # New values take their share from the known ones, so they are named first.
        size, one, before, after = max(
            some, key=lambda item: (item[1].kind in _ONLY_RISES) / 10 + item[0]
        )
        title = readings[place].column.title
        words = _describe(readings[place], profile.moments[place], one, before, after)
        findings.append(Finding(title, *words, size * (importance.get(title, 0) + _SMALLEST_SHARE)))
    return sorted(findings, key=lambda one: -one.harm)
