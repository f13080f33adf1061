"""What a member of the stack is given to learn from, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from transfer_risk.data.classes import are_stray, class_weights
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.allowance import Allowance
from transfer_risk.engine.guides import TRUSTED, Guide, class_guide, number_guide
from transfer_risk.engine.heads import head_guide
from transfer_risk.engine.parts import Part
from transfer_risk.forecast.splitter import WHOLE
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.model import Model
from transfer_risk.methods.pooled import Pool, pool_of
from transfer_risk.methods.predictors import Bounded
from transfer_risk.outcomes.classes import log_shares
from transfer_risk.outcomes.outcome import Predictor

T = TypeVar("T")

_BESIDE_TEXT = 0.3  # the scale of a column where the text has 1, so that many cannot drown it
_MOST_POOLED_CELLS = {False: 10_000_000, True: 40_000_000}  # of the sources, and more in a table
_LEAST_POOLED_ROWS = 400  # of a source, however wide the features are
_MOST_CLASSES = 125  # past which the rows that fit in memory are too few for each class
_MOST_TREE_CLASSES = 30  # since each class takes trees, or a share in every leaf, of its own
_HALF_WEIGHT_ROWS = 5  # in a class, at which a learner from examples gets half of its weight


class Lesson(Allowance):
    """The allowed rows, with the sources weighed and pooled."""

    @cached_property
    def guide(self) -> Guide:
        if self.plan.method == "head":
            return head_guide(self)
        return class_guide(self) if self.classes else number_guide(self)

    @cached_property
    def scaler(self) -> Scaler:
        """It centres the target, and gives each encoder its weight."""
        weights = [self.guide.encoders[encoder.name] for encoder in self.plan.encoders]
        centre = self.task.features(self.plan, self.task.sample).mean(0)
        gains = self.materials.gains(self.plan, weights)
        return Scaler(centre, gains, self.materials.has_directions(self.plan))

    @property
    def most_pooled(self) -> int:
        """The rows of each source that the pooled members take."""
        cells = sum(self.materials.widths(self.plan)) * max(len(self.plan.sources), 1)
        return max(_LEAST_POOLED_ROWS, _MOST_POOLED_CELLS[self.is_table] // cells)

    @cached_property
    def _pooled_sources(self) -> list[Part]:
        trusts = self.guide.trusts
        kept = [one for one in trusts if one.data and (self.is_table or trusts[one] > TRUSTED)]
        return list(map(self.part, kept))

    def once_for_sources(self, learn: Callable[[Pool], T], theirs: Pool) -> T:
        """Learn from the pooled sources alone, unless a fold with the same rows has done so."""
        key, known = (learn, self.plan, *self._pooled_sources), self.materials.learnt
        if key not in known:
            known[key] = learn(theirs)
        return known[key]

    @cached_property
    def parts(self) -> list[Part]:
        """The target's rows, and then those of each source that is worth pooling with them."""
        return [self.target, *(part.some(self.most_pooled) for part in self._pooled_sources)]

    def _pooled_gains(self) -> np.ndarray:
        """A table's columns are scaled already."""
        gains, widths = self.scaler.gain, self.materials.widths(self.plan)
        if self.task.target.modality.has_columns:
            gains = self.materials.gains(self.plan, np.ones(len(widths)))
            gains[: widths[0]] = 1 if self.is_table else _BESIDE_TEXT
        elif self.is_table:
            gains = gains * np.sqrt(len(gains))
        return gains

    @cached_property
    def pool(self) -> Pool:
        worths = [part.worth for part in self.parts]
        if self.classes and not self.labels_are_random:
            worths[0] = worths[0] * class_weights(self.counts)[self.target.targets]
        columns = [(self.features(one), one.targets, one.units) for one in self.parts]
        wide, centre = self.materials.wide_categories(self.plan), self.scaler.centre.copy()
        for span in wide.spans:  # marks stay sparse unless they are centred
            centre[span] = 0
        scaler = Scaler(centre, self._pooled_gains(), False)
        return pool_of(columns, np.concatenate(worths), self.classes, scaler, self.is_table, wide)

    @cached_property
    def coverage(self) -> float:
        """How far rows can teach the task, from 0 to 1. They must show every class.

        What a saved model or the class names know, no row shows.
        """
        targets = np.concatenate([part.targets for part in self.parts])
        if not self.classes:
            return float(len(targets) > 1)
        counts = np.bincount(targets, minlength=len(self.classes))
        needed = len(counts) if self.fold is WHOLE else 2  # a fold may hide all of a rare class
        if np.count_nonzero(counts) < needed or len(counts) > _MOST_CLASSES:
            return 0.0
        sources, weights = self.plan.sources, self.guide.sources
        with_rows = {one.name for one in sources if one.data or not one.classes}
        unshown = sum(weight for name, weight in weights.items() if name not in with_rows)
        usual = counts[(counts > 0) & ~are_stray(self.counts)]
        rows = np.quantile(usual, 1 / 4)  # the smaller classes set the limit
        return float(rows / (rows + _HALF_WEIGHT_ROWS) * max(0.0, 1 - unshown))

    @property
    def suits_trees(self) -> bool:
        return self.is_table and len(self.classes) <= _MOST_TREE_CLASSES

    def at_target_shares(self, predictor: Any, row_weights: np.ndarray) -> Any:
        """Labels that were not drawn at random teach the wrong shares. Clusters show the right."""
        if not self.classes:
            return predictor
        if self.given_shares is None and (self.labels_are_random or self.is_table):
            return predictor
        learnt = np.bincount(self.pool.targets, row_weights, len(self.classes)) + 1
        return replace(predictor, bias=predictor.bias + log_shares(self.guide.shares / learnt))

    def within_dates(self, predictor: Predictor) -> Predictor:
        """Return the predictor for which a later date is the last one that it learnt from."""
        dates = self.materials.dates(self.plan)
        if not (dates and len(self.pool.targets)):
            return predictor
        seen = self.pool.features[:, dates]
        low, high = np.full((2, predictor.width), [[-np.inf], [np.inf]], np.float32)
        low[dates], high[dates] = seen.min(0), seen.max(0)
        return Bounded(self.classes, (predictor,), low, high)


@dataclass(frozen=True)
class Fitted:
    """A member's `predictor`.

    A member that learns from the unlabelled pool gives `pool_scores` in which no row votes for
    itself. `stored` gives a model the head to keep, where that is not the predictor as it is. A
    member that has learnt an `encoder` predicts from its features, in place of the plan's.
    """

    predictor: Predictor
    pool_scores: Callable[[], np.ndarray] | None = None
    stored: Callable[[Model], Model] | None = None
    encoder: Encoder | None = None


class Learner(Protocol):
    """What a member's file holds."""

    def suits(self, lesson: Lesson) -> float:
        """Return the part of its prior weight that it earns, which is 0 if it cannot serve."""

    def fit(self, lesson: Lesson) -> Fitted: ...


class Prior(NamedTuple):
    embeddings: float
    tables: float
    numbers: float


@dataclass(frozen=True)
class Member:
    """Only a member that `extrapolates` sees dates past those that it learnt from.

    It gets no weight until forward folds support that.
    """

    name: str
    learner: Learner
    prior: Prior
    extrapolates: bool = False

    def weight(self, lesson: Lesson) -> float:
        """Return its weight before any label is held out."""
        for_classes = self.prior.tables if lesson.is_table else self.prior.embeddings
        usual = for_classes if lesson.classes else self.prior.numbers
        return usual and usual * self.learner.suits(lesson)
