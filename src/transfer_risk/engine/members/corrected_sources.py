"""The sources' own models of a number, which a few labels move to the target's level and scale."""

from transfer_risk.engine.lesson import Fitted, Lesson, Member


def _prior(lesson: Lesson) -> float:
    return 0.0 if lesson.classes else 0.5


def _fit(lesson: Lesson) -> Fitted:
    """The guide has fitted them already, to weigh the sources."""
    return Fitted(lesson.guide.predictor)


CORRECTED_SOURCES = Member("corrected sources", _prior, _fit)
