"""The one list of outcomes."""

from transfer_risk.outcomes.classes import CLASSES
from transfer_risk.outcomes.outcome import Outcome

OUTCOMES: dict[str, Outcome] = {outcome.name: outcome for outcome in (CLASSES,)}
