"""The published scores, as functions on arrays. Higher always means a better source.

Labels are whole numbers from 0. Features are (n, d), and probabilities (n, K).
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, xlogy

from transfer_risk.core.arrays import unit_rows
from transfer_risk.paper.ot.exact import solve
from transfer_risk.paper.risk.labels import label_transport

_TINY = 1e-12


def _one_hot(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.unique(labels)).astype(np.float64)


def _conditional(joint: np.ndarray) -> np.ndarray:
    """Return P(column | row)."""
    return joint / np.maximum(joint.sum(1, keepdims=True), _TINY)


def _negative_conditional_entropy(joint: np.ndarray) -> float:
    return float(xlogy(joint, _conditional(joint)).sum() / joint.sum())


def leep(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean log-likelihood of the labels under the expected empirical predictor."""
    targets = _one_hot(labels)
    predicted = probabilities @ _conditional(probabilities.T @ targets)
    return float(np.log((predicted * targets).sum(1)).mean())


def nce(predicted: np.ndarray, labels: np.ndarray) -> float:
    """−H(label | the source's predicted class)."""
    return _negative_conditional_entropy(_one_hot(predicted).T @ _one_hot(labels))


def logme(features: np.ndarray, labels: np.ndarray) -> float:
    """The greatest log evidence of a Bayesian linear model, per image and averaged over classes.

    A class's indicator has the law N(0, σ²(I + r·FFᵀ)). The best σ² has a closed form, which
    leaves a search over r alone.
    """
    targets, count = _one_hot(labels), len(labels)
    basis, singular, _ = np.linalg.svd(features.astype(np.float64), full_matrices=False)
    spectrum, inside = singular**2 / (np.mean(singular**2) or 1.0), (basis.T @ targets) ** 2
    outside = np.maximum((targets**2).sum(0) - inside.sum(0), 0)
    stretch = 1 + np.geomspace(1e-6, 1e8, 1401)[:, None] * spectrum
    variance = ((1 / stretch) @ inside + outside) / count
    evidence = -(np.log(2 * np.pi * variance) + 1 + np.log(stretch).sum(1)[:, None] / count) / 2
    return float(evidence.max(0).mean())


def h_score(features: np.ndarray, labels: np.ndarray) -> float:
    """tr(Σ_α⁻¹ (1 − α) Σ_between), where Σ_α is the covariance with Ledoit-Wolf shrinkage α."""
    from sklearn.covariance import ledoit_wolf

    centred, targets = features.astype(np.float64) - features.mean(0), _one_hot(labels)
    covariance, shrinkage = ledoit_wolf(centred, assume_centered=True)
    between = (targets / np.sqrt(targets.sum(0) * len(labels))).T @ centred
    whitened = np.linalg.lstsq(covariance, between.T, rcond=None)[0]
    return float((1 - shrinkage) * np.trace(between @ whitened))


def otce(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, labels: np.ndarray
) -> float:
    """−H(target label | source label) under the optimal plan between the two sets of features."""
    cost = (source**2).sum(1)[:, None] + (target**2).sum(1) - 2 * source @ target.T
    plan = solve(np.maximum(cost, 0)).plan
    return _negative_conditional_entropy(_one_hot(source_labels).T @ plan @ _one_hot(labels))


def knn(features: np.ndarray, labels: np.ndarray) -> float:
    """The share of images whose nearest other image, by cosine, has the same label."""
    similarity = unit_rows(features) @ unit_rows(features).T
    np.fill_diagonal(similarity, -np.inf)
    return float(np.mean(labels[similarity.argmax(1)] == labels))


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """Return the divisor of the logits under which the labels are most likely."""

    def loss(log_temperature: float) -> float:
        scaled = log_softmax(logits / np.exp(log_temperature), 1)
        return float(-scaled[np.arange(len(labels)), labels].mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))


def cot(probabilities: np.ndarray, source_shares: np.ndarray) -> float:
    """One minus the W1 from calibrated probabilities to the source's class shares."""
    return 1 - label_transport(probabilities, source_shares).value


def atc(probabilities: np.ndarray, validation: np.ndarray, validation_labels: np.ndarray) -> float:
    """The share of confidences above the threshold that reproduces the validation accuracy."""
    errors = int(np.sum(validation.argmax(1) != validation_labels))
    threshold = np.sort(np.append(validation.max(1), np.inf))[errors]
    return float(np.mean(probabilities.max(1) >= threshold))


def nuclear_norm(probabilities: np.ndarray) -> float:
    """The nuclear norm of the softmax matrix over √(n·min(n, K))."""
    largest = np.sqrt(len(probabilities) * min(probabilities.shape))
    return float(np.linalg.norm(probabilities, "nuc") / largest)


def pas(source: np.ndarray, source_labels: np.ndarray, target: np.ndarray) -> float:
    """The mean of (d₂ − d₁)/d₂, over cosine distances to the two nearest source class centres."""
    centres = unit_rows(_one_hot(source_labels).T @ unit_rows(source))
    first, second = np.sort(1 - unit_rows(target) @ centres.T, 1)[:, :2].T
    return float(np.mean((second - first) / np.maximum(second, _TINY)))
