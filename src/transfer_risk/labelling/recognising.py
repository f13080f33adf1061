"""Tell which example each row of a label file is, however a spreadsheet has sorted or spelt it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from transfer_risk.data.cells import is_gap
from transfer_risk.data.classes import category_name, class_key
from transfer_risk.modalities.dataset import Dataset

Keys = tuple[Sequence[Any], Sequence[Any]]  # of the file's rows, and of the examples


@dataclass(frozen=True)
class Matches:
    """Each example's row in the file, and the examples that only their order tells from others."""

    rows: dict[int, int] = field(default_factory=dict)
    alike: set[int] = field(default_factory=set)


def _names(cells: Any, count: int) -> list[str]:
    if cells is None:
        return [""] * count
    return ["" if is_gap(cell) else category_name(cell) for cell in cells]


def _joined(*parts: Keys) -> Keys:
    ours, theirs = (list(zip(*sides, strict=True)) for sides in zip(*parts, strict=True))
    return ours, theirs


class _Recogniser:
    """Keys are tried from the strictest to the loosest, each on the rows that are still left."""

    def __init__(self, listed: Dataset, examples: Dataset) -> None:
        self.matches = Matches()
        self._sides = listed, examples
        self._points = examples.modality.points(listed, examples)

    @cached_property
    def contents(self) -> Keys:
        """A row has the content of the nearest example, if all its cells are near enough."""
        from scipy.spatial import KDTree  # slow to load

        distinct, numbers = np.unique(self._points[1], axis=0, return_inverse=True)
        nearest = KDTree(distinct).query(self._points[0], p=np.inf, distance_upper_bound=1)[1]
        return nearest.tolist(), numbers.ravel().tolist()

    def cells(self, titles: Sequence[str]) -> Keys:
        """Return the cells under those of these titles that the file has."""
        listed, examples = self._sides
        blank = [""] * len(listed), [""] * len(examples)
        columns = [
            (_names(cells, len(listed)), _names(examples.column(title), len(examples)))
            for title in titles
            if (cells := listed.column(title)) is not None
        ]
        return _joined(blank, *columns)

    @property
    def pool_rows(self) -> Keys:
        ours, theirs = (_names(data.about.get("pool_row"), len(data)) for data in self._sides)
        return ours, theirs

    def groups(self, keys: Keys) -> list[tuple[list[int], list[int], int]]:
        """Return the rows and examples that are left under each key, and all its examples."""
        rows, examples = defaultdict(list), defaultdict(list)
        taken = set(self.matches.rows.values())
        for row, key in enumerate(keys[0]):
            if row not in taken:
                rows[key].append(row)
        for example, key in enumerate(keys[1]):
            if key in rows:
                examples[key].append(example)
        return [
            (rows[key], left, len(every))
            for key, every in examples.items()
            if (left := [one for one in every if one not in self.matches.rows])
        ]

    def pair(self, rows: list[int], examples: list[int]) -> None:
        """Among equals, each label stays with an example that has it, so none changes hands."""
        if len(rows) == len(examples) == 1:
            self.matches.rows[examples[0]] = rows[0]
            return
        self.matches.alike.update(examples)
        ours, theirs = (
            {one: class_key(data.label_texts[one] or "") for one in some}
            for data, some in zip(self._sides, (rows, examples), strict=True)
        )

        def join(row: int, example: int) -> None:
            self.matches.rows[example] = row
            del ours[row], theirs[example]

        for row, example in zip(rows, examples, strict=False):
            if ours[row] == theirs[example]:
                join(row, example)
        waiting = defaultdict(list)
        for example in reversed(theirs):
            waiting[theirs[example]].append(example)
        for row, label in list(ours.items()):
            if waiting[label]:
                join(row, waiting[label].pop())
        labelled_first = sorted(ours, key=lambda row: not ours[row])
        blank_first = sorted(theirs, key=lambda example: bool(theirs[example]))
        self.matches.rows.update(zip(blank_first, labelled_first, strict=False))

    def pair_all(self, keys: Keys, allows: Callable[[list[int], list[int], int], bool]) -> None:
        for rows, examples, count in self.groups(keys):
            if allows(rows, examples, count):
                self.pair(rows, examples)

    def mostly_agree(self, rows: list[int], examples: list[int]) -> bool:
        """Whether most columns are the same in every one of these pairs."""
        gaps = np.abs(self._points[0][rows] - self._points[1][examples])
        return bool(np.mean((gaps <= 1).all(0)) > 0.5)


def recognise(
    listed: Dataset, examples: Dataset, were_listed: bool = False, any_equal: bool = False
) -> Matches:
    """Find the examples among a file's rows. The examples have the labels that they last had.

    `were_listed` says that the file has held these examples, in this order. Otherwise a row that
    equals several of them is none of them, unless `any_equal` will do.
    """
    if not (len(listed) and len(examples)):
        return Matches()
    finder = _Recogniser(listed, examples)

    def is_sure(rows: list[int], some: list[int], count: int) -> bool:
        return were_listed or any_equal or count == 1

    def is_whole(rows: list[int], some: list[int], count: int) -> bool:
        return len(rows) == len(some) and is_sure(rows, some, count)

    names = finder.cells(examples.schema.titles("id", "group"))
    named = _joined(finder.contents, names)
    others = finder.cells(examples.schema.titles("ignore", "time") + list(examples.beside))
    finder.pair_all(_joined(named, finder.pool_rows, others), is_whole)
    finder.pair_all(_joined(named, finder.pool_rows), is_whole)
    finder.pair_all(named, is_sure)
    ids = finder.cells(examples.schema.titles("id"))
    edited = [
        (rows[0], some[0])
        for rows, some, _ in finder.groups(ids)
        if len(rows) == len(some) == 1 and any(ids[0][rows[0]])
    ]
    # Many files count from one, so an identifier alone is no proof that a row is an example.
    if edited and (were_listed or finder.mostly_agree(*map(list, zip(*edited, strict=True)))):
        finder.matches.rows.update((example, row) for row, example in edited)

    def is_unnamed(rows: list[int], some: list[int], count: int) -> bool:
        has_names = any(any(names[0][row]) for row in rows)
        return were_listed or (is_sure(rows, some, count) and not has_names)

    finder.pair_all(finder.contents, is_unnamed)
    return finder.matches
