"""The one list of outcomes, and the choice among them."""

import logging
from collections.abc import Iterable

from transfer_risk.data.classes import NO_CLASS
from transfer_risk.outcomes.classes import CLASSES
from transfer_risk.outcomes.numbers import NUMBERS, spelt_numbers
from transfer_risk.outcomes.outcome import Outcome

log = logging.getLogger(__name__)

OUTCOMES: dict[str, Outcome] = {outcome.name: outcome for outcome in (CLASSES, NUMBERS)}
_FEW_VALUES = 20


def find_outcome(chosen: str, labels: Iterable[str | None]) -> Outcome:
    """Fractions that seldom repeat are numbers. Anything else is classes, unless it was chosen."""
    if chosen in OUTCOMES:
        return OUTCOMES[chosen]
    given = [label for label in labels if label is not None and label not in NO_CLASS]
    values = [value for value in spelt_numbers(set(given)).values() if value is not None]
    if len(values) < len(set(given)) or len(values) < 3:
        return CLASSES
    seldom_repeat = len(values) > len(given) / 2
    if any(value % 1 for value in values) and (seldom_repeat or len(values) > 2 * _FEW_VALUES):
        return NUMBERS
    numbered = max(values) - min(values) < len(values)
    if len(values) > _FEW_VALUES and not numbered:
        log.warning(
            f"The labels are {len(values)} different numbers, and each is taken as a class. If "
            "they are amounts, give --outcome number (columns.outcome in params.yaml). If not, "
            "--outcome classes ends this warning."
        )
    return CLASSES
