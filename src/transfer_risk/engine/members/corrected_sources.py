"""The sources' own models of a number, which a few labels move to the target's level and scale."""

from transfer_risk.engine.lesson import Fitted, Lesson


def suits(lesson: Lesson) -> float:
    return 1.0


def fit(lesson: Lesson) -> Fitted:
    """The guide has fitted them already, to weigh the sources."""
    return Fitted(lesson.guide.predictor)
