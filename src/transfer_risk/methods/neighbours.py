"""Small measures of a sample's geometry, which several learners share."""

import numpy as np

NEIGHBOURS = 5
_SHARPNESS = 0.95


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))


def nearest(similarity: np.ndarray, count: int) -> np.ndarray:
    """Return each row's most similar other rows."""
    similarity = similarity.copy()
    np.fill_diagonal(similarity, -np.inf)
    count = max(1, min(count, len(similarity) - 1))
    return np.argpartition(similarity, -count, axis=1)[:, -count:]


def usual_sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor that gives centred scores a usual spread. Labelled rows are too sure."""
    free = scores[labels < 0] if np.sum(labels < 0) >= 8 else scores
    return _SHARPNESS * scores.shape[1] ** 0.5 / (float(free.std()) + 1e-12)
