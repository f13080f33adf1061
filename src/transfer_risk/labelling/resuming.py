"""What makes a restart go on where the last session stopped."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import Format, write_text
from transfer_risk.engine.task import Task
from transfer_risk.labelling.entries import Entries, companion_files
from transfer_risk.labelling.recognising import recognise

SESSION = Format("session", 1)


def _has_begun(labels: Path) -> bool:
    return labels.is_file() or companion_files(labels)["audit"].is_file()


@dataclass
class Memory:
    """The `outcome` that the page was told, the class of each key, and each book's journal."""

    outcome: str | None = None
    keys: dict[str, str] = field(default_factory=dict)
    labels: list[dict[str, Any]] = field(default_factory=list)
    audit: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def beside(cls, labels: Path) -> Self:
        """Whoever removes the label file means to start afresh."""
        path = companion_files(labels)["memory"]
        if not (_has_begun(labels) and path.is_file()):
            return cls()
        try:
            content = json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"{path} is damaged. Remove it, which loses no label.") from None
        memory = cls(**SESSION.check(content, path))
        return memory if labels.is_file() else replace(memory, labels=[])

    def save(self, labels: Path) -> None:
        if _has_begun(labels):
            write_text(companion_files(labels)["memory"], json.dumps(SESSION.stamp(vars(self))))


def without_listings(task: Task, path: Path) -> Task:
    """Leave out the label file's rows that stand for rows of the pool, whose labels they give.

    After a restart, each example is then there once, under the number that it had before.
    """
    entries, target = Entries(task, path), task.target
    pool = sorted(set(entries.unlabelled) - entries.own)
    if not (entries.own and pool):
        return task
    listed = entries.read(entries.open())
    places = recognise(listed, entries.examples({}).take(pool)).rows.values()
    lines = {listed.fact("line", place) for place in places}
    listings = [row for row in entries.own if target.fact("line", row) in lines]
    rest = target.take(np.setdiff1d(np.arange(len(target)), listings))
    return replace(task, target=rest if target.names else replace(rest, names=None))
