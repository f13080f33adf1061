"""One target with its sources: everything that plans are fitted on and judged by."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from transfer_risk.data.classes import (
    UNLABELLED,
    encode_labels,
    positions,
    report_class_differences,
    report_unused_renames,
)
from transfer_risk.data.domain import Domain, join
from transfer_risk.data.examples import (
    Examples,
    report_shared_images,
    require_classes,
    short_digests,
)
from transfer_risk.data.input_transports import IDENTITY, ImageTransport
from transfer_risk.data.names import default_name
from transfer_risk.data.reading import Data
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.copies import Nearness
from transfer_risk.engine.sample import draw_sample
from transfer_risk.engine.shares import Shares, given_shares
from transfer_risk.engine.sources import Source, SourceData, open_source
from transfer_risk.engine.workspace import Workspace
from transfer_risk.errors import InputError
from transfer_risk.settings import Method, Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """What to fit. The target alone is a plan with no sources."""

    method: Method
    encoders: tuple[Encoder, ...]
    sources: tuple[Source, ...] = ()
    transport: ImageTransport = IDENTITY


@dataclass(frozen=True)
class Overlap:
    """The rows of a source that may be trained on, and the sample's rows that it has not seen."""

    source_rows: np.ndarray
    fresh: np.ndarray


class Task:
    """`labels` numbers the target's examples by `classes`, and `sample` bounds the work."""

    def __init__(
        self,
        settings: Settings,
        target: Data | None,
        sources: Mapping[str, SourceData],
        unlabelled: Data | None = None,
        shares: Shares = None,
        seed: int = 0,
    ) -> None:
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
            raise InputError(f"The seed is {seed}. Give a whole number from 0 to 4294967295.")
        self.settings, self.seed, self.workspace = settings, int(seed), Workspace(settings)
        name = default_name(unlabelled if target is None else target, "the target")
        given = ((target, True), (unlabelled, False))
        parts = [self.workspace.read(name, one, known) for one, known in given if one is not None]
        if not parts:
            raise InputError("There is no target. Give labelled examples, unlabelled ones or both.")
        domain = join(name, parts)
        self._first_unlabelled, self._listed = len(domain) - len(parts[-1]), len(domain)
        opened = [open_source(self.workspace, key, data, domain) for key, data in sources.items()]
        domains = [domain, *(one for one in opened if isinstance(one, Domain))]
        names = {label for one in domains for label in set(one.labels) if label}
        models = [one.model for one in opened if isinstance(one, Source) and one.model]
        report_unused_renames(settings.class_map, names.union(*(m.classes for m in models)))
        self.inputs = [path for one in domains for path in one.inputs]
        self.target, *loaded = self.workspace.load(domains)
        self.skipped = sum(one.skipped for one in (self.target, *loaded))
        data = iter(loaded)
        self.sources = tuple(
            one if isinstance(one, Source) else Source(one.name, (d := next(data)).classes, d)
            for one in opened
        )
        self.classes = self._classes(shares)
        places = np.r_[positions(self.target.classes, self.classes), UNLABELLED]
        self.labels = places[self.target.labels]
        self.counts = np.bincount(self.labels[self.labels >= 0], minlength=len(self.classes))
        self.sample = draw_sample(self.labels, self.target.digests, len(self.classes))
        self.shares = given_shares(shares, self.classes, self.counts) if self.classes else None
        self.share_origin: Literal["given", "counted", "estimated"] = (
            "given"
            if self.shares is not None
            else "estimated"
            if len(self.sample.pool)
            else "counted"
        )
        self._overlaps: dict[tuple[Source, tuple[Encoder, ...]], Overlap] = {}
        self._groups: dict[tuple[Encoder, ...], tuple[Nearness, np.ndarray]] = {}
        for source in self.sources:
            if source.classes and len(self.classes) > 1:
                report_class_differences(source.name, source.classes, name, self.classes)
            if source.data:
                report_shared_images(source.name, source.data.digests, name, self.target.digests)

    def _classes(self, shares: Shares) -> tuple[str, ...]:
        """The labels name the classes. Failing that the shares do, and then the sources."""
        own = self.target.classes
        theirs = [name for source in self.sources for name in source.classes]
        named = [str(name) for name in shares] if isinstance(shares, Mapping) else []
        if own and named:  # a class may have no label yet, if a source knows it
            named = [
                name for name, at in zip(named, positions(named, theirs), strict=True) if at >= 0
            ]
        names = [*own, *named] if own else named or theirs
        classes = list(encode_labels(names + theirs * self.settings.plan.keep_source_classes)[1])
        for name, place in zip(own, positions(own, classes), strict=True):
            classes[place] = name
        return tuple(classes)

    def pool_index(self, row: int) -> int:
        """Number the unlabelled part from 0, and the target's own rows after it."""
        return int(self.target.rows[row] - self._first_unlabelled) % self._listed

    def require_classes(self) -> None:
        require_classes(self.target.name, self.classes)
        if len(self.sample.rows) < 2:
            raise InputError(f"{self.target.name} has only one distinct example. Add more.")

    def plan(self, sources: Sequence[Source], transport: ImageTransport = IDENTITY) -> Plan:
        """Return the plan for these sources. A model brings its own encoders."""
        method, own = self.settings.method, [e for source in sources for e in source.encoders]
        only_models = bool(sources) and not any(source.data for source in sources)
        if only_models and (method == "head" or not self.settings.plan.encoders):
            usual: tuple[Encoder, ...] = ()
        else:
            usual = self.workspace.encoders(self.target.kind)
        encoders = {encoder.key: encoder for encoder in (*usual, *own)}
        return Plan(method, tuple(encoders.values()), tuple(sources), transport)

    def examples(self, encoders: Sequence[Encoder], transport: ImageTransport) -> Examples:
        """Return all of the target's examples, under the task's classes."""
        examples = self.target.examples(encoders, transport)
        return replace(examples, labels=self.labels, classes=self.classes)

    def _nearness(self, encoders: tuple[Encoder, ...]) -> tuple[Nearness, np.ndarray]:
        if encoders not in self._groups:
            rows = self.sample.rows
            nearness = Nearness([self.target.features(encoder)[rows] for encoder in encoders])
            groups = nearness.groups(self.labels[rows])
            copies = np.sum((groups != np.arange(len(rows))) & (self.labels[rows] >= 0))
            if copies and not self._groups:
                log.warning(
                    "%d labelled example(s) of %s are near copies of others, such as augmented "
                    "ones. The forecast counts each group once.",
                    *(copies, self.target.name),
                )
            self._groups[encoders] = nearness, groups
        return self._groups[encoders]

    def groups(self, encoders: tuple[Encoder, ...]) -> np.ndarray:
        """Return, for each row of the sample, the first labelled row that it is a copy of."""
        return self._nearness(encoders)[1]

    def overlap(self, source: Source) -> Overlap:
        """Take copies of the target's labelled examples out of a source, or out of the evidence."""
        encoders = self.plan([source]).encoders
        if (source, encoders) not in self._overlaps:
            find = self._data_overlap if source.data else self._model_overlap
            self._overlaps[source, encoders] = find(source, encoders)
        return self._overlaps[source, encoders]

    def _data_overlap(self, source: Source, encoders: tuple[Encoder, ...]) -> Overlap:
        data, labels = source.data, self.labels[self.sample.rows]
        assert data is not None
        order = np.lexsort((data.digests, data.labels))
        order = order[data.labels[order] != UNLABELLED]
        features = [data.features(encoder) for encoder in encoders]
        nearness, rows = self._nearness(encoders)[0], np.flatnonzero(labels >= 0)
        ours, theirs = nearness.in_source(rows, features, data.labels, order)
        fresh = ~np.isin(self.target.digests[self.sample.rows], data.digests[order])
        fresh[rows] = True
        if len(ours):
            log.warning(
                "%d labelled example(s) of %s have copies or near copies in %s. The forecast "
                "does not count them twice.",
                *(len(set(ours)), self.target.name, source.name),
            )
            kept = order[~np.isin(order, theirs)]
            if len(np.unique(data.labels[kept])) == len(data.classes):
                order = kept
            else:
                fresh[ours] = False
        return Overlap(order, fresh)

    def _model_overlap(self, source: Source, _: tuple[Encoder, ...]) -> Overlap:
        model, fresh = source.model, np.ones(len(self.sample.rows), bool)
        if model is not None and model.trained_on is None and self.counts.any():
            log.warning(
                "%s does not record what it was trained on. If that included these labelled "
                "examples, its forecast is too high.",
                source.name,
            )
        elif model is not None and model.trained_on is not None:
            chosen = self.workspace.load_for(model, self.target.domain.take(self.sample.rows))
            fresh = ~np.isin(short_digests(chosen.digests), model.trained_on)
            if not fresh.all():
                log.warning(
                    "%s was trained on copies of %d example(s) of %s, so the forecast leaves them "
                    "out. Label other examples to narrow it.",
                    *(source.name, np.sum(~fresh), self.target.name),
                )
        return Overlap(np.empty(0, int), fresh)

    def trained_on(self, plan: Plan) -> np.ndarray:
        """Return a short digest of every labelled example that the plan learns from."""
        parts = [short_digests(self.target.digests[self.labels >= 0])]
        for source in plan.sources:
            if source.data:
                parts.append(short_digests(source.data.digests[source.data.labels >= 0]))
            elif source.model and source.model.trained_on is not None:
                parts.append(source.model.trained_on)
        return np.unique(np.concatenate(parts))
