"""Choose the examples whose labels would teach the most."""

import warnings

import numpy as np


def choose_examples(
    points: np.ndarray, known: np.ndarray, doubt: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Return `count` rows: the medoids of a k-means in which doubtful points weigh more.

    A medoid is typical of its cluster, and no two are alike. The heaviest cluster comes first.
    """
    from sklearn.cluster import KMeans  # takes a second to load
    from sklearn.exceptions import ConvergenceWarning

    if len(known):  # an example beside a labelled one has little to add
        doubt = doubt * (1 - (points @ known.T).max(1).clip(0, 1))
    # Half of the weight is spread evenly. Labels from the borders alone would misplace the means.
    weights = doubt + doubt.mean() + 1e-6
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal points
        clusters = KMeans(count, n_init=3, random_state=seed).fit(points, sample_weight=weights)
    gaps = clusters.transform(points)
    chosen: list[int] = []
    for cluster in np.argsort(-np.bincount(clusters.labels_, weights, count), kind="stable"):
        chosen.append(int(gaps[:, cluster].argmin()))
        gaps[chosen[-1]] = np.inf
    return np.array(chosen)


def doubt_of(probabilities: np.ndarray) -> np.ndarray:
    """Return one less the lead of the best class over the next."""
    second, first = np.sort(probabilities, 1)[:, -2:].T
    return 1 - (first - second)
