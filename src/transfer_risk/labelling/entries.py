"""A task's examples as rows of a label file, and of the audit that lies beside it."""

from collections import Counter
from pathlib import Path

import numpy as np

from transfer_risk.engine.task import Task
from transfer_risk.labelling.book import POOL_ROW, Book, Entry
from transfer_risk.labelling.sheets import example_cells, identifying_cells


def companion_files(labels: Path) -> dict[str, Path]:
    """Return the files that a session writes beside its label file."""
    endings = {"audit": ".audit.csv", "model": ".safetensors", "predictions": ".predictions.csv"}
    return {name: labels.with_suffix(ending) for name, ending in endings.items()}


class Entries:
    """Turns rows of the target into the entries of one label file."""

    def __init__(self, task: Task, path: Path) -> None:
        self._task = task
        self._home = path.parent
        files = set(task.target.about.get("file", ()))
        self._own = {file for file in files if file and Path(file).resolve() == path.resolve()}
        self._equals = Counter(task.target.digests[np.r_[task.pool, task.labelled]])
        self.book = Book(path, task.settings.columns, self.of(len(task.target) - 1))

    def of(self, row: int, label: str | None = None) -> Entry:
        task, target = self._task, self._task.target
        extras = identifying_cells(task, row)
        if self._equals[target.digests[row]] > 1 and not target.modality.has_pixels:
            extras[POOL_ROW] = int(task.pool_indices[row])
        is_own = target.fact("file", row) in self._own
        line = target.fact("line", row) if is_own else None
        return Entry(example_cells(task, row, self._home), extras, line, label)

    def labels(self, rows: list[int]) -> dict[int, str]:
        """Return the labels that the file has for these rows."""
        if not self.book.path.is_file():
            return {}
        entries = list(map(self.of, rows))
        found = self.book.labels(entries)
        if not any(found):  # a file from before the examples carried their identifiers
            found = self.book.labels([Entry(one.cells, {}, one.line) for one in entries])
        return {row: label for row, label in zip(rows, found, strict=True) if label}


def audited_rows(task: Task) -> list[int]:
    """Return the rows of the pool that an audit beside any of the target's files holds."""
    paths = [companion_files(file)["audit"] for file in task.target.files]
    pool = task.pool.tolist()
    return [row for path in paths if path.is_file() for row in Entries(task, path).labels(pool)]
