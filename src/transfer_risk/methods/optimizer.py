"""AdamW for a head's arrays. torch has one, but takes longer to import than a head to train."""

from collections.abc import Iterable, Sequence

import numpy as np

_DECAY_OF_MEAN = 0.9
_DECAY_OF_SQUARE = 0.999
_EPSILON = 1e-8


class AdamW:
    def __init__(
        self, weights: Iterable[np.ndarray], learning_rate: float, weight_decay: float = 0.01
    ) -> None:
        self._weights = list(weights)
        self._learning_rate = learning_rate
        self._shrinkage = 1 - learning_rate * weight_decay
        self._means = [np.zeros_like(weight) for weight in self._weights]
        self._squares = [np.zeros_like(weight) for weight in self._weights]
        self._steps = 0

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        """Update the weights in place. The gradients serve as scratch space, which saves time."""
        self._steps += 1
        spread = (1 - _DECAY_OF_SQUARE**self._steps) ** 0.5
        rate = self._learning_rate * spread / (1 - _DECAY_OF_MEAN**self._steps)
        parts = zip(self._weights, self._means, self._squares, gradients, strict=True)
        for weight, mean, square, scratch in parts:
            # The moments are kept as decayed sums, without their constant factors.
            mean *= _DECAY_OF_MEAN
            mean += scratch
            square *= _DECAY_OF_SQUARE
            square += np.square(scratch, out=scratch)
            np.sqrt(square, out=scratch)
            scratch += _EPSILON * spread / (1 - _DECAY_OF_SQUARE) ** 0.5
            np.divide(mean, scratch, out=scratch)
            scratch *= rate * (1 - _DECAY_OF_MEAN) / (1 - _DECAY_OF_SQUARE) ** 0.5
            weight *= self._shrinkage
            weight -= scratch
