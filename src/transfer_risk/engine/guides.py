"""The first step of every fit, which weighs the sources and the encoders for all members."""

from dataclasses import dataclass, replace

import numpy as np

from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.allowance import Allowance
from transfer_risk.engine.sources import Source
from transfer_risk.methods.class_means import MeansFit, MeansLearner
from transfer_risk.methods.corrected_sources import Expert, correct, runs_backwards
from transfer_risk.methods.kernel import Scaler
from transfer_risk.methods.summaries import Summary
from transfer_risk.methods.whitening import Whitened
from transfer_risk.outcomes.outcome import Predictor

CLASS_NAMES = "class names"
TRUSTED = 0.2  # the chance of being of use, below which a source's rows are left out
_HARMFUL = 0.02  # the same in a table, where a source may teach what no class mean shows
_LEAST_TRUST = 0.6  # the chance that some source is of use, for a task of two classes
_MOST_CORRECTING = 400  # labels, since the work grows as their cube


@dataclass(frozen=True)
class Guide:
    """What the labels say of the sources, and the `predictor` that found it out.

    `trusts` are the chances that each source which is kept is of use. `sources` and `encoders` are
    weights by name. `taught` marks the classes that a source has, and `known`
    those that therefore need no label. `typicality` is under 1 for
    labels from a border between classes, where either answer is likely.
    """

    predictor: Predictor
    trusts: dict[Source, float]
    sources: dict[str, float]
    encoders: dict[str, float]
    known: np.ndarray
    taught: np.ndarray
    shares: np.ndarray
    typicality: float = 1.0
    means: MeansFit | None = None
    experts: tuple[Expert, ...] = ()


def _views(allowed: Allowance, source: Source) -> list[Summary | None]:
    materials, encoders = allowed.materials, allowed.plan.encoders
    if source.data:
        return [materials.summary(allowed.whole_part(source), encoder) for encoder in encoders]
    return [materials.model_summary(source, encoder) for encoder in encoders]


def _space(allowed: Allowance, encoder: Encoder, sources: list[Summary | None]) -> Whitened:
    materials, task, transport = allowed.materials, allowed.task, allowed.plan.transport
    beyond = np.setdiff1d(allowed.target.rows, task.sample)
    features = task.target.features(encoder, transport)
    bulk = materials.summary_of(task.target, beyond, features, encoder)
    geometry = materials.geometry(encoder, transport)
    space = materials.whitened(geometry, tuple(sources), len(task.classes), bulk)
    return space.take(allowed.shown)


def _learner(
    allowed: Allowance, sources: list[Source], views: list[list[Summary | None]]
) -> MeansLearner:
    materials, encoders = allowed.materials, allowed.plan.encoders
    spaces = [
        _space(allowed, encoder, [view[place] for view in views])
        for place, encoder in enumerate(encoders)
    ]
    parts = [allowed.whole_part(source) for source in sources if source.data and encoders[1:]]
    skills = [[materials.skill(part, encoder) for encoder in encoders] for part in parts]
    usual = np.mean(skills or [[0.0] * len(encoders)], 0)
    return MeansLearner(spaces, allowed.classes, usual, allowed.counts * allowed.labels_are_random)


def _harmful(allowed: Allowance, sources: list[Source], learner: MeansLearner) -> list[Source]:
    """Return the sources that the labels speak against, unless a class depends on them."""
    chances = learner.evidence.weigh(allowed.shown_labels)[1]
    is_poor = chances < TRUSTED
    if allowed.is_table:
        is_poor = (chances < _HARMFUL) & learner.evidence.present
    found = [source for source, poor in zip(sources, is_poor, strict=False) if source.data and poor]
    can_go = allowed.counts.all() or (allowed.counts.any() and len(found) < len(sources))
    return found if can_go else []


def _may_be_swapped(allowed: Allowance, learner: MeansLearner, fit: MeansFit) -> bool:
    """With two classes, swapped names fit the pool as well as right ones, so doubt is fatal.

    Labels from the border cannot replace a source, so they must doubt it more.
    """
    rows = np.flatnonzero(allowed.shown_labels >= 0)
    if len(allowed.classes) != 2 or not (len(fit.trusts) and len(rows) and allowed.counts.all()):
        return False
    # Two labels may lie there by chance, but ten were chosen so.
    typical = (len(rows) * learner.evidence.typicality(rows).min() + 2) / (len(rows) + 2)
    return bool(fit.source_weights.sum() < _LEAST_TRUST * np.sqrt(typical))


def class_guide(allowed: Allowance) -> Guide:
    """Regress the labelled rows on the sources' class means, and then refine those on the pool."""
    materials, plan, labels = allowed.materials, allowed.plan, allowed.shown_labels
    sources = list(plan.sources)
    views = {source.name: _views(allowed, source) for source in sources}
    if any(names := [materials.class_names(encoder) for encoder in plan.encoders]):
        views[CLASS_NAMES] = names
    learner = _learner(allowed, sources, list(views.values()))
    if harmful := _harmful(allowed, sources, learner):
        for source in harmful:
            sources.remove(source)
            del views[source.name]
        learner = _learner(allowed, sources, list(views.values()))
    fit = learner.fit(labels, allowed.given_shares)
    if _may_be_swapped(allowed, learner, fit):
        learner = _learner(allowed, sources, [[None] * len(plan.encoders)] * len(views))
        fit = learner.fit(labels, allowed.given_shares)
    head = learner.classifier(fit)
    if (scales := materials.scales(plan.encoders[0])) is not None:
        head = replace(head, centre=head.centre * scales, weight=head.weight / scales)
    by_encoder = dict(zip(plan.encoders, fit.encoder_weights.tolist(), strict=True))
    weights = dict(zip(views, fit.source_weights.tolist(), strict=True))
    weights |= {one.name: by_encoder[one.encoders[0]] for one in sources if not one.classes}
    # A source that lacks most classes cannot stand in for a hidden label: only the labels place
    # its classes among the others.
    can_stand_in = 2 * learner.known.mean() > 1 and fit.source_weights.sum() > TRUSTED
    return Guide(
        head,
        dict(zip(sources, fit.trusts.tolist(), strict=False)),
        weights,
        {encoder.name: weight for encoder, weight in by_encoder.items()},
        learner.known & can_stand_in,
        learner.known,
        fit.shares,
        learner.evidence.best_typicality(labels),
        fit,
    )


def number_guide(allowed: Allowance) -> Guide:
    """Fit each source's own model, and then give each a slope on the labels."""
    materials, plan = allowed.materials, allowed.plan
    own = allowed.target.some(_MOST_CORRECTING)
    features, experts = allowed.features(own), {}
    for source in plan.sources:
        expert = (
            materials.expert(allowed.whole_part(source), plan.encoders) if source.data else None
        )
        if not (expert and runs_backwards(expert, features, own.targets, own.worth)):
            experts[source] = expert
    taught = {source: expert for source, expert in experts.items() if expert}
    centre = allowed.task.features(plan, allowed.task.sample).mean(0, dtype=np.float64)
    scaler = Scaler(centre, materials.gains(plan, plan.even_weights.values()), False)
    predictor, slopes = correct(
        list(taught.values()), features, own.targets, own.units, own.worth, scaler
    )
    shares = (slopes.clip(0) / max(1, slopes.clip(0).sum())).tolist()
    return Guide(
        predictor,
        dict.fromkeys(experts, 1.0),
        {source.name: share for source, share in zip(taught, shares, strict=True)},
        plan.even_weights,
        np.array([bool(taught)]),
        np.array([bool(taught)]),
        np.ones(1),
        experts=tuple(taught.values()),
    )
