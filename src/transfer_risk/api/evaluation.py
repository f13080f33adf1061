"""Measure a model on a test set."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model, files_among, output_paths
from transfer_risk.data.classes import encode_labels, positions
from transfer_risk.data.domain import Domain
from transfer_risk.data.examples import short_digests
from transfer_risk.data.names import default_name
from transfer_risk.data.reading import Data
from transfer_risk.data.storage import write_text
from transfer_risk.engine.workspace import Dataset, Workspace
from transfer_risk.errors import InputError, collect_warnings
from transfer_risk.methods.model import Model
from transfer_risk.reporting.answers import ClassFigures, Difference, Evaluation, Mistake
from transfer_risk.scores.accuracy import calibration_error, paired_difference, wilson_interval
from transfer_risk.settings import Settings, SettingsLike

log = logging.getLogger(__name__)

_MOST_MISTAKES = 16


def worst_mistakes(
    domain: Domain, rows: np.ndarray, labels: np.ndarray, predicted: np.ndarray, sure: np.ndarray
) -> dict[int, Mistake]:
    """Return the surest mistakes by their row. The arrays have one entry for each of `rows`."""
    wrong = np.flatnonzero(labels != predicted)
    return {
        int(rows[at]): Mistake(
            domain.name_of(rows[at]),
            str(labels[at]),
            str(predicted[at]),
            float(sure[at]),
            domain.items[rows[at]] if domain.kind == "text" else None,
        )
        for at in wrong[np.argsort(-sure[wrong], kind="stable")][:_MOST_MISTAKES]
    }


def with_pictures(data: Dataset, mistakes: dict[int, Mistake]) -> list[tuple[Mistake, str | None]]:
    from transfer_risk.reporting.page import thumbnail

    return [(one, data.images and thumbnail(data.pixels, row)) for row, one in mistakes.items()]  # type: ignore[misc]


class Measurement:
    """A model's predictions on the labelled examples of a domain, with classes matched by name."""

    def __init__(self, workspace: Workspace, model: Model, domain: Domain) -> None:
        rows = [row for row, label in enumerate(domain.labels) if label is not None]
        if not rows:
            raise InputError(f"{domain.name} has no labels to measure against. Label its examples.")
        if len(rows) < len(domain):
            log.warning(
                "Left out %d unlabelled example(s) of %s.", len(domain) - len(rows), domain.name
            )
            domain = domain.take(rows)
        self.data = data = workspace.load_for(model, domain)
        numbers, own = encode_labels(model.classes, workspace.settings.class_map)
        places = positions(data.classes, own)
        if unknown := [name for name, at in zip(data.classes, places, strict=True) if at < 0]:
            problem = f"The model does not know {len(unknown)} class(es) of {data.name}, such as "
            problem += f"{unknown[0]!r}. To match names, use --class-map OLD=NEW."
            if len(unknown) == len(places):
                raise InputError(problem)
            log.warning("%s Until then, their examples count as mistakes.", problem)
        probabilities = model.head.probabilities(data.seen_by(model))
        names = [
            own[at] if at >= 0 else name for name, at in zip(data.classes, places, strict=True)
        ]
        self.labels = np.array(names, object)[data.labels]
        self.predicted = np.array(own, object)[numbers[probabilities.argmax(1)]]
        self.sure, self.right = probabilities.max(1), self.labels == self.predicted
        everyone = np.arange(len(data))
        self.mistakes = worst_mistakes(
            data.domain, everyone, self.labels, self.predicted, self.sure
        )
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
        actual, said = Counter(self.labels), Counter(self.predicted)
        hits, wrong = Counter(self.labels[self.right]), ~self.right
        by_class = {
            name: ClassFigures(
                actual[name],
                hits[name] / actual[name] if actual[name] else None,
                hits[name] / said[name] if said[name] else None,
            )
            for name in sorted(actual | said)
        }
        confusions = Counter(sorted(zip(self.labels[wrong], self.predicted[wrong], strict=True)))
        return Evaluation(
            accuracy=float(self.right.mean()),
            interval=wilson_interval(hits.total(), len(wrong)),
            balanced_accuracy=float(np.mean([hits[name] / actual[name] for name in actual])),
            calibration_error=calibration_error(self.sure, self.right),
            examples=len(wrong),
            by_class=by_class,
            confusions=[(*names, count) for names, count in confusions.most_common()],
            mistakes=list(self.mistakes.values()),
            trained_on=self.trained_on,
            skipped=self.data.skipped,
        )

    def against(self, other: "Measurement") -> Difference:
        gain, half, p = paired_difference(self.right, other.right)
        return Difference(float(other.right.mean()), gain, (gain - half, gain + half), p, p < 0.05)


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
        domain = workspace.read(default_name(data, "the test set"), data)
        [page] = output_paths([*domain.inputs, *files_among([model, against])], report)
        found = Measurement(workspace, as_model(model), domain)
        result = found.evaluation()
        if against is not None:
            other = Measurement(workspace, as_model(against), domain)
            result = replace(result, comparison=found.against(other))
    result = replace(result, warnings=warnings)
    if page is not None:
        from transfer_risk.reporting.page import evaluation_page

        write_text(
            page, evaluation_page(domain.name, result, with_pictures(found.data, found.mistakes))
        )
    return result
