"""Say which examples to label next, as a list, a CSV file and a page."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.api.arguments import Sources, files_among, named, output_paths, with_plan
from transfer_risk.core.errors import InputError, collect_warnings
from transfer_risk.core.settings import ColumnSettings, Settings, SettingsLike
from transfer_risk.core.storage import fingerprint, write_text
from transfer_risk.data.label_files import read_label_file
from transfer_risk.data.spreadsheet import csv_text, escape_cell
from transfer_risk.engine.choosing import Choice, choose
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.shares import Shares
from transfer_risk.engine.task import Task
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import RiskPlanner
from transfer_risk.reporting.answers import Selection

log = logging.getLogger(__name__)


def _absolute(path: Path) -> str:
    return str(path.absolute())


def sheet_rows(
    task: Task, choice: Choice, locate: Callable[[Path], str] = _absolute
) -> list[dict[str, Any]]:
    """Each row holds its example, or the path to it, so that the filled-in file is a target."""
    rows = []
    domain = task.target.domain
    for row, suggestion, chance in zip(
        choice.rows, choice.suggestions, choice.chances, strict=True
    ):
        cells = domain.modality.cells(domain, row)
        example = {key: locate(one) if isinstance(one, Path) else one for key, one in cells.items()}
        rest = {"suggested_label": suggestion, "probability": chance and round(chance, 3)}
        rows.append(example | {"label": ""} | rest | {"row": int(task.pool_indices[row])})
    return rows


def sheet_text(rows: list[dict[str, Any]]) -> str:
    return csv_text(rows, list(rows[0]) if rows else ["path", "label", "suggested_label"])


def sheet_page(task: Task, choice: Choice, rows: list[dict[str, Any]]) -> str:
    from transfer_risk.reporting.page import labelling_page, thumbnail

    target = task.target
    examples = [
        {
            "name": target.domain.name_of(row) if "path" in cells else str(cells["row"]),
            "address": thumbnail(target.content.pixels, row, task.settings.resize.size),
            "text": target.modality.words(target.domain, row),
            "suggested": cells["suggested_label"],
            "cells": [escape_cell(cell) for cell in cells.values()],
        }
        for row, cells in zip(choice.rows, rows, strict=True)
    ]
    key = "transfer-risk-" + fingerprint(target.digests[choice.rows])[:24]
    data = {"key": key, "columns": list(rows[0]), "examples": examples, "classes": task.classes}
    return labelling_page(target.name, data)


def _refuse_filled(path: Path) -> None:
    """Only an empty file, a page, or a label file that surely has no label may be replaced."""
    if not path.is_file() or path.read_bytes()[:15].lower() in (b"", b"<!doctype html>"):
        return
    try:
        file = read_label_file(path, ColumnSettings())
    except InputError as error:
        raise InputError(
            f"{path} cannot be read, so it may hold labels. Give another name. {error}"
        ) from None
    if any(file.labels) or file.label_title is None:
        raise InputError(f"{path} holds labels or data, which would be lost. Give another name.")


def label_next_with_sheet(
    target: Data | None,
    sources: Sources,
    unlabelled: Data | None,
    shares: Shares,
    settings: Settings,
    count: int,
    seed: int,
    output: str | Path | None,
    page: str | Path | None,
) -> tuple[Selection, Callable[[], str]]:
    """Return the selection, and a function that gives its CSV."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"The count is {count!r}. Give a whole number from 1.")
    given = named(sources)
    with collect_warnings() as warnings:
        task = read_task(settings, target, given, unlabelled, shares, seed)
        output, page = output_paths([*task.inputs, *files_among(given.values())], output, page)
        for path in filter(None, (output, page)):
            _refuse_filled(path)
        if not len(task.sample.pool):
            raise InputError(f"{task.target.name} has no unlabelled examples. Give --unlabelled.")
        if count > len(task.sample.pool):
            log.warning("Only %d distinct examples are still unlabelled.", len(task.sample.pool))
        choice = choose(task, int(count), RiskPlanner)
    if output is not None:
        write_text(output, sheet_text(sheet_rows(task, choice)))
    if page is not None:
        write_text(page, sheet_page(task, choice, sheet_rows(task, choice)))
    indices = [int(task.pool_indices[row]) for row in choice.rows]
    names = list(map(str, indices))
    if task.target.modality.has_pixels:
        names = [task.target.domain.name_of(row) for row in choice.rows]
    found = Selection(indices, names, choice.suggestions, choice.chances, task.classes, warnings)
    return found, lambda: sheet_text(sheet_rows(task, choice))


def label_next(
    target: Data | None,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    count: int = 20,
    shares: Shares = None,
    encoders: Sequence[str] | None = None,
    effort: str | None = None,
    output: str | Path | None = None,
    page: str | Path | None = None,
    seed: int = 0,
    settings: SettingsLike = None,
) -> Selection:
    """Return the `count` unlabelled examples whose labels would help the most.

    It works from no labels at all, when `target` can be None. `indices` are rows of `unlabelled`.
    The target's own unlabelled rows are candidates too, and are numbered after those. `output`
    writes a CSV to fill in and pass back as a further target. `page` writes a page for labelling
    from the keyboard, which saves the same CSV.
    """
    chosen = with_plan(settings, effort=effort, encoders=encoders)
    task = (target, sources, unlabelled, shares, chosen)
    return label_next_with_sheet(*task, count, seed, output, page)[0]
