"""What the labelling page can ask for and do. Examples go by their rows in the target."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from transfer_risk.core.errors import InputError, log_warnings
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import NO_CLASS, SKIPPED, class_key
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Task
from transfer_risk.forecast.label_noise import SUSPECT
from transfer_risk.labelling.answers import checked_label, may_be_amounts
from transfer_risk.labelling.book import Book, same_label
from transfer_risk.labelling.draws import drawn_rows, mixed, random_order
from transfer_risk.labelling.entries import companion_files
from transfer_risk.labelling.learner import BackgroundLearner, Knowledge
from transfer_risk.labelling.results import audit_promise, save_results
from transfer_risk.labelling.resuming import Memory
from transfer_risk.labelling.sheets import describe_example, page_facts
from transfer_risk.outcomes.registry import OUTCOMES

_AHEAD = 12


class Change(NamedTuple):
    """An answer, with the label and the place that the page showed when it was given."""

    row: Any
    label: Any
    seen: Any = None
    place: Any = None


class Moved(InputError):
    """The page showed examples at `places` that they no longer have."""

    def __init__(self, message: str, places: Mapping[int, str]) -> None:
        super().__init__(message)
        self.places = places


def _locked(path: Path) -> FileLock:
    """Two servers on one file would each write over the other's labels."""
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another `transfer-risk label` is writing to {path}. Use its page, or stop it first."
        ) from None
    except (OSError, NotImplementedError):  # each write still checks that the file is as it was
        log_warnings([f"The drive of {path} has no locks, so run only one `label` on that file."])
    return lock


class Session:
    """Every figure comes from the two books, which are read again whenever their files change."""

    def __init__(
        self,
        task: Task,
        path: Path,
        memory: Memory,
        planner_of: Callable[[Task], Planner],
        goal: float | None = None,
        precision: float = 0.95,
    ) -> None:
        self.task = task
        self.files = companion_files(path)
        self._memory = memory
        self._precision = precision
        self._lock = threading.RLock()
        self._file_lock = _locked(path)
        self._book = Book(task, path)
        self._audit_book = Book(task, self.files["audit"], is_audit=True)
        self._book.recall(memory.labels)
        self._audit_book.recall(memory.audit)
        own, given = self._book.entries.own, enumerate(task.target.label_texts)
        self._fixed = {row: label for row, label in given if label and row not in own}
        self._old_strangers = self._book.strangers
        self._labels, self._audit = self._read_books()
        self._changed: set[int] = set()
        self._version = 0
        self._names: dict[str, str] = {}
        rows = own.union(task.pool.tolist())
        self._draw_order = [row for row in random_order(task).tolist() if row in rows]
        self._audit_order = [row for row in random_order(task, True).tolist() if row in rows]
        self.learner = BackgroundLearner(task, planner_of, goal, path, len(self._labels))
        self._tell()
        task.workspace.note(task.target.with_labels(self._labels))
        if unused := self._audit_book.strangers + len(self._audit_book.labels) - len(self._audit):
            task.workspace.warn(
                f"The audit does without {counted(unused, 'example')} of {self.files['audit']}, "
                "since they have been labelled for training or have left the pool."
            )

    def close(self) -> None:
        self.learner.stop()
        self._file_lock.release()

    def _read_books(self) -> tuple[dict[int, str], dict[int, str]]:
        labels = self._fixed | self._book.labels
        return labels, {r: text for r, text in self._audit_book.labels.items() if r not in labels}

    def _tell(self) -> None:
        """Bring the classes and the learner up to date with the labels."""
        named = [*self.task.source_classes, *self.task.settings.plan.describe]
        named += dict.fromkeys(chain(self._labels.values(), self._audit.values()))
        present: dict[str, str] = {}
        for name in self.task.target.outcome.names(tuple(named)):
            if name not in NO_CLASS:
                present.setdefault(class_key(name), name)
        self._names = {key: name for key, name in self._names.items() if key in present}
        self._names |= {key: name for key, name in present.items() if key not in self._names}
        gone = filter(self._book.is_gone, self._book.entries.own)
        labels = dict.fromkeys(chain(gone, self._audit), SKIPPED) | self._labels
        draws = drawn_rows(self._draw_order, labels)
        cleared = dict.fromkeys(self._book.entries.own)
        coming = list(islice(self._free(self._draw_order), _AHEAD))
        self.learner.tell(Knowledge(self.task, cleared | labels, self._audit, draws, coming))

    def _settle(self) -> None:
        """Take up whatever has changed in the books."""
        before = self._labels.items() | self._audit.items()
        self._labels, self._audit = self._read_books()
        self._changed |= {row for row, _ in before ^ (self._labels.items() | self._audit.items())}
        self._version += 1
        self._tell()
        self._remember()

    def _remember(self) -> None:
        self._memory.labels, self._memory.audit = self._book.journal(), self._audit_book.journal()
        try:
            self._memory.save(self._book.path)
        except InputError as error:  # the labels themselves are safe
            self.task.workspace.warn(str(error))

    def _refresh(self, trust_stamp: bool = False) -> None:
        for book in (self._book, self._audit_book):
            if book.refresh(trust_stamp):
                self._settle()

    def _label_of(self, row: int) -> str | None:
        return self._labels.get(row) or self._audit.get(row)

    def _free(self, rows: Iterable[int]) -> Iterator[int]:
        lost = self._book.lost | self._audit_book.lost
        taken = self._labels, self._audit, lost
        return (r for r in rows if not (any(r in one for one in taken) or self._book.is_gone(r)))

    def _place_of(self, row: int) -> str:
        is_own = row in self._book.entries.own
        return self.task.target.place_of(row, self._book.line_of(row) if is_own else None)

    def _example(self, row: int, **more: Any) -> dict[str, Any]:
        image = f"image/{row}" if self.task.target.modality.has_pixels else None
        shown = {"image": image, "place": self._place_of(row)}
        return describe_example(self.task, row) | shown | more

    def _queue(self) -> list[dict[str, Any]]:
        """Random examples also follow the chosen ones, so that nobody waits for the model."""
        latest = self.learner.round
        chosen, drawn = self._free(latest.queue), self._free(self._draw_order)
        rows: Iterable[int] = chain(chosen, drawn)
        if latest.seeks_classes:
            rows = mixed(chosen, drawn, len(self._labels))
        some = dict.fromkeys(islice(rows, _AHEAD))
        return [self._example(row, suggested=latest.suggestions.get(row)) for row in some]

    def _notes(self) -> list[str]:
        """Read the files again, and return what the page must say about them."""
        try:
            self._refresh(trust_stamp=True)
        except (InputError, OSError) as error:
            return [f"Nothing can be saved for now. {error}"]
        if (strangers := self._book.strangers - self._old_strangers) <= 0:
            return []
        return [
            f"{self._book.path.name} has {counted(strangers, 'label')} on new or edited rows. "
            "Start `label` again to learn from them."
        ]

    def _lost_note(self) -> str:
        books = [book for book in (self._book, self._audit_book) if book.lost]
        count = sum(len(book.lost) for book in books)
        return bool(count) * (
            f"{' and '.join(book.path.name for book in books)} lost {counted(count, 'answer')} "
            "that you gave here. A spreadsheet may have saved an older copy."
        )

    def state(self) -> dict[str, Any]:
        learner = self.learner
        with self._lock:
            notes, labels = self._notes(), [*self._labels.values(), *self._audit.values()]
            counts = Counter(map(class_key, self._labels.values()))
            return page_facts(self.task) | {
                "classes": list(self._names.values()),
                "keys": self._memory.keys,
                "undecided": not self._memory.outcome and may_be_amounts(self.task, labels),
                "queue": self._queue(),
                "audit": list(map(self._example, islice(self._free(self._audit_order), _AHEAD))),
                "audited": sum(label != SKIPPED for label in self._audit.values()),
                "changed": [[r, self._label_of(r), r in self._audit] for r in self._changed],
                "version": self._version,
                "labelled": len(self._labels) - counts[SKIPPED],
                "counts": [[name, counts[key]] for key, name in self._names.items()],
                "notes": notes,
                "lost": self._lost_note(),
                "curve": learner.curve,
                "sentences": learner.sentences,
                "busy": learner.busy,
                "encoded": [learner.encoded, len(learner.order)],
            }

    def grid(self, name: str) -> list[dict[str, Any]]:
        grids = {class_key(key): rows for key, rows in self.learner.round.grids.items()}
        with self._lock:
            self._refresh(trust_stamp=True)
            return list(map(self._example, self._free(grids.get(class_key(name), []))))

    def given(self) -> list[dict[str, Any]]:
        """Return every label, the doubted ones first and the audit's last."""
        doubts, examples = self.learner.round.doubts, []
        with self._lock:
            self._refresh(trust_stamp=True)
            labels = self._labels | self._audit
            for row in sorted(labels, key=lambda row: -doubts.get(row, (0,))[0]):
                doubt, other = doubts.get(row, (0, None))
                more = {"label": labels[row], "audit": row in self._audit}
                examples.append(
                    self._example(row, suggested=other if doubt > SUSPECT else None, **more)
                )
        return examples

    def _require_open(self, row: Any, audit: bool) -> None:
        if type(row) is not int or not 0 <= row < len(self.task.target):
            raise InputError("There is no such example. Reload the page.")
        if row in self._fixed:
            raise InputError(f"This label is not from {self._book.path}. Change it where it is.")
        if self._book.is_gone(row):
            raise InputError(
                f"Nothing was written, because this row of {self._book.path} has been edited or "
                "removed. Go on with the right arrow, or start `label` again."
            )
        if row in (self._labels if audit else self._audit):
            use = "labelled for training" if audit else "audited"
            raise InputError(f"Nothing was written, because this example has since been {use}.")

    def _require_as_shown(self, changes: Sequence[Change]) -> None:
        alike = (one for one in changes if one.place and one.row in self._book.alike)
        moved = {one.row: at for one in alike if (at := self._place_of(one.row)) != one.place}
        if moved:
            raise Moved(
                "Nothing was written. The file's rows have moved, and without an identifier, "
                "equal rows cannot be told apart. Do it again to take the equal row at "
                f"{next(iter(moved.values()))}.",
                moved,
            )
        for row, label, seen, _ in changes:
            now = self._label_of(row)
            if not (same_label(str(seen or ""), now) or same_label(label, now)):
                raise InputError(
                    f"Nothing was changed, because {self._place_of(row)} has since become "
                    f"{now or 'unlabelled'}."
                )

    def answer(self, changes: Sequence[Change], audit: bool = False) -> None:
        """The answers are on the disk on return."""
        with self._lock:
            self._refresh()
            others = {*self._labels.values(), *self._audit.values()}
            labels: dict[int, str | None] = {}
            for change in changes:
                self._require_open(change.row, audit)
                label = checked_label(self.task, change.label, others)
                labels[change.row] = label and self._names.get(class_key(label), label)
            self._require_as_shown(changes)
            (self._audit_book if audit else self._book).write(labels)
            self._settle()

    def restore(self, is_wanted: bool) -> None:
        """Put back the answers that the files have lost, or else forget them."""
        with self._lock:
            self._refresh()
            for book in (self._book, self._audit_book):
                if is_wanted and book.lost:
                    book.write(book.lost)
                book.forget_lost()
                self._settle()

    def decide(self, outcome: Any) -> None:
        """Take the answers as classes or as numbers from now on."""
        with self._lock:
            if outcome not in list(OUTCOMES) or not self.state()["undecided"]:
                raise InputError("That has been decided already. Reload the page.")
            self._memory.outcome = outcome
            self.task = replace(self.task, target=self.task.target.with_outcome(OUTCOMES[outcome]))
            self._settle()

    def keep_keys(self, keys: Mapping[str, str]) -> None:
        with self._lock:
            self._memory.keys = dict(keys)
            self._remember()

    def promise(self) -> str:
        """Return what the audit says of the present model."""
        with self._lock:
            self._refresh()
        return audit_promise(self.learner, self._audit_order, self._precision)

    def finish(self) -> str:
        """Save the model, and its predictions for the whole pool."""
        with self._lock:
            self._refresh()
        return save_results(self.learner, self.files)
