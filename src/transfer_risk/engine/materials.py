"""What the plans of one task share: each encoder's view of the target and of each source."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.core.cache import memoised
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import class_descriptions, positions
from transfer_risk.encoders.encoder import GIVEN_FEATURES, Encoder
from transfer_risk.engine.relations import Relations
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, Task
from transfer_risk.forecast.class_shares import drawn_evenly, resembles_pool
from transfer_risk.methods.corrected_sources import Expert, learn_expert
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.neighbours import rehearse
from transfer_risk.methods.pooled import Pool, pool_of
from transfer_risk.methods.summaries import Summary, summarise
from transfer_risk.methods.whitening import Geometry
from transfer_risk.modalities.images.transports import ImageTransport

_REHEARSAL_ROWS = 400
_BESIDE_TEXT = 0.3  # the scale of a column, where the text has the scale 1
_FEW_COLUMNS = 32
_MOST_POOLED_CELLS = 10_000_000
_MOST_EXPERT_ROWS = 10_000
_MOST_LANDMARKS = 800  # of one expert


class Materials:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.relations = Relations(task)
        self.latest: dict[Plan, Any] = {}

    def units(self, encoder: Encoder) -> np.ndarray | None:
        """Return what a user's own features are divided by, if their columns have units."""
        return self.task.units if encoder.backbone == GIVEN_FEATURES else None

    def is_table(self, plan: Plan) -> bool:
        """Whether each feature is a column with a meaning of its own."""
        if self.task.target.modality.has_columns:
            return len(plan.encoders) == 1  # with free text, most features are an embedding
        return self.units(plan.encoders[0]) is not None

    def _width(self, plan: Plan) -> int:
        return sum(len(self.geometry(encoder, plan.transport).centre) for encoder in plan.encoders)

    def has_directions(self, plan: Plan) -> bool:
        """Whether the features are embeddings, in which a row's length says little."""
        return self._width(plan) > _FEW_COLUMNS and not self.is_table(plan)

    def _in_units(self, features: np.ndarray, encoder: Encoder) -> np.ndarray:
        units = self.units(encoder)
        return features if units is None else features / units

    def rows_of(self, source: Source, most: int) -> np.ndarray:
        """Return at most so many of a source's rows that have one of the target's classes."""
        assert source.data is not None
        rows = self.task.overlaps.of(source).original_rows
        shared = positions(source.classes, self.task.classes)[source.data.labels[rows]] >= 0
        return spaced(rows[shared], most)

    def pool(self, plan: Plan, sources: Sequence[Source], weights: Iterable[float]) -> Pool:
        """Return the labelled rows of the target and these sources, under weighted encoders."""
        task, gains, is_table = self.task, self.gains(plan, weights), self.is_table(plan)
        classes, rows = task.target.outcome.names(task.classes), task.labelled
        targets = task.labels if classes else task.target.values
        parts = [(task.features(plan, rows), targets[rows])]
        for source in sources:
            assert source.data is not None
            rows = self.rows_of(source, self.most_pooled(plan))
            targets = positions(source.classes, task.classes)[source.data.labels]
            targets = targets if classes else source.data.values
            parts.append((source.data.joined(plan.encoders, rows=rows), targets[rows]))
        if task.target.modality.has_columns:
            own = len(self.geometry(plan.encoders[0], plan.transport).centre)
            gains = self.gains(plan, np.ones(len(plan.encoders)))
            gains[:own] = 1 if is_table else _BESIDE_TEXT  # each column is scaled already
        elif is_table:
            gains = gains * len(gains) ** 0.5
        centre = task.features(plan, task.sample).mean(0)
        pool = pool_of(parts, classes, Scaler(centre, gains, False), is_table)
        return replace(pool, repeats=self.relations.repeats(parts[0][1]))

    def labels_are_random(self, plan: Plan) -> bool:
        """Whether the labels show the class shares. A table's pool may differ all the same."""
        task, rows = self.task, self.geometry(plan.encoders[0], plan.transport).rows
        if drawn_evenly(task.counts):
            return False
        return self.is_table(plan) or resembles_pool(rows, task.sample_labels)

    def left_out(self, plan: Plan, most_labels: int) -> list[str]:
        """Say which learners saw only a sample of the rows."""
        labels, most, notes = int(self.task.counts.sum()), self.most_pooled(plan), []
        if labels > most_labels:
            notes.append(
                f"The kernel learns from a sample of {most_labels:,} of the {labels:,} labels, and "
                "the pooled learners from all of them."
            )
        large = [source.name for source in plan.sources if len(source.data or ()) > most]
        if large:
            notes.append(f"The pooled learners take {most:,} rows each of {', '.join(large)}.")
        if parts := [source for source in plan.sources if source.thinned_from]:
            used = sum(len(source.data or ()) for source in parts)
            whole = sum(len(source.whole.data or ()) for source in parts)
            notes.append(
                f"The model learns from {used:,} of the {whole:,} images of "
                f"{', '.join(source.name for source in parts)}, since more add little. --effort "
                "thorough uses them all."
            )
        return notes

    def most_pooled(self, plan: Plan) -> int:
        """Return how many rows of each source are pooled, so that memory stays bounded."""
        cells = _MOST_POOLED_CELLS * (4 if self.is_table(plan) else 1)
        return max(_REHEARSAL_ROWS, cells // self._width(plan) // max(len(plan.sources), 1))

    @memoised
    def skill(self, source: Source, encoder: Encoder) -> float:
        """Return how well the encoder tells the source's classes apart."""
        assert source.data is not None
        rows = self.rows_of(source, _REHEARSAL_ROWS)
        features = self._in_units(source.data.features(encoder)[rows], encoder)
        return rehearse(features, source.data.labels[rows]) if len(rows) > 9 else 0

    @memoised
    def expert(self, source: Source, encoders: tuple[Encoder, ...]) -> Expert | None:
        """Return the source's own model of numbers, which saw no copy of a labelled example."""
        if source.data is None or len(rows := self.rows_of(source, _MOST_EXPERT_ROWS)) < 2:
            return None
        plan, features = Plan("stack", encoders), source.data.joined(encoders, rows=rows)
        gains, is_table = self.gains(plan, plan.even_weights.values()), self.is_table(plan)
        return learn_expert(features, source.data.values[rows], gains, is_table, _MOST_LANDMARKS)

    def gains(self, plan: Plan, weights: Iterable[float]) -> np.ndarray:
        """Return the factor for each feature under which each encoder has its weight."""
        parts = []
        for encoder, weight in zip(plan.encoders, weights, strict=True):
            geometry, units = self.geometry(encoder, plan.transport), self.units(encoder)
            gain = np.full(len(geometry.centre), weight**0.5 / geometry.scale)
            parts.append(gain if units is None else gain / units)
        return np.concatenate(parts)

    @memoised
    def geometry(self, encoder: Encoder, transport: ImageTransport) -> Geometry:
        task, count, bulk = self.task, len(self.task.classes), None
        features = self._in_units(task.target.features(encoder, transport), encoder)
        if len(task.bulk):
            bulk = summarise(features, task.bulk, task.labels, np.arange(count), count)
        return Geometry(features[task.sample], bulk)

    @memoised
    def summary(self, source: Source, encoder: Encoder) -> Summary | None:
        task, keys = self.task, [own.key for own in source.encoders]
        places, count = positions(source.classes, task.classes), len(task.classes)
        if data := source.data:
            rows = np.sort(task.overlaps.of(source).original_rows)
            features = self._in_units(data.features(encoder), encoder)
            return summarise(features, rows, data.labels, places, count) if len(rows) else None
        if source.model is None or encoder.key not in keys:
            return None
        parts = [task.target.features(own)[task.sample] for own in source.encoders]
        source.model.require_width(task.target.name, sum(part.shape[1] for part in parts))
        ends = np.cumsum([part.shape[1] for part in parts])
        by_encoder = np.split(source.model.head.slopes(np.hstack(parts)), ends, 1)
        slopes = by_encoder[keys.index(encoder.key)]
        if self.units(encoder) is not None:
            slopes = slopes * self.units(encoder)
        means, counts = np.zeros((count, slopes.shape[1])), np.zeros(count)
        means[places[places >= 0]], counts[places[places >= 0]] = slopes[places >= 0], 1
        return Summary(means, counts, is_slope=True)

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
