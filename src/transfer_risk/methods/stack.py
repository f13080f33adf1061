"""Weigh a model's members by their answers on held-out labels."""

import numpy as np

from transfer_risk.outcomes.classes import softmax

LEAST_CHANCE = 1e-30
_PRIOR_VARIANCE = 2.0  # of the logarithm of a weight
_LEAST_WEIGHT = 0.02  # for a member to be worth storing and running


def average(logits: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the logarithm of the weighted mean of the probabilities."""
    parts = (weight * softmax(one) for one, weight in zip(logits, weights, strict=True))
    return np.log(sum(parts) + LEAST_CHANCE)


def stack_weights(
    answers: np.ndarray, truths: np.ndarray, prior: np.ndarray, row_weights: np.ndarray
) -> np.ndarray:
    """Return the mix with the least squared loss, shrunk towards the `prior` weights.

    `answers` is (rows, members, K), and `truths` is (rows, K). For classes these are probabilities
    and one-hot labels, which makes the loss Brier's. For numbers, K is 1.
    """
    from scipy.optimize import minimize  # takes a third of a second to load

    start = np.log(prior + 1e-9)
    errors = answers - truths[:, None]
    products = np.einsum("n,nak,nbk->ab", row_weights, errors, errors)
    noise = products.diagonal().min() / (row_weights.sum() or 1)
    products /= noise + 0.02 * products.diagonal().mean() / (row_weights.sum() or 1) + 1e-30

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weights, moved = softmax(logs), (logs - start) / _PRIOR_VARIANCE
        slopes = products @ weights
        value = weights @ slopes + moved @ (logs - start)
        return value / 2, weights * (slopes - weights @ slopes) + moved

    weights = softmax(minimize(loss, start, jac=True, method="BFGS").x)
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()
