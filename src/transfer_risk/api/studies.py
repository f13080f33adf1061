"""A study's plan stage: what `rank`, `train`, `evaluate` and `label-next` give, for each target."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.api.evaluation import Measurement, with_pictures
from transfer_risk.api.labelling import sheet_page, sheet_rows, sheet_text
from transfer_risk.api.ranking import answer
from transfer_risk.api.report import held_out_mistakes, image_matches
from transfer_risk.core.errors import collect_warnings
from transfer_risk.core.storage import write_json, write_text
from transfer_risk.data.examples import Examples, split_examples
from transfer_risk.engine.choosing import choose
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.model import save_model
from transfer_risk.modalities.domain import Domain, join
from transfer_risk.paper.interface import RiskPlanner
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.answers import write_answers
from transfer_risk.pipeline.params import Params
from transfer_risk.pipeline.paths import added_labels, locate, relative_to, study_root
from transfer_risk.reporting.advice import advise_on_measurement
from transfer_risk.reporting.page import Section
from transfer_risk.study.definition import PAPER_SECTIONS, replays_paper
from transfer_risk.study.stamps import content_digest


def _target_and_test(
    params: Params, name: str, replay: bool
) -> tuple[Domain, Domain | None, str | None]:
    """Return the target, its test set, and a digest that changes when the test data does."""
    workspace = Workspace(params.settings())
    files = [locate(params.domains[name]), *added_labels(name)]
    parts = [workspace.read(name, file) for file in files]
    if name in params.unlabelled:
        parts.append(workspace.read(name, locate(params.unlabelled[name]), labelled=False))
    target = join(name, parts)
    if name in params.tests:
        test = workspace.read(f"the test set of {name}", locate(params.tests[name]))
        return target, test, content_digest(test)
    if not params.split.hide_from_plan:
        return target, None, content_digest(target) if replay else None  # the replay tests on it
    [data] = workspace.load([target])
    examples = Examples(np.empty((len(data), 0)), data.labels, data.classes, data.digests)
    split = split_examples(examples, params.split, params.seeds[0])
    hidden = data.domain.take(np.r_[split.unlabelled, np.flatnonzero(data.labels < 0)])
    pool = join(name, [data.domain.take(split.labelled), hidden.without_labels()])
    return pool, data.domain.take(split.test) if len(split.test) else None, content_digest(target)


def _write_label_sheet(planner: RiskPlanner, count: int) -> None:
    task, name = planner.task, planner.task.target.name
    choice, home = choose(task, count, lambda _: planner), study_root() / layout.LABELS / name
    rows = sheet_rows(task, choice, lambda path: relative_to(home, (study_root() / path).resolve()))
    write_text(layout.LABEL_NEXT / f"{name}.csv", sheet_text(rows))
    if rows:
        write_text(layout.LABEL_NEXT / f"{name}.html", sheet_page(task, choice, rows))


def _run_target(params: Params, name: str, replay: bool) -> tuple[Section, dict[str, Any]]:
    measured = alone = None
    path = layout.PLANS / name / "model.safetensors"
    with collect_warnings() as warnings:
        target, test, test_digest = _target_and_test(params, name, replay)
        sources = {source: locate(params.domains[source]) for source in params.plan_targets()[name]}
        task = read_task(params.settings(), target, sources, seed=params.seeds[0])
        planner = RiskPlanner(task)
        ranking, model = answer(planner, risks=not replay), planner.train(planner.best)
        save_model(model.self_contained(), path)
        _write_label_sheet(planner, params.label_next.count)
        mistakes = held_out_mistakes(planner)
        if test is not None:
            found = Measurement(task.workspace, model, test)
            measured, mistakes = found.evaluation(), with_pictures(found.data, found.mistakes)
            if sources and task.counts.all():
                without = Measurement(task.workspace, planner.train(task.plan(())), test)
                alone = without.evaluation().accuracy
    plan = ranking.plan
    assert plan is not None
    if measured:
        ranking = replace(ranking, advice=advise_on_measurement(plan, measured.accuracy, alone))
        # The rows' verdicts are forecasts, which the measurement has overtaken.
        ranking = replace(ranking, sources=[replace(row, verdict=None) for row in ranking.sources])
    figures = {
        "expected_accuracy": plan.expected_accuracy,
        "interval_low": plan.interval[0],
        "interval_high": plan.interval[1],
        "accuracy": measured.accuracy if measured else None,
        "target_only_accuracy": alone,
    }
    metrics = {
        "model": path.as_posix(),
        **{key: None if value is None else round(value, 6) for key, value in figures.items()},
        "labels": int(task.counts.sum()),
        "sources": model.provenance["sources"],
        "test_digest": test_digest and test_digest[:16],
    }
    matches = {} if replay else image_matches(planner)
    return Section(replace(ranking, warnings=warnings), mistakes, matches, measured, alone), metrics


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
