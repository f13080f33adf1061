"""One target with its sources: everything that plans are fitted on and judged by."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from transfer_risk.core.arrays import as_finite, column_units
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Method, Settings
from transfer_risk.core.wording import counted, did_you_mean
from transfer_risk.data.classes import (
    NO_CLASS,
    UNLABELLED,
    class_key,
    class_keys,
    encode_labels,
    positions,
)
from transfer_risk.data.examples import Examples
from transfer_risk.encoders.encoder import Encoder, distinct
from transfer_risk.engine.overlaps import Overlaps, second_listings
from transfer_risk.engine.sources import Source
from transfer_risk.engine.workspace import Workspace
from transfer_risk.forecast.splitter import draw_sample
from transfer_risk.methods.model import Model
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport
from transfer_risk.outcomes.outcome import Predictor

Shares = Mapping[str, float] | Literal["estimate", "equal", "labels"] | None
_MISSED = 0.01  # the chance of drawing no label of a class, above which the class is kept


def given_shares(shares: Shares, classes: tuple[str, ...], counts: np.ndarray) -> np.ndarray | None:
    """Return a share for each class, or None if they are to be estimated."""
    if shares is None or shares == "estimate":
        return None
    if shares == "equal":
        values = np.ones(len(classes))
    elif shares == "labels":
        values = counts.astype(np.float64)
        if not values.any():
            raise InputError("The target has no labels to count. Give the shares another way.")
    elif not isinstance(shares, Mapping):
        raise InputError(
            f"The shares are {shares!r}. Give estimate, equal, labels or CLASS=SHARE,..."
        )
    else:
        by_key, keys = {class_key(str(k)): v for k, v in shares.items()}, class_keys(classes)
        if unknown := sorted(set(by_key) - set(keys)):
            hint = did_you_mean(unknown[0], classes)
            raise InputError(f"The shares name {unknown[0]!r}, which the target lacks.{hint}")
        if missing := sorted(set(keys) - set(by_key)):
            raise InputError(f"The shares leave out {', '.join(missing)}. Give every class one.")
        values = as_finite([by_key[key] for key in keys], "The list of shares")
        if values.min() < 0 or not values.any():
            raise InputError("Class shares must be at least 0, and not all 0.")
        for name, share, count in zip(classes, values, counts, strict=True):
            if count and not share:
                raise InputError(
                    f"The share of {name!r} is zero, yet it has {counted(count, 'label')}. "
                    "Give it a share above 0, or remove those examples."
                )
    return values / values.max() / (values / values.max()).sum()


@dataclass(frozen=True)
class Plan:
    """What to fit. The target alone is a plan with no sources. One that `tunes` has a network."""

    method: Method
    encoders: tuple[Encoder, ...]
    sources: tuple[Source, ...] = ()
    transport: ImageTransport = IDENTITY
    tunes: bool = False

    @property
    def even_weights(self) -> dict[str, float]:
        return {encoder.name: 1 / len(self.encoders) for encoder in self.encoders}


@dataclass(frozen=True, eq=False)
class Task:
    """Data that has been read. `read_task` makes one, and `with_labels` gives the next.

    `stated_shares` are the class shares as the user gave them, and `paths` the files that were
    read. `given_rows` counts the rows of the argument `target`, even those of other domains.
    """

    workspace: Workspace
    target: Dataset
    sources: tuple[Source, ...]
    stated_shares: Shares
    seed: int
    paths: list[Path]
    given_rows: int

    def with_labels(self, labels: Mapping[int, str | None]) -> Self:
        """Return the task with these rows of the target labelled anew. Nothing is read again."""
        return replace(self, target=self.target.with_labels(labels))

    def part(self, rows: np.ndarray) -> Self:
        """Return the task on these rows of the target alone."""
        return replace(self, target=self.target.take(rows))

    @property
    def pool_indices(self) -> np.ndarray:
        """The numbers by which `label_next` reports the target's rows."""
        return self.target.about["pool_index"]

    @property
    def settings(self) -> Settings:
        return self.workspace.settings

    @property
    def datasets(self) -> list[Dataset]:
        """The target, then the whole of each source that has examples."""
        return [self.target, *(data for source in self.sources if (data := source.whole.data))]

    @property
    def skipped(self) -> int:
        return sum(data.skipped for data in self.datasets)

    @property
    def source_classes(self) -> list[str]:
        return [name for source in self.sources for name in source.classes]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The labels name the classes. Failing that, the shares, sources or descriptions do."""
        own, theirs = self.target.classes, self.source_classes
        shares = self.stated_shares
        named = [str(name) for name in shares] if isinstance(shares, Mapping) else []
        if own:  # a class may have no label yet, if a source knows it
            places = positions(named, theirs)
            named = [name for name, place in zip(named, places, strict=True) if place >= 0]
        names = [*own, *named] or theirs
        names += self.settings.plan.describe if not names or len(set(names)) == 1 else []
        if self.settings.plan.keep_source_classes:
            names = names + theirs
        elif own and not named:
            names += self._classes_not_yet_met()
        classes = list(encode_labels(names)[1])
        for name, place in zip(own, positions(own, classes), strict=True):
            classes[place] = name
        return tuple(classes)

    def _classes_not_yet_met(self) -> list[str]:
        """Return the sources' classes that a random draw of so few labels could well have missed.

        Labels that are as many for each class were not drawn at random, and name all classes.
        """
        own, sets = self.target.classes, [one.data for one in self.sources if one.data]
        counts = np.bincount(self.target.labels[self.target.labels >= 0])
        theirs = Counter(data.classes[k] for data in sets for k in data.labels[data.labels >= 0])
        if self.settings.plan.describe and not self.target.modality.has_pixels:
            return list(self.settings.plan.describe)
        if (positions(own, list(theirs)) < 0).any() or self.settings.plan.method == "head":
            return []
        if (
            len(own) > 1
            and not np.ptp(counts)
            and (counts[0] > 1 or counts.sum() == len(self.target))
        ):
            return []
        chances = {name: (1 - n / theirs.total()) ** counts.sum() for name, n in theirs.items()}
        return [name for name, chance in chances.items() if chance > _MISSED or len(own) == 1]

    @cached_property
    def labels(self) -> np.ndarray:
        """Each target example's place in `classes`, or -1."""
        places = np.r_[positions(self.target.classes, self.classes), UNLABELLED]
        return places[self.target.labels]

    @cached_property
    def counts(self) -> np.ndarray:
        """The labels of each class. An example that is listed twice counts once."""
        return np.bincount(self.labels[self.labelled], minlength=len(self.classes))

    @cached_property
    def _counted(self) -> np.ndarray:
        """The rows that count, by class and then by content. Two equal rows are two people."""
        order = np.lexsort((self.target.digests, self.labels))
        left_out = second_listings(self.target)
        left_out[self.target.rows_labelled(*NO_CLASS)] = True
        return order[~left_out[order]]

    @cached_property
    def pool(self) -> np.ndarray:
        """Every unlabelled row."""
        return self._counted[self.labels[self._counted] == UNLABELLED]

    @cached_property
    def labelled(self) -> np.ndarray:
        return self._counted[self.labels[self._counted] != UNLABELLED]

    @cached_property
    def sample(self) -> np.ndarray:
        """The rows that plans are judged on, which bound the work."""
        rows = np.sort(self._counted)
        return rows[draw_sample(self.target.digests[rows], self.labels[rows], len(self.classes))]

    @cached_property
    def sample_labels(self) -> np.ndarray:
        return self.labels[self.sample]

    def targets_of(self, data: Dataset) -> np.ndarray:
        """Return what is to be learnt of each row: its place in `classes` or -1, or its number."""
        if not data.outcome.names(self.classes):
            return data.values
        return np.r_[positions(data.classes, self.classes), UNLABELLED][data.labels]

    @cached_property
    def targets(self) -> np.ndarray:
        return self.targets_of(self.target)

    @cached_property
    def shares(self) -> np.ndarray | None:
        """The class shares, or None if they are to be estimated."""
        return given_shares(self.stated_shares, self.classes, self.counts) if self.classes else None

    @property
    def share_origin(self) -> Literal["given", "counted", "estimated"]:
        if self.shares is not None:
            return "given"
        return "estimated" if len(self.pool) else "counted"

    @cached_property
    def scales(self) -> np.ndarray | None:
        """The scale of each of a user's own features, where they are in different units."""
        rows = self.target.features(self.encoders[0])[self.sample]
        return column_units(rows)

    @cached_property
    def overlaps(self) -> Overlaps:
        return Overlaps(
            self.workspace, self.target, self.sample, lambda one: self.plan([one]).encoders
        )

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        """Those that the settings name, or else the default ones."""
        return self.target.decoding.encoders()

    def require_labels(self) -> None:
        self.target.outcome.require_labels(self.target.name, self.classes)
        if len(np.unique(self.target.digests[self.sample])) < 2:
            raise InputError(f"{self.target.name} has only one distinct example. Add more.")

    def plan(self, sources: Sequence[Source], transport: ImageTransport = IDENTITY) -> Plan:
        """Return the plan for these sources. A model brings its own encoders."""
        method = self.settings.plan.method
        encoders = [encoder for source in sources for encoder in source.encoders]
        only_models = bool(sources) and not any(source.data for source in sources)
        if not only_models or (method != "head" and self.settings.plan.encoders):
            encoders = [*self.encoders, *encoders]
        return Plan(method, distinct(encoders), tuple(sources), transport)

    def model(self, plan: Plan, head: Predictor) -> Model:
        """Return the model that puts this head on the plan's encoders."""
        size, encoders = self.settings.resize.size, plan.encoders
        return Model(encoders[0].backbone, head, size, {}, plan.transport, encoders)

    def features(self, plan: Plan, rows: np.ndarray) -> np.ndarray:
        """Return these rows of the target as the plan sees them."""
        return self.target.joined(plan.encoders, plan.transport, rows)

    def examples(self, encoders: Sequence[Encoder], transport: ImageTransport) -> Examples:
        """Return all of the target's examples, under the task's classes."""
        examples = self.target.examples(encoders, transport)
        return replace(examples, labels=self.labels, classes=self.classes)
