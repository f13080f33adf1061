"""The labels that a file gives a task's examples. The file is the truth, whoever wrote it last."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import atomic
from transfer_risk.data.cells import parse_number
from transfer_risk.data.classes import class_key
from transfer_risk.engine.task import Task
from transfer_risk.labelling.editing import EditedFile
from transfer_risk.labelling.entries import Entries, companion_files
from transfer_risk.labelling.recognising import recognise
from transfer_risk.modalities.dataset import Dataset


def same_label(first: str | None, second: str | None) -> bool:
    """A spreadsheet saves 30.00 as 30."""
    first, second = first or "", second or ""
    if class_key(first) == class_key(second):
        return True
    return (number := parse_number(first)) is not None and number == parse_number(second)


class Book:
    """`labels` are the file's, by the target's rows. `strangers` counts its other labels.

    `given` are the answers that were written here and that nobody has changed on purpose. `alike`
    are the examples that only their lines tell from others, which a sort changes.
    """

    def __init__(self, task: Task, path: Path, is_audit: bool = False) -> None:
        self.path = path
        self.entries = Entries(task, path)
        self.given: dict[int, str | None] = {}
        self.alike: set[int] = set()
        self.strangers = 0
        self._is_audit = is_audit
        self._count = len(task.target)
        own = self.entries.own
        self.labels = {row: label for row in own if (label := task.target.label_texts[row])}
        self._lines = {row: task.target.fact("line", row) for row in own}
        self._held = dict(self._lines)  # the last line of each example that the file has held
        self._earlier: dict[int, list[str | None]] = defaultdict(list)
        self._content: bytes | None = None
        self._stamp: tuple[int, ...] | None = None
        self.refresh()
        if len(np.setdiff1d(task.pool, list(own))):  # a file that cannot take the pool is refused
            for title in self.entries.sample.cells:
                self._file.place_of(title)

    def _stamp_now(self) -> tuple[int, ...]:
        if not self.path.is_file():
            return ()
        facts = self.path.stat()
        return facts.st_mtime_ns, facts.st_size, facts.st_ino

    def _content_now(self) -> bytes:
        return self.path.read_bytes() if self.path.is_file() else b""

    def _require_unchanged(self, content: bytes | None) -> None:
        if self._content_now() != content:
            raise InputError(f"Another program is saving {self.path}. Try again.")

    def refresh(self, trust_stamp: bool = False) -> bool:
        """Take in what has changed outside, and return whether anything has."""
        stamp = self._stamp_now()
        if trust_stamp and stamp == self._stamp:
            return False
        content = self._content_now()
        if is_new := content != self._content:
            file = self.entries.open()
            self._require_unchanged(content)
            self._take_in(file)
        self._content, self._stamp = content, stamp
        return is_new

    def _find_more(
        self, listed: Dataset, found: Mapping[int, int], rows: Iterable[int], any_equal: bool
    ) -> dict[int, int]:
        """Return the place in `listed` of those of the `rows` that are not `found` there yet."""
        left = np.setdiff1d(np.arange(len(listed)), list(found.values())).tolist()
        if not left:
            return {}
        rows = [row for row in rows if row not in found]
        examples = self.entries.examples(self.labels).take(rows)
        more = recognise(listed.take(left), examples, any_equal=any_equal)
        return {rows[example]: left[place] for example, place in more.rows.items()}

    def _find(self, listed: Dataset) -> tuple[dict[int, int], set[int]]:
        """Look first for the examples that the file has held, and then for any other."""
        held = sorted(self._held, key=self._held.__getitem__)
        known = recognise(listed, self.entries.examples(self.labels).take(held), were_listed=True)
        places = {held[example]: place for example, place in known.rows.items()}
        places |= self._find_more(listed, places, self.entries.unlabelled, self._is_audit)
        return places, {held[example] for example in known.alike}

    def _take_in(self, file: EditedFile) -> None:
        labels, lines, strangers = {}, {}, 0
        if file.has_examples:
            listed = self.entries.read(file)
            places, self.alike = self._find(listed)
            lines = {row: listed.fact("line", place) for row, place in places.items()}
            labels = {row: text for row, n in places.items() if (text := listed.label_texts[n])}
            strangers = sum(map(bool, listed.label_texts)) - len(labels)
        self._file, self.labels, self._lines, self.strangers = file, labels, lines, strangers
        self._held |= lines
        self._forget_overruled()

    def _forget_overruled(self) -> None:
        """An older copy brings back what a cell held before. Anything else was typed on purpose."""
        for row, label in list(self.given.items()):
            copies = [label, None, *self._earlier[row]]
            if not any(same_label(self.labels.get(row), one) for one in copies):
                del self.given[row]

    def line_of(self, row: int) -> int | None:
        return self._lines.get(row)

    def is_gone(self, row: int) -> bool:
        """Whether the example was a row of the file itself, and is there no more."""
        return row in self.entries.own and row not in self._lines

    @property
    def lost(self) -> dict[int, str | None]:
        """The answers that an older copy of the file has wiped out."""
        return {
            row: label
            for row, label in self.given.items()
            if not (same_label(label, self.labels.get(row)) or self.is_gone(row))
        }

    def forget_lost(self) -> None:
        for row in self.lost:
            del self.given[row]

    def journal(self) -> list[dict[str, Any]]:
        """Return the answers that were given here, in a form that outlasts the session."""
        return [
            {
                "cells": self.entries.record(row, label),
                "earlier": self._earlier[row],
                "line": self._lines.get(row) if row in self.entries.own else None,
            }
            for row, label in self.given.items()
        ]

    def _at_lines(self, listed: Dataset, lines: Sequence[int | None]) -> dict[int, int]:
        """Return the place of each example that had a line, unless the file was sorted since."""
        rows = {line: row for row, line in self._lines.items()}
        places = {rows[line]: place for place, line in enumerate(lines) if line in rows}
        if not places:
            return {}
        sides = listed.take(list(places.values())), self.entries.examples({}).take(list(places))
        ours, theirs = listed.modality.points(*sides)
        return places if np.abs(ours - theirs).max() <= 1 else {}

    def recall(self, journal: Sequence[Mapping[str, Any]]) -> None:
        """Take up an earlier session's journal, since an older copy may have been saved since."""
        try:
            listed = self.entries.read_records([answer["cells"] for answer in journal])
            answers = [journal[line - 1] for line in listed.about["line"]]
            places = self._at_lines(listed, [answer["line"] for answer in answers])
            places |= self._find_more(listed, places, range(self._count), any_equal=True)
        except InputError:  # it is empty, or of other data
            return
        for row, place in places.items():
            self.given[row] = listed.label_texts[place]
            self._earlier[row] = answers[place]["earlier"]
        self._forget_overruled()

    def write(self, labels: Mapping[int, str | None]) -> None:
        """Return only when all of the labels are on the disk. If that fails, nothing changes."""
        content, self._content, self._stamp = self._content, None, None  # or it is read again
        lines = dict(self._lines)
        for row, label in labels.items():
            if label and row not in lines:
                lines[row] = self._file.add(self.entries.of(row))
            if row in lines:
                self._file.set_label(lines[row], label)
        written = self._file.content()
        with atomic(self.path) as partial, partial.open("wb") as file:
            file.write(written)
            file.flush()
            os.fsync(file.fileno())
            self._require_unchanged(content)
        self._content, self._lines = written, lines
        self._held |= {row: lines[row] for row in labels if row in lines}
        for row, label in labels.items():
            self._earlier[row].append(self.labels.pop(row, None))
            self.labels |= {row: label} if label else {}
        self.given |= labels


def audited_rows(task: Task) -> list[int]:
    """Return the rows of the pool that an audit beside any of the target's files holds."""
    paths = [companion_files(file)["audit"] for file in task.target.files]
    books = (Book(task, path, is_audit=True) for path in paths if path.is_file())
    return [row for book in books for row in book.labels]
