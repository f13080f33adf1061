"""Say what is wrong with a target's data."""

from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import Request, Sources
from transfer_risk.checks.columns import column_findings
from transfer_risk.checks.target import copies_among, doubt_labels, unfamiliar_part
from transfer_risk.core.settings import SettingsLike
from transfer_risk.core.storage import write_text
from transfer_risk.engine.rare_classes import misspelt_classes
from transfer_risk.engine.task import Shares
from transfer_risk.forecast.label_noise import SUSPECT
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import planner_of
from transfer_risk.reporting.answers import Findings, Suspect
from transfer_risk.reporting.page import thumbnail
from transfer_risk.reporting.small_pages import findings_page

_MOST_DOUBTED = 10
_MOST_SHOWN = 8  # examples of a group


def _suspect(data: Dataset, row: int, number: int, suggestion: str, doubt: float) -> Suspect:
    words = data.modality.words(data, row)
    cells = data.modality.cells(data, row) if data.modality.has_columns else {}
    name, label = data.name_of(row), str(data.answers[row])
    return Suspect(number, name, label, suggestion, doubt, words, data.place_of(row), cells)


def _write_page(
    path: Path,
    findings: Findings,
    data: Dataset,
    groups: dict[str, list],
    columns: dict[str, float],
) -> None:
    def card(row: int) -> dict[str, object]:
        return {
            "name": data.place_of(row),
            "label": data.answers[row],
            "text": data.modality.words(data, row),
            "address": thumbnail(data.pixels, row),
        }

    cards = {
        title: [(len(rows), list(map(card, rows[:_MOST_SHOWN]))) for rows in some[:60]]
        for title, some in groups.items()
    }
    write_text(path, findings_page(findings, cards, columns))


def check(
    target: Data,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    shares: Shares = None,
    outcome: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    domain_column: str | None = None,
    target_domain: str | None = None,
    positive: str | None = None,
    report: str | Path | None = None,
    settings: SettingsLike = None,
) -> Findings:
    """Return the doubt in each label, the suspects, copies, misspelt classes and strangers.

    Each label is judged by a fit that did not see it. The rows are those of `target`. The
    arguments are those of `train`, and this one.

    Args:
        report: Where to write a page that shows the examples.
    """
    request = Request.of(locals())
    task = request.read()
    [page] = request.outputs(task, report)
    planner, data = planner_of(task), task.target
    doubt, suggestions = doubt_labels(planner)
    share, unfamiliar = unfamiliar_part(task, planner.train(planner.best))
    alike = copies_among(planner.task)
    task.workspace.warn(*planner.task.overlaps.warnings, *column_findings(task))
    count = int(np.sum(doubt > SUSPECT))
    rows = sorted(suggestions, key=lambda row: -doubt[row])[: max(count, _MOST_DOUBTED)]
    # The given target's rows keep their numbers, even among those of other domains.
    given = data.about["given_row"]
    doubted = [
        _suspect(data, row, int(given[row]), suggestions[row], float(doubt[row])) for row in rows
    ]
    conflicts = [group for group in alike if len({data.answers[row] for row in group}) > 1]
    copies = [group for group in alike if group not in conflicts]

    def names(groups: list[list[int]]) -> list[list[str]]:
        return [list(map(data.name_of, group)) for group in groups]

    groups = {"conflicts": conflicts, "copies": copies, "unfamiliar": unfamiliar}
    by_row = np.zeros(task.given_rows)
    by_row[given[given >= 0]] = doubt[given >= 0]
    findings = Findings(
        target=data.name,
        doubt=by_row.tolist(),
        suspects=doubted[:count],
        most_doubted=doubted[:_MOST_DOUBTED],
        copies=names(copies),
        conflicts=names(conflicts),
        misspelt=misspelt_classes(task),
        unfamiliar_share=share,
        unfamiliar=names(unfamiliar),
        schema=data.schema,
        places={k: [list(map(data.place_of, one)) for one in v] for k, v in groups.items()},
    )
    findings = task.workspace.signed(findings)
    if page is not None:
        columns = planner.train(planner.best).provenance["columns"]
        _write_page(page, findings, data, groups | {"suspects": [[row] for row in rows]}, columns)
    return findings
