"""The labelled rows of one domain that a fit may learn from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.modalities.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Part:
    """Some `rows` of a domain, by class and then by content.

    `targets` are their classes as the task numbers them, or their numbers. `worth` is each row's
    part of an independent one.
    """

    data: Dataset
    rows: np.ndarray
    targets: np.ndarray
    units: np.ndarray
    worth: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: np.ndarray) -> Self:
        fields = ("rows", "targets", "units", "worth")
        return replace(self, **{name: getattr(self, name)[places] for name in fields})

    def some(self, most: int) -> Self:
        """Return about so many rows, with two or more of each class that has them."""
        if len(self) <= most:
            return self
        starts = np.flatnonzero(np.diff(self.data.labels[self.rows])) + 1
        classes = np.split(np.arange(len(self)), starts)
        chosen = [spaced(one, max(2, most * len(one) // len(self))) for one in classes]
        return self.take(np.concatenate(chosen))
