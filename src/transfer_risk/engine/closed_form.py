"""The closed form, bound to a task and a plan."""

from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import positions
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.learner import Fitted
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.methods.closed_form import ClosedForm
from transfer_risk.methods.model import Model
from transfer_risk.methods.recipe import RECIPE
from transfer_risk.methods.summaries import Summary, summarise
from transfer_risk.methods.whitening import Block
from transfer_risk.modalities.images.transports import ImageTransport

CLASS_NAMES = "class names"
_LEAST_TRUST = 0.6  # the chance that some source is of use, for a task of two classes


class Materials:
    """What a task's plans share: each encoder's view of the target and of each source."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._blocks: dict[tuple[str, ImageTransport], Block] = {}
        self._summaries: dict[tuple[Source, str], Summary | None] = {}

    def block(self, encoder: Encoder, transport: ImageTransport) -> Block:
        task, bulk = self.task, None
        if (key := (encoder.key, transport)) not in self._blocks:
            features, count = task.target.features(encoder, transport), len(task.classes)
            if len(task.sample.bulk):
                bulk = summarise(features, task.sample.bulk, task.labels, np.arange(count), count)
            self._blocks[key] = Block(features[task.sample.rows], bulk)
        return self._blocks[key]

    def summary(self, source: Source, encoder: Encoder) -> Summary | None:
        if (key := (source, encoder.key)) not in self._summaries:
            self._summaries[key] = self._summarise(source, encoder)
        return self._summaries[key]

    def _summarise(self, source: Source, encoder: Encoder) -> Summary | None:
        task, keys = self.task, [own.key for own in source.encoders]
        places, count = positions(source.classes, task.classes), len(task.classes)
        if data := source.data:
            rows = task.overlaps.of(source).source_rows
            return summarise(data.features(encoder), np.sort(rows), data.labels, places, count)
        if source.model is None or encoder.key not in keys:
            return None
        parts = [task.target.features(own)[task.sample.rows] for own in source.encoders]
        if (width := sum(part.shape[1] for part in parts)) != source.model.head.width:
            raise InputError(
                f"{task.target.name} has {width} features a row, and the model takes "
                f"{source.model.head.width}. Compute all features with one backbone."
            )
        ends = np.cumsum([part.shape[1] for part in parts])
        slopes = np.split(source.model.head.slopes(np.hstack(parts)), ends, 1)[
            keys.index(encoder.key)
        ]
        means, counts = np.zeros((count, slopes.shape[1])), np.zeros(count)
        means[places[places >= 0]], counts[places[places >= 0]] = slopes[places >= 0], 1
        return Summary(means, counts, is_slope=True)

    def class_names(self, encoder: Encoder) -> Summary | None:
        """A text-image encoder places the classes' names among its image features."""
        if not encoder.reads_class_names or encoder.backbone.tensors is not None:
            return None

        def compute() -> list[list[float]]:
            from transfer_risk.encoders.text import class_name_directions

            return list(class_name_directions(encoder, self.task.classes).tolist())

        key = "class_names/" + fingerprint(encoder.backbone.key, self.task.classes)
        slopes = np.array(self.task.workspace.cache.remember(key, list, compute))
        return Summary(slopes, np.ones(len(slopes)), is_slope=True)


class ClosedFormLearner:
    def __init__(self, materials: Materials, plan: Plan) -> None:
        self.task, self.plan = materials.task, plan
        task, encoders = self.task, plan.encoders
        voices = {s.name: [materials.summary(s, e) for e in encoders] for s in plan.sources}
        if any(names := [materials.class_names(encoder) for encoder in encoders]):
            voices[CLASS_NAMES] = names
        blocks = [materials.block(encoder, plan.transport) for encoder in encoders]
        self._form = ClosedForm(blocks, list(voices.values()), task.classes, RECIPE)
        labels = task.labels[task.sample.rows]
        self._fit = fit = self._form.fit(labels, task.shares)
        if len(task.classes) == 2 and voices and task.counts.all() and self._doubted(labels):
            # Swapped names fit the pool as well as right ones, so even a faint say could flip it.
            silent = [[None] * len(blocks)] * len(voices)
            self._form = ClosedForm(blocks, silent, task.classes, RECIPE)
            self._fit = fit = self._form.fit(labels, task.shares)
        by_source = dict(zip(voices, fit.source_weights.tolist(), strict=True))
        by_encoder = dict(zip(encoders, fit.encoder_weights.tolist(), strict=True))
        by_source |= {s.name: by_encoder[s.encoders[0]] for s in plan.sources if not s.classes}
        self.fitted = Fitted(
            fit.logits,
            fit.shares,
            fit.neighbours,
            by_source,
            {encoder.name: weight for encoder, weight in by_encoder.items()},
            self._form.known & (fit.source_weights.sum() > 0.2),
        )

    def _doubted(self, labels: np.ndarray) -> bool:
        """Labels from the border cannot replace a source, so they must doubt it more."""
        rows = np.flatnonzero(labels >= 0)
        # Two labels may lie there by chance, but ten were chosen so.
        typical = (len(rows) * self._form.evidence.typicality(rows).min() + 2) / (len(rows) + 2)
        return bool(self._fit.source_weights.sum() < _LEAST_TRUST * typical**0.5)

    def logits_with(self, labels: np.ndarray) -> np.ndarray:
        return self._form.fit(labels, self.task.shares).logits

    def model(self) -> tuple[Model, dict[str, Any]]:
        task, plan, labels = self.task, self.plan, self.task.labels[self.task.sample.rows]
        if unknown := [
            c
            for c, n, k in zip(task.classes, task.counts, self._form.known, strict=True)
            if not (n or k)
        ]:
            raise InputError(
                f"{task.target.name} has no label of the class {unknown[0]!r}, and no source knows "
                "it. Label an example of it, or add a source that has it."
            )
        head = self._form.classifier(self._fit)
        size, first = task.settings.resize.size, plan.encoders[0].backbone
        own = head.probabilities(
            task.target.joined(plan.encoders, plan.transport, task.sample.rows[labels >= 0])
        )
        losses = -np.log(own[np.arange(len(own)), labels[labels >= 0]] + 1e-12)
        facts = {
            "epochs": 0,
            "training_loss": float(losses.sum() / max(len(own), 1)),
            "converged": True,
        }
        return Model(first, head, size, {}, plan.transport, plan.encoders), facts
