"""Find the columns that name a row, a group or the time. Values decide, and titles break ties."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from transfer_risk.data.headers import hints_at_identifier, names_an_identifier
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.tables.columns import LIFETIME, Date
from transfer_risk.modalities.tables.likeness import Likeness, words_tell_label
from transfer_risk.modalities.tables.spelling import Cells
from transfer_risk.modalities.tables.values import cells_of, values_of

_NEARLY_ALL = 0.9  # of the rows, that have a value of their own in a column of identifiers
_LEAST_ROWS = 20  # before values alone say anything
_LEAST_GROUPS = 10  # with fewer values, a column such as store_id is a category
_LEAST_SHOWN_GROUPS = 5  # unless its title and the other columns both say otherwise
_CODE = re.compile(r"[A-Za-z]+[-_]?\d[\w-]*")  # such as R-0012
_BIRTH = re.compile(r"(?i)birth|born|(\b|_)dob(\b|_)")
_LEAST_DATES = 4  # one for each period of the folds


def _flag(title: str, kind: str) -> str:
    return f"--column {shlex.quote(f'{title}={kind}')}"


@dataclass(frozen=True)
class _Candidate:
    """A column of whole numbers or of words. `parts` has its cells in each set that has any."""

    title: str
    parts: Mapping[Dataset, Cells]
    is_input: bool
    is_number: bool

    @property
    def is_titled(self) -> bool:
        return names_an_identifier(self.title)

    @property
    def is_hinted(self) -> bool:
        return self.is_titled or hints_at_identifier(self.title)

    @property
    def as_input(self) -> str:
        return "number" if self.is_number else "category"

    @cached_property
    def repeating(self) -> Dataset | None:
        """The first set in which its values repeat."""
        for data, cells in self.parts.items():
            if len(cells.values) <= _NEARLY_ALL * cells.counts.sum():
                return data
        return None

    @cached_property
    def largest(self) -> Cells:
        return max(self.parts.values(), key=lambda cells: len(cells.values))

    @property
    def count(self) -> int:
        return len(self.largest.values)

    @property
    def is_counter(self) -> bool:
        """Whether it goes up in equal steps."""
        steps = np.diff(self.largest.numbers(False))
        return self.is_number and bool(len(steps)) and not np.ptp(steps)

    @property
    def has_phrases(self) -> bool:
        return bool(np.mean([" " in str(value) for value in self.largest.values[:200]]) > 0.5)

    def names_rows(self) -> bool:
        if self.repeating is not None:
            return False
        if self.is_titled:
            return True
        if self.is_hinted:  # a measurement such as an index repeats now and then by chance
            return not self.is_number or self.largest.counts.max() == 1
        values = list(map(str, self.largest.values))
        if self.count >= _LEAST_GROUPS and all(map(_CODE.fullmatch, values)):
            return True
        if not self.is_input or self.count < _LEAST_ROWS:
            return False
        return self.is_counter if self.is_number else not any(" " in value for value in values)


def _candidate(title: str, sets: Sequence[Dataset], is_input: bool) -> _Candidate | None:
    """No identifier has decimals or a unit, or is a date or a sentence."""
    first = cells_of(sets[0], title, slice(200))
    if first is not None and first.is_measured():  # this spares reading most long columns
        return None
    found = {data: cells_of(data, title) for data in sets}
    parts = {data: one for data, one in found.items() if one is not None and len(one.values)}
    if not parts or any(cells.is_measured() for cells in parts.values()):
        return None
    is_number = all(cells.are_whole_numbers() for cells in parts.values())
    return _Candidate(title, parts, is_input, is_number)


class Roles:
    """The `kinds` of the columns that name rows or groups, and `warnings` of what was assumed.

    Only the given `titles` are judged. Without `with_groups`, the user has said which is the group.
    """

    def __init__(
        self, domains: Sequence[Dataset], titles: Sequence[str], with_groups: bool
    ) -> None:
        target, *sources = domains
        has_label = np.array([label is not None for label in target.label_texts], bool)
        # A label sheet repeats rows of the pool, so the two are counted apart.
        self._labelled, self._pool = (
            target if side.all() else target.take(np.flatnonzero(side))
            for side in (has_label, ~has_label)
        )
        self._likeness: dict[Dataset, Likeness] = {}
        self.kinds: dict[str, str] = {}
        self.warnings: list[str] = []
        sets = [data for data in (self._labelled, self._pool, *sources) if len(data)]
        found = (_candidate(title, sets, title not in target.beside) for title in titles)
        candidates = [one for one in found if one is not None]
        self._find_identifiers(candidates)
        if with_groups:
            repeated = [one for one in candidates if one.repeating is not None]
            self._find_groups([one for one in repeated if one.count >= _LEAST_SHOWN_GROUPS])

    def _find_identifiers(self, candidates: Sequence[_Candidate]) -> None:
        """The first is the one that predictions carry."""
        for one in sorted(candidates, key=lambda one: (not one.is_titled, not one.is_hinted)):
            if not one.names_rows():
                continue
            if one.is_input and one.has_phrases and not one.is_titled:
                self._judge_names(one)
                continue
            self.kinds[one.title] = "id"
            is_plain = one.is_titled or (one.is_hinted and one.is_counter)
            if one.is_input and one.is_number and not is_plain:
                self.warnings.append(
                    f"The column {one.title!r} seems to number the rows, so it is left out. If it "
                    f"is a measurement, give {_flag(one.title, 'number')}."
                )

    def _judge_names(self, one: _Candidate) -> None:
        """A product's name says what it is, and a person's does not."""
        if any(words_tell_label(data, one.title) for data in one.parts):
            self.kinds[one.title] = "text"
            return
        self.kinds[one.title] = "id"
        self.warnings.append(
            f"The column {one.title!r} seems only to name the rows, so it is left out. If its "
            f"words say what a row is, give {_flag(one.title, 'text')}."
        )

    def _likeness_in(self, data: Dataset) -> Likeness:
        if data not in self._likeness:
            self._likeness[data] = Likeness(data)
        return self._likeness[data]

    def _pool_is_new(self, one: _Candidate) -> bool | None:
        """Whether the pool has far more new values than chance would give, or None with no pool."""
        ours, theirs = one.parts.get(self._labelled), one.parts.get(self._pool)
        if ours is None or theirs is None or theirs.counts.sum() < _LEAST_ROWS:
            return None
        is_new = ~np.isin(theirs.keys(), ours.keys())
        by_chance = np.sum(ours.counts == 1) / ours.counts.sum()  # as Good and Turing found
        return bool(np.average(is_new, weights=theirs.counts) > by_chance + 0.5)

    def _is_recognised(self, one: _Candidate) -> bool:
        assert one.repeating is not None
        count = len(one.parts[one.repeating].values)
        if count < (_LEAST_SHOWN_GROUPS if one.is_titled else _LEAST_GROUPS):
            return False
        # A few kinds of house also have traits that never change, so those count only among many.
        by_few = one.is_hinted or count >= 2 * _LEAST_GROUPS
        return self._likeness_in(one.repeating).recognises(one.title, by_few)

    def _is_shown(self, one: _Candidate) -> bool:
        """Whether the pool or the other columns show that a value names a person."""
        if one.count < (_LEAST_SHOWN_GROUPS if one.is_titled else _LEAST_GROUPS):
            return False
        if one.is_hinted:
            return self._pool_is_new(one) or self._is_recognised(one)
        if one.is_number:  # among a few people, an age is one person's too
            return False
        is_new = self._pool_is_new(one)
        return self._is_recognised(one) if is_new is None else is_new

    def _find_groups(self, repeated: Sequence[_Candidate]) -> None:
        """Two columns that cross would join all rows, so a second group must be shown to be one."""
        repeated = sorted(repeated, key=lambda one: (-one.count, not one.is_titled))
        shown = [one for one in repeated if self._is_shown(one)]
        titled = [one for one in repeated if one.is_titled and one.count >= _LEAST_GROUPS]
        groups = [one for one in shown if one.is_titled or one is shown[0]] or titled[:1]
        for one in groups:
            self.kinds[one.title] = "group"
            if not (one.is_titled and shown):
                self.warnings.append(
                    f"Rows with one {one.title!r} are taken as a group, which is no input. If it "
                    f"is an input, give {_flag(one.title, one.as_input)}."
                )
        if not groups:
            self.warnings += self._doubts(repeated)
        for one in titled:
            if one.title not in self.kinds and one.is_input:
                self.kinds[one.title] = "category"
                self.warnings.append(
                    f"{one.title!r} is taken as a category, and {groups[0].title!r} as the group. "
                    f"To forecast for a new {one.title!r}, name it with --group-column."
                )

    def _doubts(self, repeated: Sequence[_Candidate]) -> Iterator[str]:
        """Name the first input that may be a group, if that would change the forecast."""
        for one in repeated:
            is_open = one.count >= _LEAST_GROUPS and self._pool_is_new(one) is None
            if not (is_open and one.repeating is self._labelled):
                continue
            is_alike = not one.is_number or self._is_recognised(one)
            if is_alike and self._likeness_in(self._labelled).shares_label(one.title):
                yield (
                    f"Rows with one {one.title!r} have much the same label. The forecast assumes "
                    "that new rows have the same values in it. If it names a person or another "
                    f"group, give --group-column {shlex.quote(one.title)}."
                )
                return


def find_time(target: Dataset, dates: Sequence[Date]) -> str | None:
    """Return the column of dates on which new rows will come later, if there is one.

    A pool among the labels' own dates shows that new rows are like these. So does a date of birth.
    """
    has_label = np.array([label is not None for label in target.label_texts], bool)
    found = {}
    for column in dates:
        days = values_of(column, target)
        ours, pool = days[has_label], days[~has_label & np.isfinite(days)]
        if np.isnan(ours).any() or len(np.unique(ours)) < _LEAST_DATES:
            continue
        steps = np.diff(ours)
        is_sorted = len(ours) >= 2 * _LEAST_DATES and (steps.min() >= 0 or steps.max() <= 0)
        has_pool = len(pool) >= _LEAST_ROWS
        if has_pool and np.median(pool) > ours.max():
            found[column.title] = 0
        elif _BIRTH.search(column.title):
            continue
        elif is_sorted:
            found[column.title] = 1
        elif not has_pool and np.ptp(ours) < LIFETIME:
            found[column.title] = 2
    return min(found, key=found.__getitem__, default=None)
