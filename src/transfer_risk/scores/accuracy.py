"""Measured accuracy: its interval, its calibration, and the difference between two models."""

import math

import numpy as np

_Z = 1.6448536269514722  # for 90%


def wilson_interval(hits: int, count: int) -> tuple[float, float]:
    """Return Wilson's 90% interval for a share.

    >>> [round(end, 3) for end in wilson_interval(45, 50)]
    [0.808, 0.95]
    """
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, min(middle - half, hits / count)), min(1.0, max(middle + half, hits / count))


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> float:
    """Return the mean gap between confidence and accuracy, over bins of equal width."""
    places = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, confidence - right)).sum() / len(right))


def paired_difference(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float]:
    """Return the gain in accuracy, half of its 90% interval, and McNemar's exact p."""
    from scipy.stats import binomtest  # takes a second to load

    wins, losses, count = int((first & ~second).sum()), int((second & ~first).sum()), len(first)
    gain = (wins - losses) / count
    half = _Z * math.sqrt(max((wins + losses + 1) / count - gain**2, 0) / count)
    return gain, half, float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
