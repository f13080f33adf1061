"""A task's examples as the rows of one label file, and that file's rows as examples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.data.headers import Titles
from transfer_risk.data.records import Records, object_records, row_records
from transfer_risk.engine.task import Task
from transfer_risk.labelling.editing import EditedFile, Entry
from transfer_risk.labelling.sheets import example_cells, identifying_cells
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.files import FileReader
from transfer_risk.modalities.reading import MODALITIES

_POOL_ROW = "pool_row"
_ENDINGS = {
    "audit": ".audit.csv",
    "memory": ".session.json",
    "model": ".safetensors",
    "predictions": ".predictions.csv",
}


def companion_files(labels: Path) -> dict[str, Path]:
    """Return the files that a session writes beside its label file."""
    return {name: labels.with_suffix(ending) for name, ending in _ENDINGS.items()}


class Entries:
    """`own` are the examples that were read from the file. It can also take the `unlabelled`."""

    def __init__(self, task: Task, path: Path) -> None:
        self._task, self._path = task, path
        target = task.target
        files = target.about.get("file", ())
        here = {file for file in set(files) if file and Path(file).resolve() == path.resolve()}
        self.own = {row for row, file in enumerate(files) if file in here}
        self.unlabelled = [row for row, label in enumerate(target.label_texts) if label is None]
        self._equals = Counter(target.digests[np.r_[task.pool, task.labelled]])
        self.of = cache(self._entry)
        self.sample = self.of(len(target) - 1)

    def _entry(self, row: int) -> Entry:
        task, target = self._task, self._task.target
        extras = identifying_cells(task, row)
        if self._equals[target.digests[row]] > 1 and not target.modality.has_pixels:
            extras[_POOL_ROW] = int(task.pool_indices[row])
        return Entry(example_cells(task, row, self._path.parent), extras)

    def record(self, row: int, label: str | None) -> dict[str, Any]:
        """The last cell marks it as ours, so that its label is read as it stands."""
        entry = self.of(row)
        return {**entry.cells, **entry.extras, "label": label, "suggested_label": ""}

    def examples(self, labels: Mapping[int, str]) -> Dataset:
        """Return the target with these labels alone, and the `pool_row` that each would get."""
        target, own = self._task.target, list(self.own)
        numbers = self._task.pool_indices.astype(object)
        numbers[own] = [target.fact(_POOL_ROW, row) for row in own]
        texts = [labels.get(row) for row in range(len(target))]
        return replace(target, label_texts=texts, about={**target.about, _POOL_ROW: numbers})

    def open(self) -> EditedFile:
        return EditedFile(self._path, self._task.settings.columns, self.sample)

    def _examples_in(self, records: Records) -> Dataset:
        """A table's inputs are the target's, whatever their titles suggest."""
        target, columns = self._task.target, self._task.settings.columns
        if target.modality.has_columns:
            columns = columns.model_copy(update={"inputs": list(target.items.columns)})
        listed = FileReader(MODALITIES, columns).table(self._path, records)
        return target.modality.conform(self._task.workspace.of_target(listed), target)

    def read(self, file: EditedFile) -> Dataset:
        titles = Titles(self._task.settings.columns)
        return self._examples_in(row_records(self._path, file.rows, titles))

    def read_records(self, records: Sequence[Mapping[str, Any]]) -> Dataset:
        lines = list(range(1, len(records) + 1))
        return self._examples_in(object_records(self._path, list(records), lines))
