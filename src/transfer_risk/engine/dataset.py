"""A domain that has been decoded, with its features under any encoder."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from transfer_risk.core.arrays import Rows
from transfer_risk.core.errors import InputError
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import NO_CLASS, NONE_OF_THESE, UNLABELLED
from transfer_risk.data.examples import Examples
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.sample import spaced
from transfer_risk.methods.model import Model
from transfer_risk.modalities.domain import Domain
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport
from transfer_risk.modalities.modality import Content
from transfer_risk.modalities.registry import modality_of
from transfer_risk.outcomes.numbers import BadLabel
from transfer_risk.outcomes.outcome import Outcome
from transfer_risk.outcomes.results import Receipt

if TYPE_CHECKING:
    from transfer_risk.engine.workspace import Workspace

_LEAST_DISTINCT = 10  # rows, to tell how rich a column is


class Dataset:
    """A domain's readable examples, with numbered labels. `rows` are their places in it."""

    def __init__(
        self, domain: Domain, content: Content, outcome: Outcome, workspace: "Workspace"
    ) -> None:
        self.name = domain.name
        self.modality = domain.modality
        self.outcome = outcome
        self.content = content
        self.rows = content.rows
        self.digests = content.digests
        self.skipped = len(domain) - len(content.rows)
        self.domain = domain.take(content.rows) if self.skipped else domain
        self._workspace = workspace
        self._features: dict[tuple[str, ImageTransport], np.ndarray] = {}

        self._number_labels()

    def _number_labels(self) -> None:
        """`answers` are the labels, less those that set an example aside."""
        given, class_map = self.domain.labels, self._workspace.settings.class_map
        self.strangers = np.flatnonzero([label == NONE_OF_THESE for label in given])
        self.set_aside = np.flatnonzero([label in NO_CLASS for label in given])
        self.answers = [None if label in NO_CLASS else label for label in given]
        try:
            self.labels, self.classes = self.outcome.encode(self.answers, class_map)
        except BadLabel as error:
            raise InputError(f"{self.domain.place_of(error.row)}: {error}") from None

    def __len__(self) -> int:
        return len(self.labels)

    def with_labels(self, labels: Mapping[int, str | None]) -> Self:
        """Return a copy with these rows labelled anew. The two share their features."""
        other = copy.copy(self)
        given = [labels.get(row, label) for row, label in enumerate(self.domain.labels)]
        other.domain = replace(self.domain, labels=given)
        other._number_labels()
        return other

    @cached_property
    def is_distinctive(self) -> bool:
        """Whether equal examples are copies. Rows of a few plain columns are equal by chance."""
        if not hasattr(self.domain.items, "shape"):
            return True
        distinct = len(np.unique(self.digests))
        some = np.asarray(self.domain.items.take(spaced(np.arange(len(self)), 500), axis=0))
        rich = sum(
            len(set(map(str, cells))) > min(distinct, len(some)) / 2 for cells in some.T[:99]
        )
        return distinct >= _LEAST_DISTINCT and rich > 1

    @property
    def pixels(self) -> Rows:
        assert self.content.pixels is not None
        return self.content.pixels

    def features(self, encoder: Encoder, transport: ImageTransport = IDENTITY) -> np.ndarray:
        if modality_of(encoder) is not self.modality and not self.modality.takes(encoder):
            raise InputError(
                f"{self.name} holds {self.modality.name}, but the source or model takes "
                f"{modality_of(encoder).name}. Give one kind of data."
            )
        key = (encoder.key, transport)
        if key not in self._features:
            self._workspace.warn(*self.modality.check_encoder(self.content, encoder))
            extractor = self._workspace.extractor
            self._features[key] = self.modality.encode(self.content, encoder, transport, extractor)
        return self._features[key]

    def joined(
        self,
        encoders: Sequence[Encoder],
        transport: ImageTransport = IDENTITY,
        rows: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        parts = [self.features(encoder, transport)[rows] for encoder in encoders]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def seen_by(self, model: Model) -> np.ndarray:
        """Return the features that the model's head takes."""
        features = self.joined(model.encoders, model.input_transport)
        if model.head.width != features.shape[1]:
            raise InputError(
                f"{self.name} has {features.shape[1]} features a row, and the model takes "
                f"{model.head.width}. Compute all features with one backbone."
            )
        return features

    def examples(
        self, encoders: Sequence[Encoder], transport: ImageTransport = IDENTITY
    ) -> Examples:
        return Examples(self.joined(encoders, transport), self.labels, self.classes, self.digests)

    def receipt(self) -> Receipt:
        table = next(iter(self.domain.tables), {})
        return Receipt(
            name=self.name,
            kind=self.modality.name.removeprefix("a "),
            examples=len(self),
            labelled=int((self.labels >= 0).sum()),
            classes=len(self.outcome.names(self.classes)),
            columns=table.get("columns", []),
            label_column=self.domain.title_of("label"),
            unused_columns=table.get("unused_columns", []),
            skipped=self.skipped,
        )

    def conflicts(self) -> Iterator[str]:
        """Name identical examples that have different labels."""
        rows = np.flatnonzero(self.labels != UNLABELLED)
        rows = rows[np.lexsort((self.labels[rows], self.digests[rows]))]
        digests, labels = self.digests[rows], self.labels[rows]
        clashes = np.flatnonzero((digests[1:] == digests[:-1]) & (labels[1:] != labels[:-1]))
        if len(clashes) and self.is_distinctive:
            first, second = (
                f"{self.domain.place_of(row)} ({self.classes[self.labels[row]]})"
                for row in rows[clashes[0] :][:2]
            )
            message = (
                f"{self.name} has {counted(len(clashes), 'identical pair')} with two labels, "
                f"such as {first} and {second}. Remove the wrong copies."
            )
            if len(clashes) > self.modality.most_conflicts * len(rows):
                raise InputError(message)
            yield message
