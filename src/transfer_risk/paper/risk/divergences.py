"""The framework's output risks between samples or laws, and their bounds."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from transfer_risk.core.arrays import as_finite
from transfer_risk.core.errors import InputError
from transfer_risk.paper.ot.samples import wasserstein
from transfer_risk.paper.risk.labels import kl_between_laws

_SUM_TOLERANCE = 1e-3  # half-precision probabilities miss 1 by this much


def wasserstein_risk(model_outputs: ArrayLike, target_outputs: ArrayLike, p: float = 1) -> float:
    """Return W_p(P_ST, P_T)^p between two samples of outputs.

    >>> wasserstein_risk([0.0, 1.0], [2.0, 3.0], p=2)
    4.0
    """
    distance = wasserstein(model_outputs, target_outputs, p).value
    if distance and not -300 < p * math.log10(distance) < 300:
        raise InputError(f"{distance:g} to the power {p} does not fit a float. Rescale or lower p.")
    return float(distance**p)


def triangle_bound(
    model_outputs: ArrayLike, target_outputs: ArrayLike, labels: ArrayLike, p: float = 1
) -> float:
    """Return 2^(p−1)·(W_p(P_ST, Y)^p + W_p(P_T, Y)^p), an upper bound on `wasserstein_risk`."""
    parts = (wasserstein_risk(outputs, labels, p) for outputs in (model_outputs, target_outputs))
    return float(2 ** (p - 1) * sum(parts))


def _law(values: ArrayLike, name: str) -> np.ndarray:
    rows = np.atleast_2d(as_finite(values, name))
    if rows.ndim > 2 or rows.min() < 0 or np.abs(rows.sum(1) - 1).max() > _SUM_TOLERANCE:
        raise InputError(
            f"{name} must be K probabilities that sum to 1, or rows of them, shaped (n, K)."
        )
    return rows.mean(0) / rows.mean(0).sum()


def _laws(model_law: ArrayLike, other: ArrayLike, name: str) -> tuple[np.ndarray, np.ndarray]:
    model, law = _law(model_law, "model_law"), _law(other, name)
    if len(model) != len(law):
        raise InputError(
            f"model_law has {len(model)} classes and {name} has {len(law)}. Give the same classes."
        )
    return model, law


def kl_risk(model_law: ArrayLike, target_law: ArrayLike) -> float:
    """Return ∫ h log h dP_ST + H(P_0), where P_0 is the part of P_T on which P_ST has no mass.

    With no such part, this is KL(P_T ‖ P_ST). With one, it can be 0 or negative. Each law is K
    probabilities, or rows of them, which are averaged.

    >>> round(kl_risk([0.5, 0.5], [1.0, 0.0]), 4)
    0.6931
    """
    return kl_between_laws(*_laws(model_law, target_law, "target_law"))


def cross_entropy_bounds(model_law: ArrayLike, label_law: ArrayLike) -> tuple[float, float]:
    """Return H(Law(Y_T), P_ST) ± Σ log p_ST, between which H(P_T, P_ST) lies for any P_T."""
    model, labels = _laws(model_law, label_law, "label_law")
    if model.min() == 0:
        return -math.inf, math.inf
    centre, width = -float(xlogy(labels, model).sum()), -float(np.log(model).sum())
    return centre - width, centre + width
