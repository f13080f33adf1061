"""Each source's input and output risk on a task, cached by content."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from transfer_risk.core.arrays import Rows, Subset
from transfer_risk.core.cache import Cache, code_version, memoised
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import InputRiskSettings
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import class_keys
from transfer_risk.data.examples import Examples
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.heads import for_target, source_head
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Task
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport, fit_transport
from transfer_risk.paper.risk.input import InputRisk, input_risk, settings_for
from transfer_risk.paper.sources.output_risk import (
    OutputRisk,
    SourceRisk,
    best_transport,
    head_risk,
)
from transfer_risk.paper.sources.pair import Score, Scored, take_scores

# For features that are not ranked on it, where the solver would take longer than all the rest.
_QUICK_INPUT_RISK = InputRiskSettings(exact_limit=4_000_000, sample_size=1000)


def by_content(data: Dataset) -> np.ndarray:
    """Return the order of rows in which an input risk numbers its matches."""
    return np.argsort(data.digests, kind="stable")


def cached_input_risk(
    source: Dataset,
    target: Dataset,
    settings: InputRiskSettings,
    cache: Cache,
    encoder: Encoder | None = None,
    transport: ImageTransport = IDENTITY,
) -> InputRisk:
    """Return W_p between the pixels, or with an encoder, between its features."""
    keys = [fingerprint(np.sort(side.digests)) for side in (source, target)]
    if transport == IDENTITY and keys[1] < keys[0]:  # symmetric to the last bit
        return cached_input_risk(target, source, settings, cache, encoder).swapped()
    settings = settings_for(settings, len(target), [len(source)])

    def points(side: Dataset) -> Rows:
        return Subset(side.features(encoder) if encoder else side.pixels, by_content(side))

    content = (keys, transport.digests([""]), encoder and encoder.key, settings.model_dump())
    return cache.remember(
        "input_risk/" + fingerprint(code_version("paper/risk", "paper/ot"), *content),
        InputRisk,
        lambda: input_risk(points(source), transport(points(target)), settings),
    )


class SourceRisks:
    """Each source's risks on a task, and the `planner` that takes its input transports from them.

    With `paper`, transports are compared as the paper does, after the descent.
    """

    def __init__(self, task: Task, paper: bool = False, may_tune: bool = True) -> None:
        self.planner = Planner(task, self.transport, may_tune)
        self.task = self.planner.task
        self.paper = paper
        self.notes: list[str] = []

    @cached_property
    def shares(self) -> np.ndarray:
        """The target's class shares: as given, or else from the pool, or else from the labels."""
        task = self.task
        if task.share_origin != "estimated":
            return task.counts / task.counts.sum() if task.shares is None else task.shares
        lesson = Lesson(self.planner.materials, replace(task.plan(task.sources), method="stack"))
        assert lesson.guide.means is not None
        guesses = lesson.guide.means.logits[lesson.shown_labels < 0].argmax(1)
        counts = np.bincount(guesses, minlength=len(task.classes)) + 1
        return counts / counts.sum()

    def transport(self, sources: Sequence[Source]) -> ImageTransport:
        if not sources or self.task.settings.input_transports == ["identity"]:
            return IDENTITY
        return min(map(self.of, sources), key=lambda risk: risk.order).transport

    def encoders(self, source: Source) -> tuple[Encoder, ...]:
        """Return what the source's head works on: the paper's backbone, or the plan's first."""
        task = self.task
        if not source.data or task.settings.plan.method == "head":
            return task.plan([source]).encoders
        if self.paper:
            return (task.target.modality.paper_encoder(task.settings, task.datasets),)
        return task.encoders[:1]

    def _teacher(self, source: Source) -> Source:
        """Return as much of the source as its head learns from. The paper uses all of it."""
        return source.whole if self.paper else source

    def pool(self, source: Source, transport: ImageTransport) -> Examples:
        """Return the target as the source sees it, with each example once."""
        task, order = self.task, by_content(self.task.target)
        rows = order[np.isin(order, np.r_[task.labelled, task.pool])]
        return task.examples(self.encoders(source), transport).take(rows)

    def _transports(self, source: Source) -> list[ImageTransport]:
        names, target = self.task.settings.input_transports, self.task.target
        found = [ImageTransport(name) for name in names if name != "colour_match"]
        if "colour_match" in names and source.data:
            sides = (Subset(side.pixels, by_content(side)) for side in (target, source.data))
            found.append(fit_transport("colour_match", *sides))
        if not found:
            raise InputError(f"colour_match needs the images of {source.name}. Add identity to it.")
        return found

    def _input(self, source: Source, transport: ImageTransport) -> InputRisk | None:
        if source.data is None:
            return None
        task, sizes = self.task, [len(data) for data in self.task.datasets[1:]]
        encoder = None if task.target.modality.has_pixels else self.encoders(source)[0]
        settings, cache = task.settings.input_risk, task.workspace.cache
        if encoder and not self.paper and settings == InputRiskSettings():
            settings = _QUICK_INPUT_RISK
        settings = settings_for(settings, len(task.target), sizes)
        return cached_input_risk(source.data, task.target, settings, cache, encoder, transport)

    def _output(self, source: Source, transport: ImageTransport) -> OutputRisk | None:
        task, pool, encoders = self.task, self.pool(source, transport), self.encoders(source)
        wanted = sorted(class_keys(task.classes))
        remap = task.counts.any() and any(
            sorted(class_keys(s.classes)) != wanted for s in task.sources
        )

        try:
            head = for_target(task, source, source_head(self.planner.materials, source, encoders))
            settings = task.settings.output_risk
            key = fingerprint(
                code_version("methods", "paper/risk", "paper/ot", "paper/sources"),
                *(pool.features, pool.labels, pool.digests, pool.classes, self.shares.round(6)),
                *(*head.arrays().values(), head.classes, settings.model_dump(), bool(remap)),
            )
            compute = partial(head_risk, head, pool, self.shares, settings, bool(remap))
            return task.workspace.cache.remember(f"output_risk/{key}", OutputRisk, compute)
        except InputError as error:
            if self.paper or task.settings.plan.method == "head":
                raise
            self.notes.append(f"The paper's output risk is undefined. {error}")
            return None

    @memoised
    def of(self, source: Source) -> SourceRisk:
        """Return the source's risks under the input transport that suits it best."""
        whole, teacher = source.whole, self._teacher(source)
        options = [
            (transport, self._input(whole, transport), self._output(teacher, transport))
            for transport in self._transports(whole)
        ]
        risk = best_transport(options, self.task.settings.transfer_risk, self.paper)
        if risk.output and risk.output.renamed_accuracy is not None:
            self.task.workspace.warn(
                f"{source.name} labels {risk.output.untuned_accuracy or 0:.0%} of the target's "
                f"examples correctly, and {risk.output.renamed_accuracy:.0%} with its classes "
                "renamed. Its class names may be shuffled: do not use it untuned."
            )
        return risk

    def scores(self, source: Source, scores: Mapping[str, Score]) -> Scored:
        from transfer_risk.paper.sources.candidate import Candidate  # slow to load

        encoders = self.encoders(source)
        teacher = self._teacher(source)
        examples = teacher.data.examples(encoders) if teacher.data else None
        head = source_head(self.planner.materials, teacher, encoders)
        pool = self.pool(source, self.of(source).transport)
        candidate = Candidate(head, examples, self.task.settings.source_model)
        return take_scores(scores, candidate.pair_with(pool))


def planner_of(task: Task) -> Planner:
    return SourceRisks(task).planner


def frozen_planner_of(task: Task) -> Planner:
    """Return a planner for someone who waits for the next examples to label."""
    return SourceRisks(task, may_tune=False).planner
