"""Tell a table's copies from the rows that are equal by chance."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from transfer_risk.data.examples import overlap_beyond_chance
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.columns import Column, Number
from transfer_risk.modalities.tables.values import values_of

_BY_CHANCE = 0.1  # the equals that chance would give a row, below which one that it has is a copy


def _mostly_conflict(keys: np.ndarray, domains: Sequence[Dataset]) -> bool:
    """Columns that follow from each other make rows equal too, but their labels then differ."""
    labels = [label for data in domains for label in data.label_texts]
    rows = pd.DataFrame({"key": keys, "label": labels})[keys >= 0].dropna()
    counts = rows.groupby("key")["label"].agg(["size", "nunique"])
    return bool((counts["nunique"][counts["size"] > 1] > 1).mean() > 0.5)


def copy_keys(domains: Sequence[Dataset], columns: Sequence[Column]) -> np.ndarray:
    """Return a key for each row of all the domains, which its copies share, or else -1."""
    count = sum(map(len, domains))
    keys, equals = np.zeros(count, int), np.full(count, float(count))
    # Numbers part the rows soonest, and once all differ, no other column need be read.
    for column in sorted(columns, key=lambda one: not isinstance(one, Number)):
        values = [values_of(column, data) for data in domains]
        codes = pd.factorize(np.concatenate(values), use_na_sentinel=False)[0]
        equals *= np.bincount(codes)[codes] / count
        keys = pd.factorize(keys * count + codes)[0]
        if keys.max() + 1 == count:
            return np.full(count, -1)
    is_copy = equals < _BY_CHANCE
    if _mostly_conflict(np.where(is_copy, keys, -1), domains):
        is_copy[:] = False
    ends = np.cumsum([len(data) for data in domains])
    for start, end in pairwise(ends):
        if overlap_beyond_chance(keys[: ends[0]], keys[start:end]):  # it was made from the target
            is_copy |= np.isin(keys, np.intersect1d(keys[: ends[0]], keys[start:end]))
    return np.where(is_copy, keys, -1)
