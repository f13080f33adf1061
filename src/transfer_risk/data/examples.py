"""Features with their labels, and their split into labelled, unlabelled and test images."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import SplitSettings
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import UNLABELLED


def in_content_order(labels: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """Return the labelled rows by class, in an order that file names do not affect."""
    order = np.lexsort((digests, labels))
    return order[labels[order] != UNLABELLED]


@dataclass(frozen=True)
class Examples:
    """Features (n, d), labels (n,) that index `classes`, and a digest of each image."""

    features: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    digests: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self, features=self.features[rows], labels=self.labels[rows], digests=self.digests[rows]
        )

    def labelled_rows(self) -> np.ndarray:
        return in_content_order(self.labels, self.digests)

    def labelled(self, among: np.ndarray | None = None) -> Self:
        """Return the labelled examples, or only those that the mask `among` allows."""
        rows = self.labelled_rows()
        return self.take(rows if among is None else rows[among[rows]])

    def class_counts(self) -> np.ndarray:
        return np.bincount(self.labels[self.labels != UNLABELLED], minlength=len(self.classes))


def one_way(numbers: np.ndarray) -> np.ndarray:
    """A table's digest is a weighted sum of its cells, which must not be read back."""
    hashes = (hashlib.blake2b(n.to_bytes(8), digest_size=8).digest() for n in numbers.tolist())
    return np.frombuffer(b"".join(hashes), "<u8")


def short_digests(digests: np.ndarray) -> np.ndarray:
    """Return a hash of 64 bits for each digest, as a model stores them."""
    if digests.dtype.kind == "f":
        return one_way(np.ascontiguousarray(digests).view(np.uint64))
    return one_way(np.array([int(digest[:16], 16) for digest in digests], np.uint64))


def overlap_beyond_chance(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets share more digests than a random split of their examples would."""
    from scipy.special import bdtrc  # takes a third of a second to load

    counts = np.unique(np.r_[first, second], return_counts=True)[1]
    counts, shared = counts[counts > 1], len(np.intersect1d(first, second))
    if not shared:
        return False
    part = len(first) / (len(first) + len(second))
    on_both_sides = 1 - part**counts - (1 - part) ** counts
    # Values that are common are on both sides anyway, and would only blur the test.
    certain = on_both_sides > 0.99
    tried = np.sum(~certain)
    return bool(
        tried and bdtrc(shared - certain.sum() - 1, tried, on_both_sides[~certain].mean()) < 0.01
    )


def assign_folds(pool: Examples, folds: int) -> np.ndarray:
    """Return the fold that holds out each labelled image, and -1 for the other images.

    Identical images share a fold. A class with one distinct image is never held out, since
    every fold needs every class to train on.
    """
    assigned = np.full(len(pool), -1)
    fold_of: dict[str, int] = {}
    for label in range(len(pool.classes)):
        rows = np.flatnonzero(pool.labels == label)
        digests = sorted(set(pool.digests[rows]))
        for digest in digests:
            fold_of.setdefault(digest, len(fold_of) % folds if len(digests) > 1 else -1)
        assigned[rows] = [fold_of[digest] for digest in pool.digests[rows]]
    return assigned


def require_classes(name: str, classes: tuple[str, ...]) -> None:
    if len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else "no labels"
        raise InputError(
            f"{name} has {found}. Label at least two classes, with one folder for each or in "
            "a label file."
        )


def shared_examples(
    source: str, theirs: np.ndarray, target: str, ours: np.ndarray
) -> Iterator[str]:
    """Warn of the digests that a source has in common with the target."""
    if shared := len(np.intersect1d(theirs, ours)):
        yield (
            f"{target} shares {counted(shared, 'identical example')} with {source}, which flatters "
            "that source. Remove them from one side."
        )


@dataclass(frozen=True)
class Split:
    """Row numbers of three disjoint parts. The first two make up the pool."""

    labelled: np.ndarray
    unlabelled: np.ndarray
    test: np.ndarray

    @property
    def pool_rows(self) -> np.ndarray:
        return np.concatenate([self.labelled, self.unlabelled])

    def pool(self, examples: Examples) -> Examples:
        """Return the pool as a user has it: without the labels of the unlabelled part."""
        pool = examples.take(self.pool_rows)
        pool.labels[len(self.labelled) :] = UNLABELLED
        return pool


def _take_groups(groups: list[list[int]], images: int, spare: int) -> list[int]:
    """Remove whole groups from the front until they hold `images`, leaving at least `spare`."""
    rows: list[int] = []
    while len(rows) < images and len(groups) > spare:
        rows += groups.pop(0)
    return rows


def split_keys(digests: np.ndarray, is_distinctive: bool, groups: np.ndarray | None) -> np.ndarray:
    """Return a number that examples share if a split must keep them on one side.

    A study's plan and its replay both split by these, so their test sets are the same.
    """
    if is_distinctive:
        keys = np.unique(digests, return_inverse=True)[1]
    else:  # equal rows are different examples, and may fall on both sides
        keys = np.argsort(np.argsort(digests, kind="stable"))
    return keys if groups is None else keys[groups]


def split_examples(examples: Examples, settings: SplitSettings, seed: int) -> Split:
    """Split each class, keeping identical images together.

    The test set does not depend on the number of labels, and larger labelled sets contain the
    smaller ones. A class with one distinct image has no test image.
    """
    copies: dict[str, list[int]] = {}
    for row in examples.labelled_rows():
        copies.setdefault(examples.digests[row], []).append(row)
    by_class: dict[int, list[list[int]]] = {}
    for rows in copies.values():
        by_class.setdefault(int(examples.labels[rows[0]]), []).append(rows)
    labelled, unlabelled, test = [], [], []
    for label, groups in sorted(by_class.items()):
        groups = [groups[i] for i in np.random.default_rng([seed, label]).permutation(len(groups))]
        wanted = max(1, int(sum(map(len, groups)) * settings.test_fraction))
        test += _take_groups(groups, wanted, spare=1)
        wanted = settings.labels_per_class
        if settings.labelled_fraction is not None:
            wanted = max(1, round(sum(map(len, groups)) * settings.labelled_fraction))
        groups.sort(key=len)  # so that k labels are k different images wherever possible
        labelled += _take_groups(groups, wanted, spare=0)
        unlabelled += [row for rows in groups for row in rows]
    return Split(*(np.array(rows, dtype=np.int64) for rows in (labelled, unlabelled, test)))
