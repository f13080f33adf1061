"""Divergences from a classifier's outputs to a law on the labels."""

from dataclasses import dataclass

import numpy as np

from transfer_risk.paper.ot.exact import Transport, normalise, solve

DENSE_LIMIT = 2_000_000  # images × classes
_CONFUSIONS_KEPT = 8


def label_transport(probabilities: np.ndarray, shares: np.ndarray, p: float = 1) -> Transport:
    """Return W_p^p between n probability vectors, shaped (n, K), and one-hot labels.

    Class k has the weight `shares[k]`. The distance from a vector q to it is half their L1
    distance, which is 1 − q[k], so W1 lies in [0, 1] and reads as an error rate.

    >>> label_transport(np.array([[1.0, 0.0], [1.0, 0.0]]), np.array([0.5, 0.5])).value
    0.5
    """
    cost = 1 - np.asarray(probabilities, dtype=np.float64)
    np.power(cost.clip(0, out=cost), p, out=cost)
    if cost.size > DENSE_LIMIT / 4:
        from transfer_risk.paper.ot.tall import solve_tall  # slow to load

        return solve_tall(cost, shares)
    return solve(cost, column_weights=shares)


def kl_between_laws(model_law: np.ndarray, target_law: np.ndarray) -> float:
    """Return Σ h log h · P_ST where P_ST has mass, plus the entropy of the rest of P_T."""
    from scipy.special import xlogy  # slow to load

    covered = model_law > 0
    target, singular = target_law[covered], target_law[~covered]
    regular = xlogy(target, target) - xlogy(target, model_law[covered])
    return float(regular.sum() - xlogy(singular, singular).sum())


def label_kl(probabilities: np.ndarray, shares: np.ndarray) -> float:
    """Return the KL risk from the mean of the probability vectors to the class shares."""
    return kl_between_laws(probabilities.mean(0), normalise(shares, probabilities.shape[1]))


@dataclass(frozen=True)
class Explanation:
    """Where a plan's cost lies.

    `by_class` is the mean cost of filling each class. A confusion is (predicted class, class
    that the plan needs, share of all images).
    """

    by_class: dict[str, float]
    confusions: list[tuple[str, str, float]]


def explain(probabilities: np.ndarray, plan: np.ndarray, classes: tuple[str, ...]) -> Explanation:
    rows, needed = np.nonzero(plan > 1e-12)
    mass, count = plan[rows, needed], len(classes)
    shares = np.bincount(needed, mass, count)
    costs = np.bincount(needed, mass * (1 - probabilities[rows, needed]), count)
    moved = np.zeros((count, count))
    np.add.at(moved, (probabilities.argmax(1)[rows], needed), mass)
    np.fill_diagonal(moved, 0)
    largest = [
        divmod(int(cell), count) for cell in np.argsort(-moved, None, "stable")[:_CONFUSIONS_KEPT]
    ]
    return Explanation(
        {classes[k]: float(costs[k] / shares[k]) for k in np.flatnonzero(shares)},
        [(classes[j], classes[k], float(moved[j, k])) for j, k in largest if moved[j, k] > 0],
    )
