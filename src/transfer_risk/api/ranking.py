"""Forecast the best plan for a target, and rank its sources."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from transfer_risk.api.arguments import Sources, files_among, named, output_paths, with_plan
from transfer_risk.core.errors import InputError, collect_warnings
from transfer_risk.core.settings import SettingsLike
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.shares import Shares, shares_note
from transfer_risk.engine.sources import Source
from transfer_risk.forecast.goal import labels_for_goal
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import RiskPlanner, combination
from transfer_risk.reporting.advice import advise, next_steps
from transfer_risk.reporting.answers import Goal, PlanForecast, RankedSource, Ranking

Estimator = Literal["calibrated", "paper"]


def describe_plan(planner: RiskPlanner) -> PlanForecast:
    task, plan = planner.task, planner.best
    expected = planner.forecast(plan)
    return PlanForecast(
        expected_accuracy=expected.accuracy,
        interval=expected.estimate.interval,
        verdict=expected.verdict(planner.alone) if expected.fitted.source_weights else None,
        sources=expected.fitted.source_weights,
        encoders=expected.fitted.encoder_weights,
        method=plan.method,
        effort="quick" if plan == planner.quick(task.sources) else "thorough",
        input_transport=plan.transport.name,
        balanced_accuracy=float(expected.recalls.mean()),
        recall_by_class=dict(zip(task.classes, expected.recalls.tolist(), strict=True)),
        thorough_may_pay=planner.thorough_may_pay(),
    )


def _forecast_source(planner: RiskPlanner, source: Source) -> RankedSource:
    expected = planner.forecast(planner.quick([source]))
    return RankedSource(
        name=source.name,
        input_risk=None,
        output_risk=None,
        transfer_risk=1 - expected.accuracy,
        expected_accuracy=expected.accuracy,
        interval=expected.estimate.interval,
        verdict=expected.verdict(planner.alone),
        loss_without=planner.loss_without(source),
    )


def _with_risks(
    planner: RiskPlanner, source: Source, row: RankedSource, scores: bool
) -> RankedSource:
    task, risk = planner.task, planner.risks(source)
    row = replace(row, input_transport=risk.transport.name)
    if risk.input:
        row = replace(
            row,
            input_risk=risk.input.value,
            input_risk_method=risk.input.method,
            input_risk_standard_error=risk.input.standard_error,
        )
    if risk.output:
        row = replace(
            row,
            output_risk=risk.output.value,
            untuned_accuracy=risk.output.untuned_accuracy,
            names_look_shuffled=risk.output.renamed_accuracy is not None,
            risk_by_class=risk.output.explanation.by_class,
            confusions=risk.output.explanation.confusions,
        )
    if risk.output and planner.paper:
        first = risk.input.value if risk.input and all(one.data for one in task.sources) else 0
        combine = combination(task.settings.transfer_risk)
        row = replace(row, transfer_risk=combine(first, risk.output.value))
    return replace(row, scores=planner.scores(source)) if scores else row


def _notes(planner: RiskPlanner, ranked: list[RankedSource]) -> list[str]:
    notes = list(dict.fromkeys(planner.notes))
    if ranked and not planner.task.counts.any():
        notes.append("With no labels, shuffled or wrong class names in a source cannot be checked.")
    if planner.paper and any(source.input_risk is None for source in ranked):
        notes.append("A model has no input risk, so all sources are ranked on output risk alone.")
    if any(source.input_risk_method == "estimate" for source in ranked):
        notes.append("An input risk marked ~ is estimated from subsamples, and errs upward.")
    if planner.task.settings.transfer.depth != "head":
        notes.append("The forecast is for the head, before the backbone is tuned on the labels.")
    return notes + [
        f"The class names of {source.name} look shuffled, so it is not safe to use untuned."
        for source in ranked
        if source.names_look_shuffled
    ]


def answer(
    planner: RiskPlanner,
    shares: Shares = None,
    goal: float | None = None,
    scores: bool = False,
    risks: bool = True,
) -> Ranking:
    """Return all that is known of a task. Without `risks`, the paper's are left out."""
    task, plan, wanted = planner.task, describe_plan(planner), None
    expected, labels = planner.forecast(planner.best), int(task.counts.sum())
    ranked = [_forecast_source(planner, source) for source in task.sources]
    if risks:
        pairs = zip(task.sources, ranked, strict=True)
        ranked = [_with_risks(planner, source, row, scores) for source, row in pairs]
    ranked.sort(key=lambda source: source.transfer_risk)
    if goal is not None:
        weight = min(1.0, sum(plan.sources.values())) * float(expected.fitted.known.mean())
        wanted = Goal(
            goal, labels_for_goal(expected.accuracy, goal, labels, len(task.classes), weight)
        )
    alone = planner.alone.accuracy if planner.alone else None
    return Ranking(
        target=task.target.name,
        sources=ranked,
        advice=advise(plan, alone, ranked[0] if planner.paper and ranked else None),
        estimator="paper" if planner.paper else "calibrated",
        target_only_accuracy=alone,
        class_shares=dict(zip(task.classes, planner.shares.tolist(), strict=True)),
        class_shares_origin=task.share_origin,
        notes=[shares_note(shares, task.share_origin, labels), *_notes(planner, ranked)],
        skipped=task.skipped,
        plan=plan,
        goal=wanted,
        next_steps=next_steps(
            plan, wanted, expected.evidence.situation, labels, len(task.sample.pool)
        ),
    )


def rank(
    target: Data | None,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    shares: Shares = None,
    estimator: Estimator = "calibrated",
    scores: bool = False,
    risks: bool = True,
    goal: float | None = None,
    method: str | None = None,
    effort: str | None = None,
    encoders: Sequence[str] | None = None,
    report: str | Path | None = None,
    settings: SettingsLike = None,
) -> Ranking:
    """Return the plan that `train` would build, its forecast, and the sources, best first.

    Data is a folder, a label file, or (examples, labels). A source can also be `hf:NAME`,
    `model:PATH` or a Model. `shares` are the target's class shares, estimated by default.
    The calibrated transfer risk is the expected error after transfer; the paper's is
    C(input risk, output risk). `goal` asks how many more labels reach that accuracy, `scores` adds
    the rival scores, and `report` writes a page. Without `risks`, the paper's risks are left out,
    which saves most of the time after each round of labelling.
    """
    if estimator not in ("calibrated", "paper"):
        raise InputError(f"The estimator is {estimator!r}. Choose calibrated or paper.")
    if not risks and (scores or report or estimator == "paper"):
        raise InputError(
            "The scores, the page and the paper's estimator need the risks. Keep them."
        )
    if goal is not None and not 0 < goal < 1:
        raise InputError(f"The goal is {goal}. Give an accuracy between 0 and 1, such as 0.9.")
    chosen, given = (
        with_plan(settings, method=method, effort=effort, encoders=encoders),
        named(sources),
    )
    with collect_warnings() as warnings:
        task = read_task(chosen, target, given, unlabelled, shares)
        others = files_among([*given.values(), chosen.features.weights, *chosen.plan.encoders])
        [page] = output_paths([*task.inputs, *others], report)
        planner = RiskPlanner(task, estimator == "paper")
        ranking = replace(answer(planner, shares, goal, scores, risks), warnings=warnings)
    if page is not None:
        from transfer_risk.api.report import write_report  # matplotlib is slow to load

        data = {"target": target, "unlabelled": unlabelled} | {
            f"source {k}": v for k, v in given.items()
        }
        request = {key: str(one) for key, one in data.items() if isinstance(one, str | Path)}
        write_report(page, ranking, planner, request)
    return ranking
