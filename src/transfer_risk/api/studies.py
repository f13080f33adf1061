"""A study's plan stage: what `rank`, `train`, `evaluate` and `label-next` give, for each target."""

from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.api.answering import answer
from transfer_risk.api.evaluation import Measurement, with_pictures
from transfer_risk.api.ranking import held_out_mistakes, image_matches
from transfer_risk.core.storage import write_json, write_text
from transfer_risk.data.examples import Examples, split_examples, split_keys
from transfer_risk.engine.choosing import choose
from transfer_risk.engine.footprint import with_footprint
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.labelling.sheets import sheet_page, sheet_rows, sheet_text
from transfer_risk.methods.model import Model, save_model
from transfer_risk.modalities.dataset import Dataset, join
from transfer_risk.modalities.links import group_numbers
from transfer_risk.outcomes.results import DecisionFigures, Evaluation
from transfer_risk.paper.interface import SourceRisks
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.answers import write_answers
from transfer_risk.pipeline.layout import locate, relative_to, study_root
from transfer_risk.pipeline.params import Params
from transfer_risk.reporting.advice import (
    NOT_YET,
    USE,
    Directions,
    advise_on_measurement,
    beats_baseline,
    in_study,
)
from transfer_risk.reporting.answers import Advice, Ranking
from transfer_risk.reporting.page import ShownMistakes, TargetReport
from transfer_risk.study.definition import PAPER_SECTIONS, replays_paper
from transfer_risk.study.labels import added_labels
from transfer_risk.study.stamps import content_digest


def _target_and_test(
    workspace: Workspace, params: Params, name: str, replay: bool
) -> tuple[Dataset, Dataset | None, str | None]:
    """Return the target, its test set, and a digest that changes when the test data does."""
    parts = [workspace.read(name, locate(params.domains[name]))]
    added = [workspace.read(name, file) for file in added_labels(params, name)]
    if name in params.unlabelled:
        parts.append(workspace.read(name, locate(params.unlabelled[name]), labelled=False))
    target = join(name, [parts[0], *added, *parts[1:]])
    if name in params.tests:
        test = workspace.read(f"the test set of {name}", locate(params.tests[name]))
        test = workspace.of_target(test)
        return target, test, content_digest(test)
    if not params.split.hide_from_plan or params.columns.domain:
        return target, None, content_digest(target) if replay else None  # the replay tests on it
    # Added labels are kept out of the split, so that the test set never moves.
    whole = join(name, parts)
    [data] = workspace.load([whole])
    workspace.receipts.clear()  # the plan reads only a part of it
    keys = split_keys(data.digests, data.is_distinctive, group_numbers(data))
    examples = Examples(np.empty((len(data), 0)), data.labels, data.classes, keys)
    split = split_examples(examples, params.split, params.seeds[0])
    hidden = data.take(np.r_[split.unlabelled, np.flatnonzero(data.labels < 0)])
    pool = join(name, [data.take(split.labelled), *added, hidden.without_labels()])
    return pool, data.take(split.test) if len(split.test) else None, content_digest(whole)


def _write_label_sheet(planner: Planner, name: str, count: int) -> None:
    task = planner.task
    choice = choose(task, count, planner)
    rows = sheet_rows(task, choice, study_root() / layout.LABELS / name, study_root())
    write_text(layout.LABEL_NEXT / f"{name}.csv", sheet_text(rows))
    if rows:
        write_text(layout.LABEL_NEXT / f"{name}.html", sheet_page(task, choice, rows))


def _directions(params: Params, name: str, model: Path) -> Directions:
    """The commands name the data where this machine has it, and read the study's settings."""

    def found(location: str) -> str:
        return (
            location
            if (study_root() / location).exists()
            else relative_to(study_root(), locate(location).absolute())
        )

    page, labels = layout.LABEL_NEXT / f"{name}.html", layout.LABELS / name
    predict = [model.as_posix(), found(params.unlabelled.get(name, params.domains[name]))]
    targets = [
        found(params.domains[name]),
        *(relative_to(study_root(), f) for f in added_labels(params, name)),
    ]
    check = ["--params", "params.yaml", *(f"--target={path}" for path in targets)]
    check += [f"--source={one}={found(params.domains[one])}" for one in params.plan_targets()[name]]
    return in_study(predict, check, page.as_posix(), labels.as_posix())


def _measure(planner: Planner, model: Model, test: Dataset) -> tuple[Evaluation, ShownMistakes]:
    """The evaluation's `comparison` is with the target alone."""
    task = planner.task
    # A study has the training data at hand, so it can count a leak exactly.
    exact = with_footprint(model, task.target, planner.best.sources, is_stored=False)
    found = Measurement(task.workspace, exact, test)
    measured = found.evaluation()
    if task.sources and planner.alone:
        alone = Measurement(
            task.workspace, planner.train(planner.plan_alone), test, "The target alone"
        )
        measured = replace(measured, comparison=found.against(alone))
    return measured, with_pictures(found.data, found.mistakes())


def _with_measurement(ranking: Ranking, measured: Evaluation) -> Ranking:
    """The verdicts are forecasts, which the measurement has overtaken."""
    assert ranking.plan is not None
    advice = advise_on_measurement(ranking.plan, measured, measured.comparison)
    first = ranking.steps[0]
    is_good = beats_baseline(
        measured.accuracy, measured.error, measured.baseline, measured.decision
    )
    return replace(
        ranking,
        advice=advice,
        sources=[replace(row, verdict=None) for row in ranking.sources],
        steps=[Advice(USE if is_good else NOT_YET, advice, first.command), *ranking.steps[1:]],
    )


def _decision_metrics(found: DecisionFigures | None, prefix: str) -> dict[str, float]:
    """Return the figure that the plan is judged by: its cost, or else its class's F1 score."""
    if found is None:
        return {}
    key, figure = (f"{prefix}cost", found.cost) if found.cost else (f"{prefix}f1", found.f1)
    return {key: figure.value, f"{key}_low": figure.interval[0], f"{key}_high": figure.interval[1]}


def _metrics(ranking: Ranking, measured: Evaluation | None) -> dict[str, Any]:
    plan, alone = ranking.plan, measured and measured.comparison
    assert plan is not None
    figures = {
        "expected_accuracy": plan.expected_accuracy,
        "interval_low": plan.interval[0],
        "interval_high": plan.interval[1],
        "accuracy": measured.accuracy if measured else None,
        "target_only_accuracy": alone.other_accuracy if alone else None,
        "measured_low": measured.interval[0] if measured else None,
        "measured_high": measured.interval[1] if measured else None,
        "baseline": measured.baseline if measured else plan.baseline,
        "unfamiliar_share": ranking.unfamiliar_share,
    }
    if plan.expected_error is not None:
        figures["expected_error"] = plan.expected_error
        figures["error"] = measured.error if measured else None
        figures["target_only_error"] = alone.other_error if alone else None
    figures |= _decision_metrics(plan.decision, "expected_")
    figures |= _decision_metrics(measured.decision if measured else None, "")
    if alone and plan.decision:
        figures[f"target_only_{alone.measure}"] = alone.other
    by_class = measured.by_class if measured else {}
    return {
        **{key: None if value is None else round(value, 6) for key, value in figures.items()},
        "test_examples": measured.examples if measured else 0,
        "trained_on_test": measured.trained_on if measured else 0,
        # DVC leaves lists out of its tables of metrics.
        **({"costs": list(map(list, plan.decision.costs.items()))} if plan.decision else {}),
        "classes": list(ranking.class_shares),
        "recalls": [
            [k, round(v.recall, 4), v.examples] for k, v in by_class.items() if v.recall is not None
        ],
        "findings": ranking.warnings,
        "steps": [list(astuple(step)) for step in ranking.steps],
    }


def _run_target(params: Params, name: str, replay: bool) -> tuple[TargetReport, dict[str, Any]]:
    measured, path = None, layout.PLANS / name / "model.safetensors"
    workspace = Workspace(params.settings())
    workspace.warn(*workspace.settings.check_method(uses_backbone=replay))
    target, test, test_digest = _target_and_test(workspace, params, name, replay)
    sources = {source: locate(params.domains[source]) for source in params.plan_targets()[name]}
    task = read_task(workspace, target, sources, seed=params.seeds[0])
    risks = SourceRisks(task)
    planner = risks.planner
    ranking = answer(risks, _directions(params, name, path), with_risks=not replay)
    model = planner.train(planner.best)
    save_model(model.self_contained(), path)
    _write_label_sheet(planner, name, params.label_next.count)
    mistakes = held_out_mistakes(planner)
    if test is not None:
        measured, mistakes = _measure(planner, model, test)
        ranking = _with_measurement(ranking, measured)
    ranking = workspace.signed(ranking)
    metrics = {
        "model": path.as_posix(),
        "labels": int(task.counts.sum()),
        "sources": model.provenance["sources"],
        "test_digest": test_digest and test_digest[:16],
        **_metrics(ranking, measured),
    }
    matches = {} if replay else image_matches(risks)
    alone = metrics["target_only_accuracy"]
    return TargetReport(ranking, mistakes, matches, measured, alone), metrics


def run_plans(params: Params) -> None:
    """Where the paper's experiment runs too, its risks are left to those stages."""
    if replay := replays_paper(Path()):
        defaults = {name: Params.model_fields[name].default for name in PAPER_SECTIONS}
        params = params.model_copy(update=defaults)
    results = {name: _run_target(params, name, replay) for name in params.plan_targets()}
    write_answers([section for section, _ in results.values()])
    write_json(layout.PLAN_METRICS, {name: metrics for name, (_, metrics) in results.items()})
    for name, (section, _) in results.items():
        print(f"{name}: {section.ranking.advice}")
