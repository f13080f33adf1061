"""Random pairs of Gaussian tasks, from nearly alike to unrelated."""

import numpy as np

from transfer_risk.paper.regression.gaussian import GaussianTask, RegressionRisk, regression_risk


def _task(weights: np.ndarray, intercept: float, rng: np.random.Generator) -> GaussianTask:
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
        source = _task(weights + gap * change, gap * rng.normal() / 2, rng)
        risks.append(regression_risk(source, _task(weights, 0.0, rng)))
    return risks
