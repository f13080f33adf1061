"""Weigh a model's members by their answers on held-out labels."""

from collections.abc import Sequence

import numpy as np

from transfer_risk.outcomes.classes import softmax

LEAST_CHANCE = 1e-30
_PRIOR_VARIANCE = 2.0  # of the logarithm of a weight
LEAST_WEIGHT = 0.02  # for a member to be worth storing and running
_LEAST_NOISE = 0.02  # of a usual member's loss, since a member with none on a few labels was lucky


def as_answers(scores: np.ndarray) -> np.ndarray:
    """Return probabilities for logits, and numbers as they are, which have one column."""
    return scores if scores.shape[-1] == 1 else softmax(scores)


def mixed(scores: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the scores of the weighted sum of the members' answers."""
    total = np.tensordot(weights, [as_answers(one) for one in scores], 1)
    return total if scores[0].shape[-1] == 1 else np.log(total + LEAST_CHANCE)


def stack_weights(
    answers: np.ndarray, truths: np.ndarray, prior: np.ndarray, row_weights: np.ndarray
) -> np.ndarray:
    """Return the mix with the least squared loss, shrunk towards the `prior` weights.

    `answers` is (rows, members, K), and `truths` is (rows, K). For classes these are probabilities
    and one-hot labels, which makes the loss Brier's. For numbers, K is 1.
    """
    from scipy.optimize import minimize  # takes a third of a second to load

    start = np.log(prior)
    errors = answers - truths[:, None]
    products = np.einsum("n,nak,nbk->ab", row_weights, errors, errors)
    losses = products.diagonal() / (row_weights.sum() or 1)
    products /= losses.min() + _LEAST_NOISE * np.median(losses) or 1

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weights, moved = softmax(logs), (logs - start) / _PRIOR_VARIANCE
        slopes = products @ weights
        value = weights @ slopes + moved @ (logs - start)
        return value / 2, weights * (slopes - weights @ slopes) + moved

    weights = softmax(minimize(loss, start, jac=True, method="BFGS").x)
    weights[weights < LEAST_WEIGHT] = 0
    return weights / weights.sum()
