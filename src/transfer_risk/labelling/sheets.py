"""A task's examples as rows of a label file: in a sheet to fill in, on a page, or in a book."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transfer_risk.core.storage import fingerprint
from transfer_risk.data.cells import is_gap
from transfer_risk.data.classes import NONE_OF_THESE, SKIPPED
from transfer_risk.data.headers import plain
from transfer_risk.data.spreadsheet import csv_text, escape_cell
from transfer_risk.engine.choosing import Choice
from transfer_risk.engine.task import Task
from transfer_risk.labelling.answers import may_be_amounts
from transfer_risk.pipeline.layout import relative_to
from transfer_risk.reporting.page import data_address, render


def example_cells(task: Task, row: int, home: Path | None, root: Path = Path()) -> dict[str, Any]:
    """Return a row's cells in a label file in `home`. Paths are relative to it, if it is known."""

    def spelt(path: Path) -> str:
        whole = (root / path).parent.resolve() / path.name
        return relative_to(home.resolve(), whole) if home else str(whole)

    cells = task.target.modality.cells(task.target, row)
    return {key: spelt(cell) if isinstance(cell, Path) else cell for key, cell in cells.items()}


def identifying_cells(task: Task, row: int) -> dict[str, Any]:
    """Return the example's identifier, group and time, where they are not among its inputs."""
    domain = task.target
    inputs = task.target.modality.cells(domain, row)
    titles = filter(None, map(domain.title_like, domain.schema.titles("id", "group", "time")))
    cells = {title: domain.cell(title, row) for title in titles}
    return {k: "" if is_gap(cell) else str(cell) for k, cell in cells.items() if k not in inputs}


def sheet_rows(
    task: Task, choice: Choice, home: Path | None = None, root: Path = Path()
) -> list[dict[str, Any]]:
    """Each row holds its example, or the path to it, so that the filled-in file is a target."""
    rows = []
    for row, suggestion, chance in zip(
        choice.rows, choice.suggestions, choice.chances, strict=True
    ):
        cells = identifying_cells(task, row) | example_cells(task, row, home, root)
        taken = set(map(plain, cells))  # a table may have columns of these names itself
        cells |= {"label": "", "suggested_label": suggestion}
        title = "suggested_probability" if "probability" in taken else "probability"
        cells[title] = chance and round(chance, 3)
        cells["pool_row" if "row" in taken else "row"] = int(task.pool_indices[row])
        rows.append(cells)
    return rows


def portable_rows(task: Task, choice: Choice, home: Path) -> list[dict[str, Any]]:
    """Name the folder that paths start from, since a sheet is often saved somewhere else."""
    rows = sheet_rows(task, choice, home)
    return [row | {"made_in": str(home.resolve())} if "path" in row else row for row in rows]


def sheet_text(rows: list[dict[str, Any]]) -> str:
    return csv_text(rows, list(rows[0]) if rows else ["path", "label", "suggested_label"])


def describe_example(task: Task, row: int) -> dict[str, Any]:
    target = task.target
    name = target.name_of(row) if target.modality.has_pixels else task.pool_indices[row]
    shown = {
        "place": target.place_of(row),
        "text": target.modality.words(target, row),
    }
    return {"id": row, "name": str(name), **shown}


def page_facts(task: Task) -> dict[str, Any]:
    outcome = task.target.outcome
    return {
        "classes": outcome.names(task.classes),
        "numbers": not outcome.names(("any",)),
        "none": NONE_OF_THESE,
        "skipped": SKIPPED,
    }


def labelling_page(name: str, data: Mapping[str, Any], live: bool = False) -> str:
    """Only the page's own script can run, since the policy names its hash."""
    folder = Path(__file__).with_name("templates")
    stores = ["labelling_grid.js", "labelling_live.js"] if live else ["labelling_offline.js"]
    parts = "labelling_keys.js", "labelling.js", *stores
    script = "\n".join((folder / part).read_text("utf-8") for part in parts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    values = {"name": name, "data": data, "script": script, "digest": digest, "live": live}
    return render("labelling.html.jinja", "labelling", **values)


def sheet_page(task: Task, choice: Choice, rows: list[dict[str, Any]]) -> str:
    target, examples = task.target, []
    for row, cells in zip(choice.rows, rows, strict=True):
        picture = target.modality.picture(target, row)
        more = {
            "image": picture and data_address(picture, "jpeg"),
            "suggested": cells["suggested_label"],
            "cells": [escape_cell(cell) for cell in cells.values()],
        }
        examples.append(describe_example(task, row) | more)
    # The browser keeps work under this key, so another task or round must have another.
    given = task.sample_labels, target.digests[task.sample]
    key = fingerprint(target.name, task.classes, *given, target.digests[choice.rows])[:24]
    data: dict[str, Any] = {
        "key": f"transfer-risk-{key}",
        "columns": list(rows[0]),
        "examples": examples,
    }
    data["undecided"] = may_be_amounts(task, list(filter(None, target.label_texts)))
    return labelling_page(target.name, data | page_facts(task))
