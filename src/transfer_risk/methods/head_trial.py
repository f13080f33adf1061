"""The paper's head as a learner that can be fitted to any part of a sample's labels."""

from dataclasses import replace

import numpy as np

from transfer_risk.core.settings import Settings
from transfer_risk.data.classes import UNLABELLED, same_classes
from transfer_risk.data.examples import Examples
from transfer_risk.methods.fitting import tuned_head
from transfer_risk.methods.head import Head
from transfer_risk.methods.neighbours import usual_sharpness
from transfer_risk.outcomes.classes import softmax


class HeadTrial:
    """A head's transfer to a sample, on frozen features. With no source, a new head."""

    def __init__(
        self,
        source: Head | None,
        sample: Examples,
        settings: Settings,
        seed: int,
        shares: np.ndarray | None = None,
    ) -> None:
        self._source, self._sample, self._settings, self._seed = source, sample, settings, seed
        raw = self._raw_logits(sample.labels)
        # The forecast expects the class means' scale, and a head is far surer of itself.
        self.factor = usual_sharpness(raw - raw.mean(1, keepdims=True), sample.labels)
        free = sample.labels == UNLABELLED
        if shares is None:
            shares = softmax(raw[free]).sum(0) + 1 if free.any() else sample.class_counts()
        self.shares = shares / shares.sum()
        inherited = source is not None and same_classes(source.classes, sample.classes)
        self.known = np.full(len(sample.classes), inherited)
        self.prior, self.typicality = {"head": 1.0}, 1.0
        self.answers = self.factor * raw[:, None]

    def _raw_logits(self, labels: np.ndarray) -> np.ndarray:
        labelled = replace(self._sample, labels=labels).labelled()
        if self._source is not None and same_classes(self._source.classes, labelled.classes):
            # Training on some classes alone would teach the head to forget the others.
            complete = labelled.class_counts()[self._sample.class_counts() > 0].all()
            labelled = labelled if complete else labelled.take(np.arange(0))
        head = tuned_head(self._source, labelled, self._settings, self._seed)
        return head.logits(self._sample.features)

    def answers_with(self, labels: np.ndarray) -> np.ndarray:
        return self.factor * self._raw_logits(labels)[:, None]
