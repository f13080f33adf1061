"""Gaussian class means, which lead where the classes are clusters and the labels are few."""

from transfer_risk.engine.lesson import Fitted, Lesson


def suits(lesson: Lesson) -> float:
    """They can learn from a saved model or the class names too, so they always serve."""
    return 1.0


def fit(lesson: Lesson) -> Fitted:
    """The guide has fitted them already, to weigh the sources."""
    means = lesson.guide.means
    assert means is not None
    return Fitted(lesson.guide.predictor, lambda: means.logits[lesson.shown_labels < 0])
