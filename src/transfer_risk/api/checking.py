"""Say what is wrong with a target's data."""

from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import Request, Sources, named, with_plan
from transfer_risk.api.planning import planner_of
from transfer_risk.checks.columns import report_columns
from transfer_risk.checks.labels import copies_among, doubt_labels, unfamiliar_part
from transfer_risk.core.errors import collect_warnings
from transfer_risk.core.settings import SettingsLike
from transfer_risk.core.storage import write_text
from transfer_risk.engine.dataset import Dataset
from transfer_risk.engine.shares import Shares
from transfer_risk.engine.spelling import misspelt_classes
from transfer_risk.forecast.label_noise import SUSPECT
from transfer_risk.modalities.reading import Data
from transfer_risk.reporting.answers import Findings, Suspect

_MOST_SHOWN = 8  # examples of a group


def _suspect(data: Dataset, row: int, suggestion: str, doubt: float) -> Suspect:
    words = data.modality.words(data.domain, row)
    name, label = data.domain.name_of(row), str(data.answers[row])
    return Suspect(
        int(data.rows[row]), name, label, suggestion, doubt, words, data.domain.place_of(row)
    )


def _write_page(path: Path, findings: Findings, data: Dataset, groups: dict[str, list]) -> None:
    from transfer_risk.reporting.page import findings_page, thumbnail

    def card(row: int) -> dict[str, object]:
        return {
            "name": data.domain.place_of(row),
            "label": data.answers[row],
            "text": data.modality.words(data.domain, row),
            "address": thumbnail(data.content.pixels, row),
        }

    cards = {
        title: [(len(rows), list(map(card, rows[:_MOST_SHOWN]))) for rows in some[:60]]
        for title, some in groups.items()
    }
    write_text(path, findings_page(findings, cards))


def check(
    target: Data,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    shares: Shares = None,
    outcome: str | None = None,
    report: str | Path | None = None,
    settings: SettingsLike = None,
) -> Findings:
    """Return the doubt in each label, the suspects, copies, misspelt classes and strangers.

    Each label is judged by a fit that did not see it, and the sources make that fit a good one.
    The rows are those of `target`. `report` writes a page that shows the examples.
    """
    request = Request(target, named(sources), unlabelled, shares, with_plan(settings, outcome))
    with collect_warnings() as warnings:
        task = request.read()
        [page] = request.outputs(task, report)
        planner, data = planner_of(task), task.target
        report_columns(task)
        doubt, suggestions = doubt_labels(planner)
        share, unfamiliar = unfamiliar_part(task, planner.train(planner.best))
        alike = copies_among(task)
    rows = np.argsort(-doubt, kind="stable")[: np.sum(doubt > SUSPECT)].tolist()
    conflicts = [group for group in alike if len({data.answers[row] for row in group}) > 1]
    copies = [group for group in alike if group not in conflicts]

    def names(groups: list[list[int]]) -> list[list[str]]:
        return [list(map(data.domain.name_of, group)) for group in groups]

    groups = {"conflicts": conflicts, "copies": copies, "unfamiliar": unfamiliar}
    by_row = np.zeros(len(data) + data.skipped)
    by_row[data.rows] = doubt
    findings = Findings(
        target=data.name,
        doubt=by_row[: task.target_length].tolist(),
        suspects=[_suspect(data, row, suggestions[row], float(doubt[row])) for row in rows],
        copies=names(copies),
        conflicts=names(conflicts),
        misspelt=misspelt_classes(task),
        unfamiliar_share=share,
        unfamiliar=names(unfamiliar),
        warnings=warnings,
        places={k: [list(map(data.domain.place_of, one)) for one in v] for k, v in groups.items()},
    )
    if page is not None:
        _write_page(page, findings, data, groups | {"suspects": [[row] for row in rows]})
    return findings
