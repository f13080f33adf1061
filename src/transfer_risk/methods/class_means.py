"""Gaussian class means from the sources, the labels and the unlabelled pool.

Whiten. Each of an encoder's rows, of width d, is centred on the target's mean and whitened by
Σ = 0.7 W + 0.3 T + 2 I / d. W is the sources' scatter within classes, and T is the target's
covariance, each of trace 1. The target's rows then get a mean square length of 1.

Weigh the sources. With m_sk the mean of class k about the centre of source s, the labels give
each source a slope:

    β = argmin over β ≥ 0 of Σ_i |x_i - Σ_s β_s m_s,y(i)|²

A test of a slope near 0.6 against one near 0 gives the chance c_s that the source is of use. β_s is
shrunk towards 0.6 c_s / Σ c, which counts as six labels.

Self-train. Start with no soft labels q on the pool, and with the labels' shares π. Fit the means,
and then repeat these steps four times, with x taken about the target's centre:

    q(x) = softmax(τ (x μ_k - |μ_k|² / 2) + log π_k)
    π_k ∝ 3 + Σ_pool q_k
    μ_k = (Σ_labels x + w Σ_pool q_k x + κ Σ_s β_s m_sk) / (n_k + w Σ_pool q_k + κ)

An unlabelled row weighs w = 1.75 r², where r says how often a row's five neighbours share its
class, from 0 at chance to 1. The sources are worth κ labels, which is 4.5 Σ β_s over the squared
length of their means. τ gives the scores of K classes a spread near √K, and with more labels it
moves to the one that Gaussian classes would have. No row votes for itself. The means are brought
to one length while labels are few, since noise lengthens them.

Weigh the encoders. Each has its own means, and their scores are summed with weights in proportion
to (g + 0.02) / (1.05 - g). The skill g is r in the sources, taken with one neighbour, times r in
the target for the classes that the sources' means predict. With no useful source, g comes from
the pool and the labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from transfer_risk.core.arrays import TINY, one_hot, spaced
from transfer_risk.methods.neighbours import (
    LEAST_SKILL,
    NEIGHBOURS,
    nearest,
    purity,
    skill_on_target,
    weights_of,
)
from transfer_risk.methods.predictors import Linear
from transfer_risk.methods.source_weights import SourceEvidence
from transfer_risk.methods.summaries import class_sums
from transfer_risk.methods.whitening import Whitened
from transfer_risk.outcomes.classes import (
    bounded_softmax,
    log_shares,
    unlabelled_scores,
    usual_sharpness,
)

_SHARE_PRIOR = 3  # examples of each class, behind equal shares
_POOL_CENTRE = 30  # the labels that a large pool is worth in finding the centre
_SHIFT_DOUBT = 3.0  # of a source's centre, in units of its squared distance from the pool's
_LEAST_PART = 1e-3  # of a spread, since neither a shift nor a class's own spread is ever 0
_MANY_LABELS = 20  # per class, at which the means need only half of their evening
_SOURCE_STRENGTH = 4.5  # a source counts as this many labels, over its class spread
_LEAST_STRENGTH = 1e-4  # labels, so that a class with none still has a mean
_LEAST_COVER = 0.05  # of the sources' weight, for them to know a class
_LEAST_SIGNAL = 0.2  # of the means' squared length, since the rest is only an estimate of noise
_POOL_WEIGHT = 1.75  # of an unlabelled example. At 1, a skewed pool's shares come out too even.
_MOST_COLUMNS = 64  # of the scores, that show their spread. All would cost classes² a row.
_NATURAL = 0.3  # the part of the sharpness that even a few labels are trusted with
_ROUNDS = 4  # of self-training, after which little changes


@dataclass(frozen=True)
class MeansFit:
    """`logits` are those of the sample, in which no unlabelled example votes for itself.

    `memberships` are its labels, or else its soft labels, which count as `pool_weight` of a label.
    `trusts` are the chances that each source is of use.
    """

    logits: np.ndarray
    shares: np.ndarray
    source_weights: np.ndarray
    encoder_weights: np.ndarray
    weights: list[np.ndarray]
    bias: np.ndarray
    memberships: np.ndarray
    pool_weight: float
    trusts: np.ndarray


class _Means:
    """One encoder's class means, as the rounds refine them."""

    def __init__(
        self, space: Whitened, labels: np.ndarray, slopes: np.ndarray, trust: float
    ) -> None:
        self.space, rows = space, labels >= 0
        classes, known = space.means.shape[1], space.counts > 0
        self.counts = np.bincount(labels[rows], minlength=classes).astype(np.float32)
        self.sums = class_sums(space.rows[rows], labels[rows], classes) + space.bulk_sums
        self.counts += space.bulk_counts
        slopes = (slopes + np.sqrt(TINY)) * known.any(1)
        cover = slopes @ known / (slopes.sum() + TINY)
        self.prior, self.covered = (
            self._prior(slopes, known, cover),
            np.float32(cover > _LEAST_COVER),
        )
        spread = slopes @ ((space.means**2).sum((1, 2)) / np.maximum(known.sum(1), 1))
        strength = _SOURCE_STRENGTH * slopes.sum() / (spread + TINY)
        # A source cannot know a class better than its own examples of it allow.
        limit = np.where(space.has_centre[:, None], space.counts, known * strength).sum(0)
        self.strength = (_LEAST_STRENGTH + trust * np.minimum(strength * cover, limit)).astype(
            np.float32
        )
        votes = slopes * space.has_centre * known.mean(1) ** 2
        self.source_centre = (votes @ space.centres / (votes.sum() + TINY)).astype(np.float32)
        shift = float(self.source_centre @ self.source_centre)
        is_complete = np.any(known.all(1) & space.has_centre)
        self.centre_trust = trust * is_complete / (_SHIFT_DOUBT * shift + _LEAST_PART)
        self.means, self.lengths = self.prior, (space.rows**2).sum(1)
        self.reliability = np.ones(classes)

    def _prior(self, slopes: np.ndarray, known: np.ndarray, cover: np.ndarray) -> np.ndarray:
        """Join the sources' means. One that lacks classes is centred on another point, so it is
        moved until it agrees with the others on the classes that it has."""
        means, offsets = self.space.means, np.zeros_like(self.space.centres)
        for _ in range(1 if known[known.any(1)].all() else 2 * _ROUNDS):
            prior = np.tensordot(slopes, means, 1) + (known.T * slopes) @ offsets
            prior = prior / np.maximum(cover, TINY)[:, None]
            offsets = known @ prior / np.maximum(known.sum(1), 1)[:, None] / (slopes.sum() + TINY)
        return prior.astype(np.float32)

    def update(self, votes: np.ndarray, expected: np.ndarray, evenness: float) -> None:
        """Refit on the labels and the pool's weighted `votes`, and score the sample.

        `expected` is the pool's class shares so far. Without them, the mean of a skewed pool would
        pass for the centre of the classes.
        """
        rows, pool = self.space.rows, _POOL_CENTRE * len(votes) / (len(votes) + _POOL_CENTRE)
        # A mean's noise is not in the pool, and counting it would draw every row to one class.
        skew = (expected * self.reliability) @ self.means
        seen = self.sums.sum(0) - self.counts @ self.means - pool * skew
        centre = self.centre_trust * self.source_centre + seen
        centre = (centre / (self.centre_trust + self.counts.sum() + pool)).astype(np.float32)
        counts = self.counts + votes.sum(0)
        total = counts + self.strength
        sums = self.sums + votes.T @ rows if votes.any() else self.sums
        sums, prior = sums - counts[:, None] * centre, self.prior
        noise = (self.counts + (votes**2).sum(0)) / total**2
        if 0 < self.covered.sum() < len(counts):
            # The sources tell their classes apart, but only the target places them among the rest.
            sizes = self.covered * counts + _LEAST_STRENGTH
            prior = prior + (self.covered @ sums - sizes @ prior) / sizes.sum()
            shared = (noise * total**2) @ self.covered / sizes.sum() ** 2
            noise += (self.strength / total) ** 2 * shared
        means = (sums + self.strength[:, None] * prior) / total[:, None]
        self.means, centre = means - means.mean(0), centre + (1 - evenness) * means.mean(0)
        lengths = np.linalg.norm(self.means, axis=1) + TINY
        # Noise lengthens a mean that has few examples, which must not cost it its class.
        signal = max(float((lengths**2 - noise).mean()), _LEAST_SIGNAL * float((lengths**2).mean()))
        excess = np.sqrt(1 + noise / (signal + TINY))
        self.reliability = 1 / excess**2
        stretch = (excess / excess.mean() * lengths.mean() / lengths) ** evenness
        self.weight = self.means * stretch[:, None].astype(np.float32)
        energy = (self.weight**2).sum(1) * (excess.mean() / excess) ** 2
        self.bias = -self.weight @ centre - energy / 2
        own = self.lengths - rows @ (2 * centre) + centre @ centre
        self.own_vote = own[:, None] * (stretch / total).astype(np.float32)
        self.scores = rows @ self.weight.T + self.bias - self.own_vote * votes

    def spread(self, labels: np.ndarray) -> float:
        free = unlabelled_scores(self.scores, labels)
        return float((free - free.mean(1, keepdims=True)).std()) + TINY


def _carried_over(space: Whitened) -> float:
    """Return how far the sources' classes are clusters in the target too.

    An encoder may tell a source's classes apart by something that the target lacks.
    """
    scores = space.rows @ space.means[space.has_centre].sum(0).T
    return purity(scores.argmax(1), space.geometry.neighbours)


class MeansLearner:
    """Fits the class means of one sample, which has a space for each encoder.

    `skills` say how well each encoder did in a rehearsal on the sources. `counted` are the labels
    of each class, if they were drawn at random.
    """

    def __init__(
        self,
        spaces: Sequence[Whitened],
        classes: tuple[str, ...],
        skills: np.ndarray,
        counted: np.ndarray | int = 0,
    ) -> None:
        start = np.zeros(len(classes)) + counted + _SHARE_PRIOR
        self._first_shares = start / start.sum()
        self.geometries = geometries = [space.geometry for space in spaces]
        self.classes = classes
        self.spaces = spaces
        self.evidence = SourceEvidence(self.spaces)
        self._skills = skills
        if len(geometries) > 1 and len(geometries[0].rows) > NEIGHBOURS * len(classes):
            self._skills = skills * [_carried_over(space) for space in self.spaces]

    @property
    def known(self) -> np.ndarray:
        """Which classes some source knows."""
        return np.any([space.counts.any(0) for space in self.spaces], 0)

    def _encoder_weights(
        self, labels: np.ndarray, means: Sequence[_Means], spreads: np.ndarray
    ) -> np.ndarray:
        skills = self._skills
        if len(means) > 1 and skills.max() < LEAST_SKILL:
            found = [
                skill_on_target(geometry.cosines, geometry.neighbours, labels, one.scores.argmax(1))
                for one, geometry in zip(means, self.geometries, strict=True)
            ]
            skills = np.array(found)
        weights = weights_of(skills) * (spreads > np.sqrt(TINY)) + TINY
        return weights / weights.sum()

    def _neighbours_under(self, *weights: float) -> np.ndarray:
        parts = zip(weights, self.geometries, strict=True)
        return nearest(np.sum([np.float32(w) * one.cosines for w, one in parts], 0), NEIGHBOURS)

    def _sharpness(self, scores: np.ndarray, hard: np.ndarray, maturity: float) -> float:
        """Blend a fixed sharpness with the one that Gaussian classes of this spread would have.

        The accuracy does not need the second, but the search for wrong labels does.
        """
        labels = np.where(hard.any(1), hard.argmax(1), -1)
        classes, fixed = scores.shape[1], usual_sharpness(scores, labels)
        soft = np.where(hard.any(1, keepdims=True), hard, bounded_softmax(fixed * scores))
        gap = float((soft * scores).sum(1).mean()) * classes / (classes - 1)
        some = spaced(scores.T, _MOST_COLUMNS).T
        between = ((soft.T @ some) ** 2).mean(1) @ (1 / (soft.sum(0) + TINY)) / len(soft)
        within = ((some**2).mean() - between) * classes / (classes - 1)
        natural = max(gap, TINY) / (max(within, _LEAST_PART * some.var()) + TINY)
        part = _NATURAL + (1 - _NATURAL) * maturity
        return float(fixed ** (1 - part) * natural**part)

    def fit(self, labels: np.ndarray, shares: np.ndarray | None = None) -> MeansFit:
        """`labels` has -1 for an unlabelled row. Shares that are not given are estimated."""
        classes, free = len(self.classes), labels < 0
        slopes, chances = self.evidence.weigh(labels)
        # Sources that know only some classes must not draw the others' examples to those.
        trust = float(chances.max(initial=0) * self.known.mean()) ** 2
        means = [_Means(space, labels, slopes, trust) for space in self.spaces]
        counts = means[0].counts
        maturity = float(np.median(counts) / (np.median(counts) + _MANY_LABELS))
        hard = one_hot(labels, classes)
        votes, expected = np.zeros_like(hard), np.zeros(classes, np.float32)
        law = self._first_shares if shares is None else shares
        for step in range(_ROUNDS + 1):
            for one in means:
                one.update(votes, expected, 1 - maturity)
            if step == 0:
                spreads = np.array([one.spread(labels) for one in means])
                encoder_weights = self._encoder_weights(labels, means, spreads)
                gains = (encoder_weights / np.sqrt(spreads)).tolist()
                neighbours = self._neighbours_under(*encoder_weights.tolist())
            scores = np.sum([gain * one.scores for gain, one in zip(gains, means, strict=True)], 0)
            scores -= scores.mean(1, keepdims=True)
            sharpness = self._sharpness(scores, hard, maturity)
            soft = bounded_softmax(sharpness * scores + log_shares(law).astype(np.float32))
            soft[~free] = hard[~free]
            if shares is None:
                law = soft[free].sum(0) + _SHARE_PRIOR + counts * (not free.any())
                law = law / law.sum()
            if step == 0:
                # Self-training helps only where neighbours share a class.
                weight = _POOL_WEIGHT * purity(soft.argmax(1), neighbours) ** 2
            votes, expected = (weight * soft * free[:, None]).astype(np.float32), soft.mean(0)
        parts = [sharpness * gain for gain in gains]
        prior = log_shares(law)
        return MeansFit(
            sharpness * scores + prior,
            law,
            slopes * chances.max(initial=0) / (slopes.sum() + TINY),
            encoder_weights,
            [part * one.weight for part, one in zip(parts, means, strict=True)],
            sum(part * one.bias for part, one in zip(parts, means, strict=True)) + prior,
            soft,
            weight,
            chances,
        )

    def classifier(self, fit: MeansFit) -> Linear:
        weights = [s.raw_weights(w) for s, w in zip(self.spaces, fit.weights, strict=True)]
        centre = np.concatenate([geometry.centre for geometry in self.geometries])
        return Linear(self.classes, centre, np.hstack(weights).astype(np.float64), fit.bias)
