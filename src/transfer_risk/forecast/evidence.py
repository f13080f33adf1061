"""What a target's own images and labels say about each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import softmax

from transfer_risk.data.classes import UNLABELLED
from transfer_risk.data.examples import Examples, assign_folds
from transfer_risk.forecast.calibration import Evidence, Situation
from transfer_risk.forecast.trial import FOLDS, known_classes, unseen_probabilities
from transfer_risk.jobs.cores import map_on_cores
from transfer_risk.jobs.parallel import map_in_threads
from transfer_risk.methods.head import Head
from transfer_risk.risk.labels import label_transport
from transfer_risk.scores.formulas import unit_rows
from transfer_risk.settings import Settings

_MOST_IMAGES = 3000  # labelled, and as many unlabelled
_MOST_NEIGHBOURS = 7
_TRUST_SCALE = 0.1  # a candidate that looks 10 points worse gets 1/e of the say

Entrant = tuple[Head | None, Examples]
ShareOrigin = Literal["given", "counted", "estimated"]


@dataclass(frozen=True)
class Findings:
    """The evidence, and the class shares that went into it."""

    evidence: Evidence
    shares: np.ndarray
    share_origin: ShareOrigin


def _sample_rows(pool: Examples) -> np.ndarray:
    """Return a bounded number of rows of every class, in an order that file names do not affect."""
    order, parts = np.lexsort((pool.digests, pool.labels)), []
    for label in np.unique(pool.labels):
        rows = order[pool.labels[order] == label]
        peers = len(rows) if label == UNLABELLED else pool.class_counts().sum()
        parts.append(rows[: max(FOLDS, _MOST_IMAGES * len(rows) // peers)])
    return np.concatenate(parts)


def _neighbours(pool: Examples) -> np.ndarray:
    """Return each image's weights on its nearest images, by the cosine of centred features."""
    count = min(len(pool) - 1, max(2, min(_MOST_NEIGHBOURS, len(pool) // len(pool.classes) // 2)))
    directions = unit_rows(pool.features - pool.features.mean(0))
    similarity = directions @ directions.T
    np.fill_diagonal(similarity, -np.inf)
    links = np.zeros_like(similarity)
    np.put_along_axis(links, np.argpartition(-similarity, count - 1)[:, :count], 1, 1)
    links += links.T
    return links / links.sum(1, keepdims=True)


def _estimate_shares(whole: Examples, consensus: np.ndarray) -> np.ndarray:
    """Add the consensus on unlabelled images to the counts, evened out as far as it is unsure."""
    counts = whole.class_counts().astype(np.float64)
    if len(consensus):
        doubt = 1 - consensus.max(1).mean()
        guess = (1 - doubt) * consensus.mean(0) + doubt / len(counts)
        counts += guess * np.sum(whole.labels == UNLABELLED)
    return counts / counts.sum()


def _situation(labelled: np.ndarray, held_out: np.ndarray) -> Situation:
    if not labelled.any():
        return "no_labels"
    if held_out.sum() >= labelled.sum() / 2:
        return "several_labels"
    return "labels_only" if labelled.all() else "one_label"


def _untuned_error(head: Head | None, pool: Examples, otherwise: float) -> float:
    """The source's error on the labels, with `otherwise` for classes that it does not know."""
    labelled = pool.labelled()
    known = known_classes(head, pool)[labelled.labels]
    if head is None or not known.any():
        return otherwise
    error = 1 - head.accuracy(labelled.take(known))
    return float(known.mean() * error + (1 - known.mean()) * otherwise)


def gather(
    candidates: Sequence[Entrant],
    reference: Examples,
    settings: Settings,
    shares: np.ndarray | None = None,
) -> Findings:
    """Try each candidate's head on its view of the pool, and the target alone on `reference`.

    All views hold the same images in the same order. docs/estimate.md defines the terms.
    """
    rows = _sample_rows(reference)
    pool, entrants = reference.take(rows), [(head, view.take(rows)) for head, view in candidates]
    labelled, folds = pool.labels != UNLABELLED, assign_folds(pool, FOLDS)
    situation = _situation(labelled, folds >= 0)
    if situation != "several_labels":
        folds[:] = -1
    with_alone = situation in ("one_label", "several_labels")
    entrants += [(None, pool)] * with_alone

    def trial(entrant: Entrant) -> np.ndarray:
        return unseen_probabilities(*entrant, folds, settings)

    probabilities = np.stack(list(map_on_cores(trial, entrants, map_in_threads)))
    predicted, everyone = probabilities.argmax(2), np.arange(len(pool))
    unseen = ~labelled | (folds >= 0) | (situation == "labels_only")
    origin: ShareOrigin = "given"
    if shares is None:
        origin = "counted" if labelled.all() else "estimated"
        shares = _estimate_shares(reference, probabilities.mean(0)[~labelled])

    def disagreement(trust: np.ndarray) -> np.ndarray:
        consensus = np.tensordot(trust, probabilities, 1)
        consensus[labelled] = np.eye(len(pool.classes))[pool.labels[labelled]]
        return 1 - consensus[everyone, predicted][:, unseen].mean(1)

    def label_error(otherwise: np.ndarray) -> np.ndarray:
        if situation == "several_labels":
            return (predicted != pool.labels)[:, folds >= 0].mean(1)
        return np.array([_untuned_error(*e, o) for e, o in zip(entrants, otherwise, strict=True)])

    links = _neighbours(pool)[unseen]
    terms = {
        "label_distance": np.array([label_transport(p, shares).value for p in probabilities]),
        "roughness": np.array([(links * (p[unseen, None] != p)).sum(1).mean() for p in predicted]),
        "unknown_classes": np.array([1 - known_classes(*entrant).mean() for entrant in entrants]),
        "inherited_head": np.array([float(bool(head and head.classes)) for head, _ in entrants]),
    }
    first_guess = label_error(disagreement(np.full(len(entrants), 1 / len(entrants))))
    if situation in ("no_labels", "one_label"):
        parts = [terms["label_distance"], terms["roughness"], first_guess]
        first_guess = np.mean(parts if labelled.any() else parts[:2], 0)
    trust = softmax(-first_guess / _TRUST_SCALE)
    terms["disagreement"] = disagreement(trust)
    terms["label_error"] = label_error(terms["disagreement"])
    checked = int(labelled.sum()) or len(pool)
    values = {name: term.tolist() for name, term in terms.items()}
    return Findings(
        Evidence(situation, values, trust.tolist(), with_alone, checked), shares, origin
    )
