"""What a model's columns were like, in a few figures that each rest on many rows."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Profile:
    """Each feature has its `usual` value, its spread, and bounds that no training row passed.

    The `background` is a few made-up rows, in which each column has its usual mix of values.
    A `moving` feature changed from period to period, as a date does. `moments` has the mean and
    the deviation of each column of a table, and `figures` a row for each of its statistics: the
    mean, the variance, the independent rows behind them, and the variance between periods.
    `units` counts those of the rows.
    """

    usual: np.ndarray
    spreads: np.ndarray
    low: np.ndarray
    high: np.ndarray
    moving: np.ndarray
    background: np.ndarray
    moments: np.ndarray
    figures: np.ndarray
    units: np.ndarray

    def steady(self, features: np.ndarray) -> np.ndarray:
        """Return the features with each one that moves anyway at its usual value."""
        return np.where(self.moving, self.usual, features) if self.moving.any() else features
