"""Made-up tables of a given shape, for timing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

_BLOCK = 200_000  # rows that are made at a time
_ROWS_OF_A_PATIENT = 4


@dataclass(frozen=True)
class Shape:
    """The columns: `numbers`, `kinds` of six values, and one of so many `towns`.

    A table that `is_messy` also has gaps, an identifier, a date and a group.
    """

    numbers: int = 20
    kinds: int = 1
    towns: int = 0
    classes: int = 2
    is_messy: bool = False

    def rows(self, count: int, seed: int) -> pd.DataFrame:
        rng, law = np.random.default_rng([1, seed]), np.random.default_rng(0)
        numbers = rng.normal(size=(count, self.numbers)).round(3)
        kinds = rng.integers(6, size=(count, self.kinds))
        scores = numbers[:, :5] @ law.normal(size=(5, self.classes))
        scores += np.outer(numbers[:, 0] * numbers[:, 1], law.normal(size=self.classes))
        scores += (kinds[:, :1] > 2) @ law.normal(size=(min(self.kinds, 1), self.classes))
        frame = pd.DataFrame(numbers).add_prefix("size_")
        frame = frame.mask(rng.random(numbers.shape) < 0.02 * self.is_messy)
        frame = frame.join(pd.DataFrame(np.array(list("uvwxyz"))[kinds]).add_prefix("kind_"))
        if self.towns:
            towns = rng.integers(self.towns, size=count)
            scores += law.normal(size=(self.towns, self.classes))[towns]
            frame["town"] = [f"town {town}" for town in towns]
        if self.is_messy:
            days = np.sort(rng.integers(700, size=count))
            frame["seen"] = (np.datetime64("2024-01-01") + days).astype(str)
            frame["visit_id"] = seed * 10**7 + np.arange(count)
            frame["patient_id"] = frame["visit_id"] // _ROWS_OF_A_PATIENT
        labels = (scores + rng.gumbel(size=scores.shape)).argmax(1)
        return frame.assign(label=[f"class {label}" for label in labels])

    def write(self, path: Path, count: int, seed: int, labels: int | None = None) -> None:
        """Only the first rows keep their `labels`."""
        for start in range(0, count, _BLOCK):
            rows = self.rows(min(_BLOCK, count - start), seed + 100 * start // _BLOCK)
            if labels is not None:
                rows["label"] = rows["label"].where(start + rows.index < labels)
            rows.to_csv(path, index=False, mode="a" if start else "w", header=not start)
