"""What the labelling page can ask for and do. Examples go by their rows in the target."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from transfer_risk.checks.audit import promise_of
from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import write_text
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import NO_CLASS, SKIPPED, class_key
from transfer_risk.data.outputs import refuse_filled
from transfer_risk.data.spreadsheet import csv_text
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Task
from transfer_risk.forecast.label_noise import SUSPECT
from transfer_risk.labelling.entries import Entries, companion_files
from transfer_risk.labelling.learner import BackgroundLearner
from transfer_risk.labelling.sheets import describe_example, page_facts
from transfer_risk.methods.model import Model, save_model
from transfer_risk.modalities.links import group_numbers
from transfer_risk.reporting.terminal import evaluation_sentences

_AHEAD = 12
_MOST_POOL = 5000  # examples whose confidences give the audit its thresholds
_LONGEST_LABEL = 200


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
    return lock


class Session:
    def __init__(
        self,
        task: Task,
        path: Path,
        planner_of: Callable[[Task], Planner],
        goal: float | None = None,
        precision: float = 0.95,
    ) -> None:
        self.task = task
        self.files = companion_files(path)
        self.learner = BackgroundLearner(task, planner_of, goal, path)
        self._precision = precision
        self._lock = threading.Lock()
        self._file_lock = _locked(path)
        self._entries = Entries(task, path)
        self._audit_entries = Entries(task, self.files["audit"])
        given = task.target.label_texts
        self._labels = {row: label for row, label in enumerate(given) if label is not None}
        self._fixed = {row for row in self._labels if self._entries.of(row).line is None}
        self._changed: set[int] = set()
        self._version = 0
        # The audit has an order of its own, which the choice of labels cannot affect.
        self._audit_order = np.random.default_rng([task.seed, 1]).permutation(task.pool)
        self._audit = self._audit_entries.labels(task.pool.tolist())
        self.learner.audit = self._audit
        if lost := self._audit_entries.book.count() - len(self._audit):
            task.workspace.warn(
                f"The audit does without {counted(lost, 'example')} of {self.files['audit']}, "
                "since they have been labelled for training or have left the pool."
            )
        self._spare = np.random.default_rng(task.seed).permutation(task.pool)
        self._names = self._spellings([*task.source_classes, *task.settings.plan.describe])
        own = task.target.answers
        self._names = self._spellings([*(self._names.values()), *filter(None, own)])
        self.learner.tell(dict.fromkeys(self._audit, SKIPPED))

    def close(self) -> None:
        self.learner.stop()
        self._file_lock.release()

    def _spellings(self, names: Sequence[str]) -> dict[str, str]:
        """Classes keep the order in which they came, since the page's keys follow it."""
        found: dict[str, str] = {}
        for name in self.task.target.outcome.names(tuple(dict.fromkeys(names))):
            found.setdefault(class_key(name), name)
        return found

    def _label_of(self, row: int) -> str | None:
        return self._labels.get(row) or self._audit.get(row)

    def _is_free(self, row: int) -> bool:
        return row not in self._labels and row not in self._audit

    def _example(self, row: int, **more: Any) -> dict[str, Any]:
        image = f"image/{row}" if self.task.target.modality.has_pixels else None
        return describe_example(self.task, row) | {"image": image} | more

    def _free(self, rows: np.ndarray) -> list[int]:
        return list(islice(filter(self._is_free, map(int, rows)), _AHEAD))

    def state(self) -> dict[str, Any]:
        learner = self.learner
        chosen = learner.round.queue
        suggestions = dict(zip(chosen.rows, chosen.suggestions, strict=True))
        with self._lock:
            # Random examples follow the chosen ones, so that nobody waits for the model.
            rows = self._free(np.r_[chosen.rows, self._spare[: len(self._labels) + 999]])
            counts = Counter(self._labels.values())
            return page_facts(self.task) | {
                "classes": list(self._names.values()),
                "queue": [
                    self._example(r, suggested=suggestions.get(r)) for r in dict.fromkeys(rows)
                ],
                "audit": list(map(self._example, self._free(self._audit_order))),
                "audited": len(self._audit),
                "changed": [[row, self._label_of(row)] for row in self._changed],
                "version": self._version,
                "labelled": len(self._labels) - counts[SKIPPED],
                "counts": [[name, counts[name]] for name in self._names.values()],
                "curve": learner.curve,
                "sentences": learner.sentences,
                "busy": learner.busy,
                "encoded": [learner.encoded, len(learner.order)],
            }

    def grid(self, name: str) -> list[dict[str, Any]]:
        grids = {class_key(key): rows for key, rows in self.learner.round.grids.items()}
        return [self._example(row) for row in grids.get(class_key(name), []) if self._is_free(row)]

    def given(self) -> list[dict[str, Any]]:
        """Return every label, the doubted ones first and the audit's last."""
        doubts = self.learner.round.doubts
        with self._lock:
            labels, audited = self._labels | self._audit, set(self._audit)
        examples = []
        for row in sorted(labels, key=lambda row: -doubts.get(row, (0,))[0]):
            doubt, other = doubts.get(row, (0, None))
            more = {"label": labels[row], "fixed": row in self._fixed, "audit": row in audited}
            examples.append(
                self._example(row, suggested=other if doubt > SUSPECT else None, **more)
            )
        return examples

    def _checked(self, row: Any, label: Any, audit: bool) -> str | None:
        if type(row) is not int or not 0 <= row < len(self.task.target):
            raise InputError("There is no such example. Reload the page.")
        if row in self._fixed:
            raise InputError(
                f"This label is not from {self._entries.book.path}. Change it where it is."
            )
        if row in (self._labels if audit else self._audit):
            raise InputError("An example cannot be both audited and learnt from. Reload the page.")
        if label is None or str(label).strip().lower() in NO_CLASS:
            return label and label.strip().lower()
        if not (isinstance(label, str) and label.strip() and label.isprintable()):
            raise InputError("A label must be one line of text.")
        if len(label) > _LONGEST_LABEL:
            raise InputError(f"A label can have at most {_LONGEST_LABEL} letters.")
        # A number must be spelt as the others are, or none of them could be read.
        others = {*self._labels.values(), *self._audit.values()} - set(NO_CLASS)
        try:
            self.task.target.outcome.encode([*others, label], {})
        except InputError:
            like = f" such as {min(others, key=str.isdecimal)}" if others else ""
            raise InputError(f"{label} is no number{like}. Type it again.") from None
        return self._names.get(class_key(label), label.strip())

    def answer(self, changes: Sequence[tuple[Any, Any, Any]], audit: bool = False) -> None:
        """Take (row, label, the label that the page showed). They are on the disk on return."""
        with self._lock:
            labels = {row: self._checked(row, label, audit) for row, label, _ in changes}
            for row, _, seen in changes:
                now = self._label_of(row)
                if class_key(str(seen or "")) != class_key(now or ""):
                    raise InputError(
                        f"Nothing was changed, because this example has since become "
                        f"{now or 'unlabelled'}. Answer again to change that."
                    )
            entries = self._audit_entries if audit else self._entries
            entries.book.write([entries.of(row, label) for row, label in labels.items()])
            known = self._audit if audit else self._labels
            self._changed |= labels.keys()
            self._version += 1
            for row, label in labels.items():
                known.pop(row, None)
                known |= {row: label} if label else {}
            named = [label for label in labels.values() if label and label not in NO_CLASS]
            self._names = self._spellings([*self._names.values(), *named])
            hidden = {row: label and SKIPPED for row, label in labels.items()}
            self.learner.tell(hidden if audit else labels)

    def _model(self) -> Model:
        model = self.learner.settled_model()
        if model is None:
            raise InputError("There is no model yet. Label an example of each class first.")
        return model

    def promise(self) -> str:
        """Return what the audit says of the present model."""
        model = self._model()
        if (marks := self.learner.audit_marks(model)) is None:
            raise InputError("Audit some examples first.")
        if not model.classes:
            return evaluation_sentences(model.outcome.evaluate(marks), ("", ""))[0]
        rows = self._audit_order[:_MOST_POOL]
        rows = rows[np.isin(rows, self.learner.order[: self.learner.encoded])]
        pool = model.head.probabilities(model.features_of(self.task.part(rows).target))
        audited = [row for row, label in self._audit.items() if label != SKIPPED]
        groups = group_numbers(self.task.target.take(audited))
        positive = self.task.settings.plan.positive
        found = promise_of(marks, groups, self._precision, pool, model.classes, positive)
        return f"{1 - marks.losses.mean():.0%} of the audit is right. {found.message}"

    def finish(self) -> str:
        """Save the model, and its predictions for the whole pool."""
        model, target = self._model(), self.task.target
        refuse_filled(self.files["predictions"])
        save_model(model.self_contained(), self.files["model"])
        rows = np.sort(self.task.pool).tolist()
        names = [describe_example(self.task, row)["name"] for row in rows]
        found = model.outcome.predict(model.head, model.features_of(target)[rows], names, None)
        table = replace(found, **target.take(rows).identified()).rows()
        write_text(self.files["predictions"], csv_text(table, list(table[0])))
        return f"Saved {self.files['model']} and {self.files['predictions']}."
