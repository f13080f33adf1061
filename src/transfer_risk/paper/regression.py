"""The risks and the regret of a linear model on jointly Gaussian tasks, given or drawn."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from transfer_risk.core.arrays import as_finite, as_points
from transfer_risk.core.errors import InputError

_COLLINEAR = 1e-12  # eigenvalues of the correlation matrix below this count as 0


def _check_normals(*means_and_deviations: float) -> None:
    if as_finite(means_and_deviations, "A mean or standard deviation")[1::2].min() < 0:
        raise InputError("A standard deviation is negative. Give one of at least 0.")


def gaussian_wasserstein_risk(
    model_mean: float, model_std: float, target_mean: float, target_std: float
) -> float:
    """Return W_2(P_ST, P_T)² between two normal laws on the line.

    Args:
        model_mean: The mean of P_ST.
        model_std: Its standard deviation.
        target_mean: The mean of P_T.
        target_std: Its standard deviation.
    """
    _check_normals(model_mean, model_std, target_mean, target_std)
    return (model_mean - target_mean) ** 2 + (model_std - target_std) ** 2


def gaussian_kl_risk(
    model_mean: float, model_std: float, target_mean: float, target_std: float
) -> float:
    """Return KL(P_T ‖ P_ST), which is infinite if just one of the laws is a point.

    Args:
        model_mean: The mean of P_ST.
        model_std: Its standard deviation.
        target_mean: The mean of P_T.
        target_std: Its standard deviation.
    """
    _check_normals(model_mean, model_std, target_mean, target_std)
    if model_std == 0 or target_std == 0:
        return 0.0 if (model_mean, model_std) == (target_mean, target_std) else math.inf
    shift, ratio = (model_mean - target_mean) / model_std, target_std / model_std
    return max(0.0, (shift * shift + ratio * ratio - 1) / 2 - math.log(ratio))


def talagrand_bound(kl: float, model_std: float) -> float:
    """Return 2σ²·KL, an upper bound on W_2(P_T, P_ST)² when P_ST is normal with variance σ².

    Args:
        kl: KL(P_T ‖ P_ST).
        model_std: The standard deviation σ of P_ST.
    """
    _check_normals(0, model_std)
    if not kl >= 0:
        raise InputError(f"The KL divergence is {kl}. Give one of at least 0.")
    return math.inf if kl == math.inf else 2 * model_std**2 * kl


class GaussianTask:
    """The joint mean (d + 1,) and covariance (d + 1, d + 1) of d inputs, then the label."""

    def __init__(self, mean: ArrayLike, covariance: ArrayLike) -> None:
        self.mean = as_finite(mean, "The mean")
        self.covariance = as_finite(covariance, "The covariance")
        if (
            self.mean.ndim != 1
            or self.mean.size < 2
            or self.covariance.shape != self.mean.shape * 2
        ):
            raise InputError(
                f"The mean has shape {self.mean.shape} and the covariance {self.covariance.shape}. "
                "Give (d + 1,) and (d + 1, d + 1), with the label last."
            )
        # Working with correlations makes the result independent of the columns' units.
        self._scale = np.sqrt(np.abs(self.covariance.diagonal()))
        self._scale[self._scale == 0] = 1
        self._correlation = self.covariance / self._scale / self._scale[:, None]
        symmetric = np.allclose(self._correlation, self._correlation.T, atol=1e-6)
        if not symmetric or np.linalg.eigvalsh(self._correlation)[0] < -1e-6:
            raise InputError("The covariance must be symmetric and positive semi-definite.")

    @classmethod
    def from_data(cls, inputs: ArrayLike, labels: ArrayLike) -> Self:
        """Return the task that has the moments of n rows of inputs and their n labels."""
        x, y = as_points(inputs, "inputs"), as_points(labels, "labels")
        if y.shape != (len(x), 1) or len(x) < 2:
            raise InputError(
                f"There are {len(x)} rows of inputs, and labels of shape {np.shape(labels)}. Give "
                "two or more rows, with one label each."
            )
        rows = np.hstack([x, y])
        shifted = rows - rows[0]  # leaves a constant column at exactly 0
        spread = np.abs(shifted).max(0)
        if ((spread > 1e75) | ((spread > 0) & (spread < 1e-75))).any():
            raise InputError("A column varies by over 1e75 or under 1e-75. Rescale it.")
        return cls(rows[0] + shifted.mean(0), np.cov(shifted.T, bias=True))

    @cached_property
    def _solution(self) -> tuple[np.ndarray, int]:
        inputs, label = self._correlation[:-1, :-1], self._correlation[:-1, -1]
        weights, _, rank, _ = np.linalg.lstsq(inputs, label, rcond=_COLLINEAR)
        return weights * self._scale[-1] / self._scale[:-1], int(rank)

    @property
    def weights(self) -> np.ndarray:
        """The best linear model's; of several, the smallest in standard units."""
        return self._solution[0]

    @property
    def rank(self) -> int:
        """The number of inputs that vary independently."""
        return self._solution[1]


@dataclass(frozen=True)
class RegressionRisk:
    """Both output risks, and the excess mean squared error, which is at least `wasserstein`."""

    wasserstein: float
    kl: float
    regret: float


def regression_risk(source: GaussianTask, target: GaussianTask) -> RegressionRisk:
    """Return what it costs to use the source's best linear model on the target, unchanged.

    Args:
        source: The task that the model was fitted to.
        target: The task that it is used on, with the same inputs in the same order.

    >>> target = GaussianTask([0, 0], [[1, 1], [1, 2]])
    >>> regression_risk(GaussianTask([0, 0], [[1, -1], [-1, 2]]), target)
    RegressionRisk(wasserstein=0.0, kl=0.0, regret=4.0)
    """
    if source.mean.shape != target.mean.shape:
        raise InputError(
            f"The source has {source.mean.size - 1} inputs and the target {target.mean.size - 1}. "
            "Give the same inputs in the same order."
        )

    def deviation(weights: np.ndarray) -> float:
        return math.sqrt(max(0.0, weights @ target.covariance[:-1, :-1] @ weights))

    shift = target.mean - source.mean
    bias = float(source.weights @ shift[:-1] - shift[-1])
    laws = (bias, deviation(source.weights), 0.0, deviation(target.weights))
    risk = gaussian_wasserstein_risk(*laws)
    regret = bias**2 + deviation(target.weights - source.weights) ** 2
    return RegressionRisk(risk, gaussian_kl_risk(*laws), max(regret, risk))  # despite rounding


def _random_task(weights: np.ndarray, intercept: float, rng: np.random.Generator) -> GaussianTask:
    inputs = len(weights)
    mixing = rng.normal(size=(inputs, 2 * inputs)) / np.sqrt(2 * inputs)
    joint, mean = np.vstack([mixing, weights @ mixing]), rng.normal(size=inputs)
    covariance = joint @ joint.T
    covariance[-1, -1] += 0.1  # the label's noise
    return GaussianTask(np.append(mean, weights @ mean + intercept), covariance)


def simulate(tasks: int, inputs: int, seed: int) -> list[RegressionRisk]:
    rng, risks = np.random.default_rng(seed), []
    for gap in np.geomspace(0.03, 3, tasks):
        weights, change = rng.normal(size=(2, inputs)) / np.sqrt(inputs)
        source = _random_task(weights + gap * change, gap * rng.normal() / 2, rng)
        risks.append(regression_risk(source, _random_task(weights, 0.0, rng)))
    return risks
