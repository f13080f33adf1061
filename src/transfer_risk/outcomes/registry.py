"""The one list of outcomes, and the choice among them."""

import logging
import re
from collections import Counter
from collections.abc import Iterable

from transfer_risk.data.cells import spelt_labels
from transfer_risk.data.classes import NO_CLASS
from transfer_risk.outcomes.classes import CLASSES
from transfer_risk.outcomes.numbers import NUMBERS
from transfer_risk.outcomes.outcome import Outcome

log = logging.getLogger(__name__)

OUTCOMES: dict[str, Outcome] = {outcome.name: outcome for outcome in (CLASSES, NUMBERS)}
_FEW_VALUES = 20
_LEAST_AMOUNTS = 8


def _are_amounts(counts: Counter[float], is_table: bool) -> bool:
    """Classes repeat, or are numbered from 0 or 1. Amounts seldom do either, but for zero."""
    seldom_repeat = len(counts) > (counts.total() - max(0, counts[0] - 1)) / 2
    if any(value % 1 for value in counts):
        return seldom_repeat or len(counts) > 2 * _FEW_VALUES
    singles = sum(count == 1 for count in counts.values())
    has_tail = len(counts) > _FEW_VALUES and singles >= len(counts) / 10
    if min(counts) >= 0 and max(counts) < 2 * len(counts):
        return has_tail and is_table and singles < len(counts)
    return has_tail or (seldom_repeat and len(counts) >= _LEAST_AMOUNTS)


def find_outcome(
    chosen: str, labels: Iterable[str | None], is_table: bool = False
) -> tuple[Outcome, list[str]]:
    """Return the outcome, with any doubt about it. Numbers that seldom repeat are amounts."""
    if chosen in OUTCOMES:
        return OUTCOMES[chosen], []
    given = [label for label in labels if label is not None and label not in NO_CLASS]
    values = spelt_labels(set(given))
    counts = Counter(value for label in given if (value := values[label]) is not None)
    has_codes = any(re.fullmatch(r"0\d+", label) for label in values)
    # A few words among many amounts are mistakes, which reading them as numbers will name.
    if len(counts) < max(3, 0.9 * len(values)) or has_codes:
        return CLASSES, []
    if _are_amounts(counts, is_table):
        if not any(value % 1 for value in counts):
            log.info("The labels are taken as amounts. If they are codes, give --outcome classes.")
        return NUMBERS, []
    if len(counts) > _FEW_VALUES and max(counts) - min(counts) >= len(counts):
        return CLASSES, [
            f"The labels are {len(counts)} different numbers, and each is taken as a class. If "
            "they are amounts, give --outcome number (columns.outcome in params.yaml). If not, "
            "--outcome classes ends this warning."
        ]
    return CLASSES, []
