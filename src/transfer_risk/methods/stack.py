"""Weigh a model's members by their answers on held-out labels."""

from collections.abc import Callable, Sequence

import numpy as np

from transfer_risk.outcomes.classes import softmax

LEAST_CHANCE = 1e-30  # which float32 still holds
LEAST_WEIGHT = 0.02  # for a member to be worth storing and running
STRAY = 0.01  # of labels, which no model could have predicted
_PRIOR_VARIANCE = 2.0  # of the logarithm of a weight

# From the members' weights to the held-out labels' negative log likelihood, and its gradient.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def as_answers(scores: np.ndarray) -> np.ndarray:
    """Return probabilities for logits, and numbers as they are, which have one column."""
    return scores if scores.shape[-1] == 1 else softmax(scores)


def mixed(scores: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the scores of the weighted sum of the members' answers."""
    total = np.tensordot(weights, [as_answers(one) for one in scores], 1)
    return total if scores[0].shape[-1] == 1 else np.log(total + LEAST_CHANCE)


def _log_loss(answers: np.ndarray, truths: np.ndarray, worth: np.ndarray) -> Loss:
    own = (1 - STRAY) * np.einsum("nmk,nk->nm", answers, truths) + STRAY / truths.shape[1]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = own @ weights
        return -worth @ np.log(chances), -(worth / chances) @ own

    return loss


def _squared_loss(answers: np.ndarray, truths: np.ndarray, worth: np.ndarray) -> Loss:
    """The noise is the best member's, and a little more, since one with none was lucky."""
    errors = answers[:, :, 0] - truths
    products = errors.T @ (worth[:, None] * errors)
    losses = products.diagonal() / (worth.sum() or 1)
    products /= losses.min() + STRAY * np.median(losses) or 1
    return lambda weights: (weights @ products @ weights / 2, products @ weights)


def stack_weights(
    answers: np.ndarray, truths: np.ndarray, prior: np.ndarray, worth: np.ndarray
) -> np.ndarray:
    """Return the mix under which the labels are likeliest, shrunk towards the `prior` weights.

    `answers` is (rows, members, K), and `truths` is (rows, K). For classes these are probabilities
    and one-hot labels. For numbers, K is 1.
    """
    from scipy.optimize import minimize  # takes a third of a second to load

    start = np.log(prior)
    misfit = (_squared_loss if truths.shape[1] == 1 else _log_loss)(answers, truths, worth)

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weights, moved = softmax(logs), (logs - start) / _PRIOR_VARIANCE
        value, slopes = misfit(weights)
        return value + moved @ (logs - start) / 2, weights * (slopes - weights @ slopes) + moved

    weights = softmax(minimize(loss, start, jac=True, method="BFGS").x)
    weights[weights < LEAST_WEIGHT] = 0
    return weights / weights.sum()
