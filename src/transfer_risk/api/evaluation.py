"""Measure a model on a test set."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model, files_among, output_paths
from transfer_risk.core.errors import InputError, collect_warnings
from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.core.storage import write_text
from transfer_risk.data.examples import short_digests
from transfer_risk.data.names import default_name
from transfer_risk.engine.dataset import Dataset
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.model import Model
from transfer_risk.modalities.domain import Domain
from transfer_risk.modalities.reading import Data
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Evaluation, Mistake

log = logging.getLogger(__name__)

_MOST_MISTAKES = 16


def worst_mistakes(domain: Domain, rows: np.ndarray, marks: Marks) -> dict[int, Mistake]:
    """Return the worst mistakes by their row. The marks are those of the domain's `rows`."""
    return {
        int(rows[place]): Mistake(
            domain.name_of(rows[place]),
            str(marks.labels[place]),
            str(marks.predicted[place]),
            float(marks.confidences[place]),
            domain.modality.words(domain, rows[place]),
        )
        for place in marks.worst(_MOST_MISTAKES)
    }


def with_pictures(data: Dataset, mistakes: dict[int, Mistake]) -> list[tuple[Mistake, str | None]]:
    from transfer_risk.reporting.page import thumbnail

    return [(mistake, thumbnail(data.content.pixels, row)) for row, mistake in mistakes.items()]


class Measurement:
    """A model's predictions on the labelled examples of a domain."""

    def __init__(self, workspace: Workspace, model: Model, domain: Domain) -> None:
        rows = [row for row, label in enumerate(domain.labels) if label is not None]
        if not rows:
            raise InputError(f"{domain.name} has no labels to measure against. Label its examples.")
        if len(rows) < len(domain):
            log.warning(
                "Left out %d unlabelled example(s) of %s.", len(domain) - len(rows), domain.name
            )
            domain = domain.take(rows)
        data = workspace.load_for(model, domain)
        class_map = workspace.settings.class_map
        self.data = data
        self.marks = model.outcome.mark(
            model.head, data.seen_by(model), data.domain.labels, class_map, data.name
        )
        self.mistakes = worst_mistakes(data.domain, np.arange(len(data)), self.marks)
        self.trained_on = 0
        if model.trained_on is not None:
            self.trained_on = int(np.isin(short_digests(data.digests), model.trained_on).sum())
        if self.trained_on:
            log.warning(
                "The model was trained on %d of the %d test examples, so its accuracy is too "
                "high. Test on other examples.",
                *(self.trained_on, len(data)),
            )

    def evaluation(self) -> Evaluation:
        return replace(
            self.data.outcome.evaluate(self.marks),
            mistakes=list(self.mistakes.values()),
            trained_on=self.trained_on,
            skipped=self.data.skipped,
        )


def evaluate(
    model: ModelLike,
    data: Data,
    *,
    against: ModelLike | None = None,
    report: str | Path | None = None,
    settings: SettingsLike = None,
) -> Evaluation:
    """Return the model's accuracy on labelled data, with figures by class and the worst mistakes.

    With a second model in `against`, `comparison` says whether their difference is more than
    noise. `report` writes a page. Test examples that the model was trained on get a warning.
    """
    workspace = Workspace(Settings.of(settings))
    with collect_warnings() as warnings:
        first = as_model(model)
        name = default_name(data, "the test set")
        domain = workspace.read_for(first, name, data)
        [page] = output_paths([*domain.inputs, *files_among([model, against])], report)
        found = Measurement(workspace, first, domain)
        result = found.evaluation()
        if against is not None:
            second = as_model(against)
            other = Measurement(workspace, second, workspace.read_for(second, name, data))
            result = replace(
                result, comparison=found.data.outcome.compare(found.marks, other.marks)
            )
    result = replace(result, warnings=warnings)
    if page is not None:
        from transfer_risk.reporting.page import evaluation_page

        write_text(
            page, evaluation_page(domain.name, result, with_pictures(found.data, found.mistakes))
        )
    return result
