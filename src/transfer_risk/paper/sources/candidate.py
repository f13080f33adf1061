"""A source, made ready to be scored against any target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from transfer_risk.core.settings import SourceModelSettings
from transfer_risk.data.classes import positions
from transfer_risk.data.examples import Examples
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import HeldOut, twins_answers, twins_sample
from transfer_risk.paper.scores import fit_temperature
from transfer_risk.paper.sources.pair import Pair, Validation


def _read_only(values: np.ndarray) -> np.ndarray:
    view = np.asarray(values).view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True)
class Candidate:
    """A source's head and, if they are at hand, the examples and settings that trained it."""

    head: Head
    examples: Examples | None = None
    settings: SourceModelSettings = SourceModelSettings()  # noqa: RUF009 (it is immutable)

    @cached_property
    def _sample(self) -> Examples | None:
        return None if self.examples is None else twins_sample(self.examples)

    @cached_property
    def held_out(self) -> HeldOut | None:
        return None if self._sample is None else twins_answers(self._sample, self.settings)

    @cached_property
    def _temperature(self) -> float:
        assert self.held_out is not None
        return fit_temperature(*self.held_out)

    def _validation(self) -> Validation | None:
        if self.held_out is None:
            return None
        logits, labels = self.held_out
        probabilities = softmax(logits / self._temperature, 1)
        return Validation(probabilities, _read_only(labels), self._temperature)

    def pair_with(self, pool: Examples) -> Pair:
        """The pool is put in the order of its content, since a split's order tells the classes."""
        sample, labelled = self._sample, pool.labelled()
        is_new = positions(pool.classes, self.head.classes) < 0
        classes = (*self.head.classes, *np.array(pool.classes)[is_new].tolist())

        def labels_of(side: Examples) -> np.ndarray:
            return _read_only(positions(side.classes, classes)[side.labels])

        return Pair(
            classes=classes,
            source_model=self.head,
            source_features=None if sample is None else _read_only(sample.features),
            source_labels=None if sample is None else labels_of(sample),
            source_size=len(self.examples or ()),
            source_validation=self._validation,
            target_features=_read_only(labelled.features),
            target_labels=labels_of(labelled),
            pool_features=_read_only(pool.features[np.argsort(pool.digests, kind="stable")]),
        )
