"""What all fits of one task share: the features, and work on rows that are the same for each."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from transfer_risk.core.cache import memoised
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import class_descriptions, positions
from transfer_risk.data.examples import in_content_order
from transfer_risk.data.units import likeness, row_worth
from transfer_risk.encoders.encoder import GIVEN_FEATURES, Encoder
from transfer_risk.engine.parts import Part
from transfer_risk.engine.relations import Relations
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.splitter import WHOLE, Fold
from transfer_risk.methods.categories import WideCategories
from transfer_risk.methods.corrected_sources import Expert, learn_expert
from transfer_risk.methods.neighbours import rehearse
from transfer_risk.methods.summaries import Summary, summarise
from transfer_risk.methods.whitening import Geometry, whiten
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.modalities.tables.modality import category_spans, date_features

_REHEARSAL_ROWS = 400  # on which an encoder's skill is judged
_KEPT_SPACES = 8  # which are large, and serve the folds of one plan
_FEW_COLUMNS = 32  # up to which features are no embedding
_FEW_VALUES = 20  # of a category, up to which trees take a mark for each
_MOST_EXPERT_ROWS = 10_000  # past which a source's own model gains little


class Materials:
    """A result that depends on labels is kept by the `Part` that it came from.

    So two folds share it only if they allow the very same rows.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.relations = Relations(task)
        self._parts: dict[tuple[Dataset, str], Part] = {}
        self.learnt: dict[tuple[Any, ...], Any] = {}
        self.whitened = lru_cache(_KEPT_SPACES)(whiten)

    def scales(self, encoder: Encoder) -> np.ndarray | None:
        """Return what a user's own features are divided by, if their columns have units."""
        return self.task.scales if encoder.backbone == GIVEN_FEATURES else None

    def _scaled(self, features: np.ndarray, encoder: Encoder) -> np.ndarray:
        scales = self.scales(encoder)
        return features if scales is None else features / scales

    def is_table(self, plan: Plan) -> bool:
        """Whether each feature is a column with a meaning of its own."""
        if self.task.target.modality.has_columns:
            return len(plan.encoders) == 1  # with free text, most features are an embedding
        return self.scales(plan.encoders[0]) is not None

    def widths(self, plan: Plan) -> list[int]:
        return [len(self.geometry(encoder, plan.transport).centre) for encoder in plan.encoders]

    def has_directions(self, plan: Plan) -> bool:
        """Whether the features are embeddings, in which a row's length says little."""
        return sum(self.widths(plan)) > _FEW_COLUMNS and not self.is_table(plan)

    def dates(self, plan: Plan) -> list[int]:
        """Return the places of the features that go on growing as time passes."""
        return date_features(plan.encoders[0]) if self.task.target.modality.has_columns else []

    def wide_categories(self, plan: Plan) -> WideCategories:
        has_columns = self.task.target.modality.has_columns and self.is_table(plan)
        spans = category_spans(plan.encoders[0]) if has_columns else []
        wide = tuple(span for span in spans if span.stop - span.start > _FEW_VALUES)
        return WideCategories(sum(self.widths(plan)), wide)

    def gains(self, plan: Plan, weights: Iterable[float]) -> np.ndarray:
        """Return the factor for each feature under which each encoder has its weight."""
        parts = []
        for encoder, weight in zip(plan.encoders, weights, strict=True):
            geometry = self.geometry(encoder, plan.transport)
            gain = np.full(len(geometry.centre), np.sqrt(weight) / geometry.scale)
            parts.append(self._scaled(gain, encoder))
        return np.concatenate(parts)

    @memoised
    def geometry(self, encoder: Encoder, transport: ImageTransport) -> Geometry:
        features = self.task.target.features(encoder, transport)[self.task.sample]
        return Geometry.of(self._scaled(features, encoder))

    @memoised
    def _usable_rows(self, source: Source) -> np.ndarray:
        assert source.data is not None
        rows = in_content_order(source.data.labels, source.data.digests)
        return rows[~np.isin(rows, self.task.overlaps.copies_in(source))]

    def allowed_rows(
        self, source: Source | None, encoders: tuple[Encoder, ...], fold: Fold
    ) -> np.ndarray:
        """Return the labelled rows that a fold allows of a source, or with None, of the target."""
        rows = self._usable_rows(source) if source else self.task.labelled
        if fold is WHOLE:
            return rows
        links = self.relations.links(encoders)[self._data(source)]
        return rows[fold.allows(links.hidden_with[rows], links.times[rows])]

    def _data(self, source: Source | None) -> Dataset:
        data = source.data if source else self.task.target
        assert data is not None
        return data

    def part(self, source: Source | None, encoders: tuple[Encoder, ...], fold: Fold) -> Part:
        task, data, rows = self.task, self._data(source), self.allowed_rows(source, encoders, fold)
        links = self.relations.links(encoders)[data]
        key = data, fingerprint(rows, links.units[rows])
        if key not in self._parts:
            targets, related = task.targets_of(data)[rows], links.hidden_with[rows]
            alike = 0.0
            if len(np.unique(related)) < len(rows):
                alike = likeness(data.outcome.truths(targets, len(task.classes)), related)
            worth = row_worth(related, alike) * data.weights(rows)
            self._parts[key] = Part(data, rows, targets, links.units[rows], worth)
        return self._parts[key]

    @memoised
    def shared(self, part: Part) -> Part:
        """Return the rows that have one of the target's classes."""
        places = positions(part.data.classes, self.task.classes)
        return part.take(np.flatnonzero(places[part.data.labels[part.rows]] >= 0))

    @memoised
    def skill(self, part: Part, encoder: Encoder) -> float:
        """Return how well the encoder tells a source's classes apart."""
        some = self.shared(part).some(_REHEARSAL_ROWS)
        features = self._scaled(part.data.features(encoder)[some.rows], encoder)
        return rehearse(features, some.targets, some.units)

    @memoised
    def expert(self, part: Part, encoders: tuple[Encoder, ...]) -> Expert | None:
        """Return a source's own model of numbers."""
        if len(some := part.some(_MOST_EXPERT_ROWS)) < 2:
            return None
        plan, features = Plan("stack", encoders), part.data.joined(encoders, rows=some.rows)
        gains = self.gains(plan, plan.even_weights.values())
        wide = self.wide_categories(plan) if self.is_table(plan) else None
        return learn_expert(features, some.targets, some.units, some.worth, gains, wide)

    def summary_of(
        self, data: Dataset, rows: np.ndarray, features: np.ndarray, encoder: Encoder
    ) -> Summary | None:
        places, count = positions(data.classes, self.task.classes), len(self.task.classes)
        if not len(rows):
            return None
        return summarise(self._scaled(features, encoder), np.sort(rows), data.labels, places, count)

    @memoised
    def summary(self, part: Part, encoder: Encoder) -> Summary | None:
        return self.summary_of(part.data, part.rows, part.data.features(encoder), encoder)

    @memoised
    def model_summary(self, source: Source, encoder: Encoder) -> Summary | None:
        """A saved model has no class means, so the directions of its classes stand in for them."""
        task, keys = self.task, [own.key for own in source.encoders]
        if source.model is None or encoder.key not in keys:
            return None
        parts = [task.target.features(own)[task.sample] for own in source.encoders]
        ends = np.cumsum([part.shape[1] for part in parts])
        source.model.require_width(task.target.name, ends[-1])
        slopes = np.split(source.model.head.slopes(np.hstack(parts)), ends, 1)
        own, scales = slopes[keys.index(encoder.key)], self.scales(encoder)
        if not own.any():  # none of its members reads this encoder
            return None
        own = own if scales is None else own * scales
        places, count = positions(source.classes, task.classes), len(task.classes)
        means, counts = np.zeros((count, own.shape[1])), np.zeros(count)
        means[places[places >= 0]], counts[places[places >= 0]] = own[places >= 0], 1
        return Summary(means, counts, is_slope=True)

    @memoised
    def class_names(self, encoder: Encoder) -> Summary | None:
        """A text-image encoder places the classes' names among its image features."""
        if not encoder.reads_class_names or encoder.backbone.tensors is not None:
            return None
        texts = class_descriptions(self.task.classes, self.task.settings.plan.describe)
        if texts is None:
            return None

        def compute() -> list[list[float]]:
            from transfer_risk.encoders.text import class_name_directions  # this loads torch

            return list(class_name_directions(encoder, texts).tolist())

        key = "class_names/" + fingerprint(encoder.backbone.key, texts)
        slopes = np.array(self.task.workspace.cache.remember(key, list, compute))
        return Summary(slopes, np.ones(len(slopes)), is_slope=True)
