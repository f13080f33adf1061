"""Measure a model on a test set."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from transfer_risk.api.arguments import (
    ModelLike,
    as_model,
    files_among,
    require_fraction,
    with_choices,
)
from transfer_risk.api.deciding import with_decision
from transfer_risk.checks.audit import audited_shares, one_of_each_group, promise_of
from transfer_risk.checks.subgroups import subgroups
from transfer_risk.core.arrays import one_hot
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import SettingsLike
from transfer_risk.core.storage import write_text
from transfer_risk.core.wording import counted
from transfer_risk.data.cells import key_of
from transfer_risk.data.classes import SKIPPED, positions
from transfer_risk.data.names import default_name
from transfer_risk.data.outputs import output_paths
from transfer_risk.data.units import design_effect
from transfer_risk.data.writing import require_table_format, write_table
from transfer_risk.engine.columns import columns_that_matter
from transfer_risk.engine.footprint import recollection
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.model import Model
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.links import group_numbers
from transfer_risk.modalities.reading import Data
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Difference, Evaluation, Mistake
from transfer_risk.outcomes.stakes import compare_by, costs_of, measured_figures
from transfer_risk.reporting.charts import decision_charts
from transfer_risk.reporting.page import thumbnail
from transfer_risk.reporting.small_pages import evaluation_page

_MOST_MISTAKES = 24  # on the page of a plan
_MOST_SHOWN = 1000  # on the page of an evaluation


def worst_mistakes(
    domain: Dataset, rows: np.ndarray, marks: Marks, most: int = _MOST_MISTAKES
) -> dict[int, Mistake]:
    """Return the worst mistakes by their row. The marks are those of the domain's `rows`."""
    is_number = marks.labels.dtype.kind == "f"
    # Enough figures to show the gap, however small it is beside the numbers.
    digits = max(0, 2 - int(np.floor(np.log10(marks.losses.mean() ** 0.5 or 1))))
    show = f"{{:,.{digits}f}}".format if is_number else str
    return {
        int(rows[place]): Mistake(
            domain.name_of(rows[place]),
            show(marks.labels[place]),
            show(marks.predicted[place]),
            None if is_number else float(marks.confidences[place]),
            domain.modality.words(domain, rows[place]),
            domain.place_of(rows[place]),
            domain.modality.cells(domain, rows[place]) if domain.modality.has_columns else {},
        )
        for place in marks.worst(most)
    }


def with_pictures(data: Dataset, mistakes: dict[int, Mistake]) -> list[tuple[Mistake, str | None]]:
    return [(mistake, thumbnail(data.pixels, row)) for row, mistake in mistakes.items()]


class Overlap(NamedTuple):
    """How many test `examples` a model learnt from, and `what` it learnt from, in words."""

    examples: int
    what: str
    is_beyond_chance: bool


def _overlap(model: Model, data: Dataset) -> Overlap:
    found, total = recollection(model, data), f"of the {len(data)} test examples"
    if found.rows and found.rows.is_clear:
        count = round(found.rows.count / found.rows.total * len(data))
        return Overlap(count, f"about {count} {total}", True)
    if count := int(found.marks.sum()):
        return Overlap(count, f"{count} {total}", found.is_beyond_chance)
    # A panel's model is for later rows of the groups that it knows.
    is_panel = model.forecast is not None and model.forecast.question == "later dates"
    if found.groups and found.groups.is_clear and not is_panel:
        groups = f"{found.groups.total} groups by {data.title_of('group')!r} in the test set"
        return Overlap(0, f"about {round(found.groups.count)} of the {groups}", True)
    return Overlap(0, "", False)


class Measurement:
    """A model's predictions on the labelled examples of a domain."""

    def __init__(
        self, workspace: Workspace, model: Model, domain: Dataset, name: str = "The model"
    ) -> None:
        rows = [row for row, label in enumerate(domain.label_texts) if label not in (None, SKIPPED)]
        if not rows:
            raise InputError(f"{domain.name} has no labels to measure against. Label its examples.")
        if len(rows) < len(domain):
            unlabelled = counted(len(domain) - len(rows), "unlabelled example")
            workspace.warn(f"Left out {unlabelled} of {domain.name}.")
            domain = domain.take(rows)
        data = workspace.load_for(model, domain)
        self.class_map = class_map = workspace.settings.class_map
        self.data = data
        self.model = model
        self.groups = group_numbers(data)
        self.decision = model.decision.renamed(model.classes, class_map)
        self.marks = model.outcome.mark(
            model.head,
            model.features_of(data),
            data.label_texts,
            class_map,
            data.name,
            model.decision,
        )
        workspace.warn(*self.marks.warnings)
        self.overlap = _overlap(model, data)
        self.trained_on = self.overlap.examples
        if self.overlap.what:
            workspace.warn(
                f"{name} was trained on {self.overlap.what}, so it looks better than it is. Test "
                f"on other {'examples' if self.trained_on else 'groups'}."
            )

    def mistakes(self, most: int = _MOST_MISTAKES) -> dict[int, Mistake]:
        marks = self.marks
        if self.decision.costs:
            marks = replace(marks, losses=costs_of(marks, self.decision))
        return worst_mistakes(self.data, np.arange(len(self.data)), marks, most)

    def evaluation(self) -> Evaluation:
        """Related rows are worth fewer independent ones, which widens the interval."""
        result = self.data.outcome.evaluate(self.marks, self.decision.focus)
        value = result.error or result.accuracy or 0.0
        factor = design_effect(self.marks.losses, self.groups) ** 0.5
        top = np.inf if result.accuracy is None else 1
        low, high = np.clip(
            [end + (factor - 1) * (end - value) for end in result.interval], 0, top
        ).tolist()
        return replace(
            result,
            interval=(low, high),
            trained_on=self.trained_on,
            skipped=self.data.skipped,
            decision=measured_figures(self.marks, self.decision, self.groups),
        )

    def against(self, other: "Measurement") -> Difference:
        """Compare by what either model was told: its costs, or else its positive class."""
        named = sorted(
            [self.decision, other.decision], key=lambda one: (not one.costs, not one.focus)
        )
        if named[0].focus is None:
            return self.model.outcome.compare(self.marks, other.marks)
        return compare_by(named[0], self.marks, other.marks, self.groups)


def audit(found: Measurement, precision: float | None, pool: np.ndarray | None) -> Evaluation:
    """Add what a random sample can promise. `pool` has the features of the unlabelled examples."""
    model, marks = found.model, found.marks
    if not model.classes:
        raise InputError("A precision and class shares are for classes. Leave them out.")
    if found.overlap.is_beyond_chance:
        raise InputError(
            f"The model was trained on {found.overlap.what}, so {found.data.name} cannot audit "
            "it. Draw a new audit with `transfer-risk label-next --random`."
        )
    result, own = found.evaluation(), model.head.probabilities(model.features_of(found.data))
    chances = own if pool is None else model.head.probabilities(pool)
    if precision is not None:
        promise = promise_of(
            marks, found.groups, precision, chances, model.classes, model.decision, found.class_map
        )
        result = replace(result, guarantee=promise)
    if pool is not None:
        truths = one_hot(positions(list(marks.labels), model.classes), len(model.classes))
        rows = one_of_each_group(found.groups, len(own))
        shares = map(tuple, audited_shares(own[rows], truths[rows], chances).tolist())
        result = replace(result, class_shares=dict(zip(model.classes, shares, strict=True)))
    return result


def _write_mistakes(path: Path, domain: Dataset, mistakes: dict[int, Mistake]) -> None:
    identifier = ["id"] if "id" in domain.about else []
    titles = ["place", *identifier, "example", "predicted", "label", "probability"]
    rows = [
        vars(one) | {"id": key_of(domain.fact("id", row)), "example": one.text or one.name}
        for row, one in mistakes.items()
    ]
    write_table(path, rows, titles)


def _title(model: ModelLike | None, otherwise: str) -> str:
    return str(model) if isinstance(model, str | Path) else otherwise


def evaluate(
    model: ModelLike,
    data: Data,
    *,
    against: ModelLike | None = None,
    precision: float | None = None,
    unlabelled: Data | None = None,
    positive: str | None = None,
    costs: Mapping[str, float] | None = None,
    by: str | None = None,
    report: str | Path | None = None,
    mistakes: str | Path | None = None,
    settings: SettingsLike = None,
) -> Evaluation:
    """Return the model's accuracy on labelled data, with figures by class and the worst mistakes.

    Args:
        model: A Model, or its file.
        data: The test set. Examples that the model was trained on get a warning.
        against: A second model. `comparison` then says whether the two differ beyond noise.
        precision: For a random audit, the precision to promise, which gives the `guarantee`.
        unlabelled: The pool that the data is a random audit of, which gives its `class_shares`.
        positive: The class whose precision is promised, and whose figures are given.
        costs: What missing a class costs, in place of the costs that the model stores.
        by: A column, for each value of which `subgroups` gives the figures.
        report: Where to write a page.
        mistakes: Where to write every mistake, in any format that `predict` writes.
        settings: Any other sections of params.yaml.
    """
    require_fraction("The precision", precision)
    workspace = Workspace(with_choices(settings, positive=positive, costs=costs))
    first = with_decision(as_model(model), workspace.settings)
    name = default_name(data, "the test set")
    domain = workspace.read_for(first, name, data)
    page, sheet = output_paths([*domain.paths, *files_among([model, against])], report, mistakes)
    require_table_format(sheet)
    own = workspace.rows_of_its_domain(first, domain)
    domain = domain.take(own)
    titles = _title(model, "The model"), _title(against, "The other model")
    found = Measurement(workspace, first, domain, titles[0] if against else "The model")
    result, pool = found.evaluation(), None
    if unlabelled is not None:
        rest = workspace.read_for(first, default_name(unlabelled, "the pool"), unlabelled, False)
        rest = rest.take(workspace.rows_of_its_domain(first, rest))
        pool = first.features_of(workspace.load_for(first, rest))
    if precision is not None or pool is not None:
        result = audit(found, precision, pool)
    if against is not None:
        second = as_model(against)
        if second.outcome is not first.outcome:
            raise InputError("One model predicts classes and one numbers. Give two of a kind.")
        theirs = workspace.read_for(second, name, data).take(own)
        other = Measurement(workspace, with_decision(second, workspace.settings), theirs, titles[1])
        result = replace(result, comparison=found.against(other))
    if by is not None:
        parts = subgroups(found.data, by, found.marks, found.decision, found.groups)
        result = replace(result, by=by, subgroups=parts)
    wrong = found.mistakes(len(found.data) if first.classes or sheet else _MOST_SHOWN)
    result = workspace.signed(replace(result, mistakes=list(wrong.values())))
    if sheet is not None:
        _write_mistakes(sheet, found.data, wrong)
    if page is not None:
        shown = with_pictures(found.data, found.mistakes(_MOST_SHOWN))
        columns = columns_that_matter(first, found.data, np.arange(len(found.data)))
        charts = decision_charts(found.marks, found.decision, result.positive)
        write_text(
            page, evaluation_page(domain.name, result, shown, titles, found.marks, columns, charts)
        )
    return result
