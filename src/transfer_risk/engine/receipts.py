"""Tell the user what was read from each set of examples."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from transfer_risk.engine.dataset import Dataset

_RECEIPTS: ContextVar[dict[str, dict[str, Any]]] = ContextVar("receipts")


@contextmanager
def collect_receipts() -> Iterator[dict[str, dict[str, Any]]]:
    """Yield a mapping that receives the facts of each set that is read, by its name."""
    receipts: dict[str, dict[str, Any]] = {}
    token = _RECEIPTS.set(receipts)
    try:
        yield receipts
    finally:
        _RECEIPTS.reset(token)


def note_receipt(name: str, facts: dict[str, Any]) -> None:
    _RECEIPTS.get({}).setdefault(name, {"name": name} | facts)


def note_dataset(data: Dataset) -> None:
    table = next(iter(data.domain.tables), {})
    facts = {
        "kind": data.modality.name.removeprefix("a "),
        "examples": len(data),
        "labelled": int((data.labels >= 0).sum()),
        "classes": len(data.outcome.names(data.classes)),
        "columns": table.get("columns", []),
        "label_column": data.domain.title_of("label"),
        "unused_columns": table.get("unused_columns", []),
        "skipped": data.skipped,
    }
    note_receipt(data.name, facts)
