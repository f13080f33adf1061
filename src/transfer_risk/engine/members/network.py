"""A small network, tuned on the sources and then with the target's labels.

It learns what a general encoder cannot see, such as a crack or the shape of a nucleus.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
import safetensors.numpy

from transfer_risk.core.storage import fingerprint
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.engine.moves import harmless_moves
from transfer_risk.engine.parts import Part
from transfer_risk.engine.sources import Source
from transfer_risk.methods.model import under
from transfer_risk.methods.predictors import Linear
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport

NAME = "tuned network"
TUNING_VERSION = 3  # raise it when a change to the code changes the tuned weights
_SIDE, _BATCH = 96, 32
_USUAL_IMAGES = 3520  # that the first stage draws, unless the effort is thorough
_MOST_PASSES = 12  # over the sources, under that budget
_SECOND_STEPS, _MOST_SECOND_STEPS = 30, 1000
_LEAST_OWN = 12  # of a batch, that are the target's
_OWN_PASSES = 3  # over the target's labels, at least
_SOURCE_RATE, _TARGET_RATE = 2e-3, 1e-3
_SHARPNESS = 1.5  # since label smoothing leaves the scores less sure than they are right


@dataclass(frozen=True)
class _Tuned:
    encoder: Encoder
    head: dict[str, np.ndarray] | None = None


def _transport(lesson: Lesson, part: Part) -> ImageTransport:
    return lesson.plan.transport if part.data is lesson.task.target else IDENTITY


def _draw(parts: Sequence[Part], steps: int, count: int) -> np.ndarray:
    """Return `count` places among the parts' rows for each step. Each comes up by its worth."""
    ends = np.cumsum(np.concatenate([part.worth for part in parts]))
    evenly = np.searchsorted(ends, (np.arange(steps * count) + 0.5) * ends[-1] / (steps * count))
    return np.random.default_rng(0).permutation(evenly).reshape(steps, count)


def _stage(
    lesson: Lesson,
    start: _Tuned,
    parts: Sequence[Part],
    drawn: np.ndarray,
    rate: float,
    moves: tuple[str, ...],
) -> _Tuned:
    """Tune on the `drawn` batches, unless the cache has the result of the very same ones."""
    workspace, classes = lesson.task.workspace, len(lesson.classes)
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))[drawn]
    rows = np.concatenate([part.rows for part in parts])[drawn]
    labels = np.concatenate([part.targets for part in parts])[drawn]
    digests = [_transport(lesson, one).digests(one.data.digests[one.rows]) for one in parts]
    course = np.concatenate(digests)[drawn], labels, classes, rate, moves
    origin = start.encoder.key, *(start.head or {}).values()
    runtime = workspace.extractor.resolve()
    key = fingerprint(TUNING_VERSION, astuple(runtime), *origin, *course)

    def batch(step: int) -> tuple[np.ndarray, np.ndarray]:
        images = [
            _transport(lesson, part)(part.data.pixels)[rows[step, owners[step] == place]]
            for place, part in enumerate(parts)
            if place in owners[step]
        ]
        return np.concatenate(images), labels[step, np.argsort(owners[step], kind="stable")]

    if (stored := workspace.cache.get(f"tuned/{key}")) is None:
        from transfer_risk.methods.one_cycle import Course, tune  # this loads torch

        title = "Tuning on " + ("the labels" if lesson.target in parts else "the sources")
        whole = Course(batch, len(drawn), classes, rate, moves, title)
        checkpoint = workspace.cache.checkpoints / f"{key}.safetensors"
        arrays = tune(start.encoder, start.head, whole, runtime, checkpoint)
        stored = safetensors.numpy.save(arrays)
        workspace.cache.write({f"tuned/{key}": stored})
        checkpoint.unlink(missing_ok=True)
    arrays = safetensors.numpy.load(stored)
    head = dict(sorted(under("head.", arrays).items()))
    return _Tuned(start.encoder.learnt(NAME, under("body.", arrays)), head)


def _untuned(lesson: Lesson) -> Encoder:
    """It is one of the plan's own networks, so nothing more is downloaded."""
    networks = [encoder for encoder in lesson.plan.encoders if encoder.backbone.sha256]
    spatial = [encoder for encoder in networks if encoder.spatial]
    if spatial and not lesson.task.settings.plan.encoders:
        return replace(spatial[0], size=_SIDE)
    return networks[0]


def _sources(lesson: Lesson) -> dict[Source, Part]:
    """Return the sources' rows that every fold allows, in an order that no name affects."""
    materials, plan = lesson.materials, lesson.plan
    every_fold = materials.relations.splitter(plan).strictest_fold()
    parts = {
        source: materials.shared(materials.part(source, plan.encoders, every_fold))
        for source in plan.sources
        if source.data
    }
    order = sorted(parts, key=lambda one: fingerprint(parts[one].data.digests[parts[one].rows]))
    return {source: parts[source] for source in order if len(parts[source])}


def _effort(lesson: Lesson) -> float:
    """Return the budget, as a multiple of the usual one."""
    plan = lesson.task.settings.plan
    return plan.tuning_images / _USUAL_IMAGES if plan.effort == "thorough" else 1.0


def _on_sources(lesson: Lesson, sources: list[Part], moves: tuple[str, ...]) -> _Tuned:
    """No label of the target has a say in this stage, so all folds and later runs share it."""
    images = min(_USUAL_IMAGES, _MOST_PASSES * sum(map(len, sources)))
    drawn = _draw(sources, math.ceil(_effort(lesson) * images / _BATCH), _BATCH)
    return _stage(lesson, _Tuned(_untuned(lesson)), sources, drawn, _SOURCE_RATE, moves)


def _with_labels(
    lesson: Lesson, start: _Tuned, sources: list[Part], moves: tuple[str, ...]
) -> _Tuned:
    """The sources fill each batch, so that a few labels cannot make the network forget them."""
    ours, theirs = len(lesson.target), sum(map(len, sources))
    own = max(_LEAST_OWN, min(ours, round(_BATCH * ours / (ours + theirs))))
    steps = min(max(_SECOND_STEPS, _OWN_PASSES * ours // own), _MOST_SECOND_STEPS)
    steps = math.ceil(steps * _effort(lesson))
    drawn = _draw([lesson.target], steps, own)
    if sources and own < _BATCH:
        drawn = np.c_[drawn, ours + _draw(sources, steps, _BATCH - own)]
    return _stage(lesson, start, [lesson.target, *sources], drawn, _TARGET_RATE, moves)


def suits(lesson: Lesson) -> float:
    return lesson.coverage if lesson.plan.tunes and len(lesson.target) else 0.0


def fit(lesson: Lesson) -> Fitted:
    sources = _sources(lesson)
    parts = list(sources.values())
    moves = harmless_moves(parts or [lesson.target])
    tuned = _on_sources(lesson, parts, moves) if parts else _Tuned(_untuned(lesson))
    trusted = [part for source, part in sources.items() if source in lesson.guide.trusts]
    if len(trusted) < len(parts):  # wrong class names spoil the head, and hardly the features
        tuned = _Tuned(tuned.encoder)
    tuned = _with_labels(lesson, tuned, trusted, moves)
    assert tuned.head is not None
    weight, bias = (_SHARPNESS * tuned.head[name] for name in ("weight", "bias"))
    head = Linear(lesson.classes, np.zeros(weight.shape[1]), weight, bias)
    return Fitted(lesson.at_target_shares(head, lesson.pool.evened(1.0)), encoder=tuned.encoder)
