"""Say which examples to label next, or open a page to label them on."""

import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import Request, Sources, require_fraction, with_choices
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings, SettingsLike
from transfer_risk.core.storage import require_writable, write_text
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import SKIPPED
from transfer_risk.data.csv_files import read_lines
from transfer_risk.data.headers import Titles
from transfer_risk.data.outputs import output_paths
from transfer_risk.data.writing import require_table_format, write_table
from transfer_risk.engine.choosing import can_predict, choose, choose_at_random
from transfer_risk.engine.task import Shares, Task
from transfer_risk.labelling.book import audited_rows
from transfer_risk.labelling.entries import companion_files
from transfer_risk.labelling.resuming import Memory, without_listings
from transfer_risk.labelling.session import Session
from transfer_risk.labelling.sheets import (
    describe_example,
    portable_rows,
    sheet_page,
    sheet_rows,
    sheet_text,
)
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import frozen_planner_of
from transfer_risk.reporting.answers import Selection


def _require_pool(task: Task) -> None:
    if not len(task.pool):
        raise InputError(f"{task.target.name} has no unlabelled examples. Give --unlabelled.")


def label_next(
    target: Data | None,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    count: int = 20,
    random: bool = False,
    outcome: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    domain_column: str | None = None,
    target_domain: str | None = None,
    positive: str | None = None,
    shares: Shares = None,
    encoders: Sequence[str] | None = None,
    effort: str | None = None,
    output: str | Path | None = None,
    page: str | Path | None = None,
    seed: int | None = None,
    settings: SettingsLike = None,
) -> Selection:
    """Return the unlabelled examples whose labels would help the most.

    With no labels at all, `target` can be None. `indices` are rows of `unlabelled`, and the
    target's own unlabelled rows are numbered after those. The arguments are those of `train`, and
    these.

    Args:
        count: How many to choose.
        random: Whether to draw an audit for `evaluate`, which is new each time without a `seed`.
        output: Where to write a CSV or a workbook to fill in, and to pass back as a further target.
        page: Where to write a page for labelling from the keyboard, which saves the same CSV.
    """
    request = Request.of(locals())
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"The count is {count!r}. Give a whole number from 1.")
    task = request.read()
    output, page = request.outputs(task, output, page)
    require_table_format(output)
    task = task.with_labels(dict.fromkeys(audited_rows(task), SKIPPED))
    _require_pool(task)
    if count > (left := len(task.pool)):
        task.workspace.warn(f"The pool has only {counted(left, 'example')} left to label.")
    planner = frozen_planner_of(task) if can_predict(task) and not random else None
    choice = choose_at_random(task, count, seed) if random else choose(task, int(count), planner)
    task.workspace.warn(*planner.task.overlaps.warnings if planner else ())
    if output is not None:
        rows = portable_rows(task, choice, output.parent)
        write_table(output, rows, list(rows[0]))
    if page is not None:
        write_text(page, sheet_page(task, choice, portable_rows(task, choice, page.parent)))
    sheet = None
    with suppress(InputError):  # a sheet cannot name images that are in memory
        sheet = sheet_text(sheet_rows(task, choice))
    indices = [int(task.pool_indices[row]) for row in choice.rows]
    names = [describe_example(task, row)["name"] for row in choice.rows]
    classes = task.target.outcome.names(task.classes)
    found = Selection(indices, names, choice.suggestions, choice.chances, classes, sheet)
    return task.workspace.signed(found)


def _has_rows(path: Path, columns: ColumnSettings) -> bool:
    return path.is_file() and sum(any(row) for _, row in read_lines(path, Titles(columns))) > 1


def open_session(
    request: Request, output: str | Path | None, goal: float | None, precision: float
) -> Session:
    """The label file is `output`, or else the target's last CSV, or else labels.csv."""

    require_fraction("The goal", goal)
    require_fraction("The precision", precision)
    given = request.target if isinstance(request.target, list) else [request.target]
    if not all(isinstance(part, str | Path | None) for part in given):
        raise InputError("Labels are kept in a file, so give the target as one or more paths.")
    parts = [Path(str(part)).expanduser() for part in given if part is not None]
    tables = [part for part in parts if part.suffix.lower() in (".csv", ".tsv")]
    path = Path(output or (tables or [Path("labels.csv")])[-1]).expanduser()
    if path.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"Labels are written as CSV, so {path} must end in .csv.")
    parts = [part for part in parts if part.resolve() != path.resolve()]
    parts += [path] * _has_rows(path, request.settings.columns)
    # A class must not vanish from the suggestions for having no label yet.
    settings = with_choices(request.settings, keep_source_classes=True)
    memory = Memory.beside(path)
    if settings.columns.outcome == "auto":
        settings = with_choices(settings, outcome=memory.outcome)
    target = parts if len(parts) > 1 else next(iter(parts), None)
    task = replace(request, target=target, settings=settings).read()
    require_writable(path)
    output_paths(task.paths, *companion_files(path).values(), may_hold_labels=True)
    _require_pool(task)
    return Session(without_listings(task, path), path, memory, frozen_planner_of, goal, precision)


def label(
    target: str | Path | list[Path] | None = None,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    output: str | Path | None = None,
    goal: float | None = None,
    outcome: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    domain_column: str | None = None,
    target_domain: str | None = None,
    positive: str | None = None,
    precision: float = 0.95,
    port: int = 0,
    browser: bool = True,
    shares: Shares = None,
    seed: int = 0,
    settings: SettingsLike = None,
) -> None:
    """Serve a local page to label on, while a model learns. It runs until it is interrupted.

    The target's CSV need not exist yet. The arguments are those of `train`, and these.

    Args:
        output: The CSV that gets each label at once. By default it is the target's.
        goal: The accuracy that is wanted.
        precision: What an audit should promise.
        port: The server's port. By default it is any free one.
        browser: Whether to open the page.
    """
    from transfer_risk.labelling.server import open_server  # Flask is slow to load

    session = open_session(Request.of(locals()), output, goal, precision)
    server, address = open_server(session, port)
    session.task.workspace.log_receipts()
    session.learner.start()
    print(f"Label at {address} and press Ctrl+C here when you are done.", flush=True)
    if browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    try:
        server.serve_forever()
    finally:
        session.close()
