"""Gaussian class means, which lead where the classes are clusters and the labels are few."""

from transfer_risk.engine.lesson import Fitted, Lesson, Member


def _prior(lesson: Lesson) -> float:
    if not lesson.classes:
        return 0.0
    return 0.1 if lesson.is_table else 0.3


def _fit(lesson: Lesson) -> Fitted:
    """The guide has fitted them already, to weigh the sources."""
    means = lesson.guide.means
    assert means is not None
    return Fitted(lesson.guide.predictor, lambda: means.logits[lesson.shown_labels < 0])


CLASS_MEANS = Member("class means", _prior, _fit)
