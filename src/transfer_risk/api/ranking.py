"""Forecast the best plan for a target, and rank its sources."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from transfer_risk.api.arguments import (
    Request,
    Sources,
    named,
    require_fraction,
    with_plan,
)
from transfer_risk.api.planning import TaskPlanner, planner_of, report_findings
from transfer_risk.api.ranking_numbers import rank_numbers
from transfer_risk.checks.columns import differences, importances
from transfer_risk.core.errors import InputError, collect_warnings
from transfer_risk.core.settings import SettingsLike
from transfer_risk.engine.shares import Shares, shares_note
from transfer_risk.engine.sources import Source
from transfer_risk.forecast.goal import labels_for_goal
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import RiskPlanner, combination
from transfer_risk.reporting.advice import (
    IN_PYTHON,
    Directions,
    advise,
    reasons_to_label,
    steps,
    with_paper_first,
)
from transfer_risk.reporting.answers import Goal, PlanForecast, RankedSource, Ranking

Estimator = Literal["calibrated", "paper"]


def describe_plan(planner: RiskPlanner) -> PlanForecast:
    task, plan = planner.task, planner.best
    expected = planner.forecast(plan)
    unused = "no_gain" if task.sources else None
    gain = expected.gain_over(planner.alone) if plan.sources else None
    frozen = planner.quick(task.sources), planner.quick(())
    return PlanForecast(
        expected_accuracy=expected.accuracy,
        interval=expected.estimate.interval,
        verdict=expected.verdict(planner.alone) if plan.sources else unused,
        sources={source.name: 0.0 for source in task.sources} | expected.fitted.source_weights,
        encoders=expected.fitted.encoder_weights,
        method=plan.method,
        effort=task.frozen_effort if plan in frozen else "thorough",
        input_transport=plan.transport.name,
        balanced_accuracy=float(expected.recalls.mean()),
        recall_by_class=dict(zip(task.classes, expected.recalls.tolist(), strict=True)),
        thorough_may_pay=planner.thorough_may_pay(),
        gain=gain.value if gain else None,
        gain_interval=gain.interval if gain else None,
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


def _goal(planner: RiskPlanner, goal: float) -> Goal:
    task, expected = planner.task, planner.forecast(planner.best)
    low, high = expected.estimate.interval
    weight = min(1.0, sum(expected.fitted.source_weights.values())) * expected.fitted.known.mean()
    likely, least, most = (
        labels_for_goal(accuracy, goal, int(task.counts.sum()), len(task.classes), float(weight))
        for accuracy in (expected.accuracy, high, low)
    )
    return Goal(goal, likely, (least, most))


def _alone_accuracy(planner: RiskPlanner, plan: PlanForecast) -> float | None:
    """The gain is the better checked figure, so the target alone is derived from it."""
    if planner.alone is None or plan.gain is None or plan.expected_accuracy is None:
        return planner.alone.accuracy if planner.alone else None
    return min(1.0, max(0.0, plan.expected_accuracy - plan.gain))


def _rank_classes(planner: RiskPlanner, goal: float | None, scores: bool, risks: bool) -> Ranking:
    task, plan = planner.task, describe_plan(planner)
    ranked = [_forecast_source(planner, source) for source in task.sources]
    if risks:
        pairs = zip(task.sources, ranked, strict=True)
        ranked = [_with_risks(planner, source, row, scores) for source, row in pairs]
    counted = shares_note(task.stated_shares, task.share_origin, int(task.counts.sum()))
    return Ranking(
        target=task.target.name,
        sources=ranked,
        advice="",
        estimator="paper" if planner.paper else "calibrated",
        target_only_accuracy=_alone_accuracy(planner, plan),
        class_shares=dict(zip(task.classes, planner.shares.tolist(), strict=True)),
        class_shares_origin=task.share_origin,
        notes=[counted, *_notes(planner, ranked)],
        plan=plan,
        goal=None if goal is None else _goal(planner, goal),
    )


def answer(
    planner: TaskPlanner,
    directions: Directions,
    goal: float | None = None,
    scores: bool = False,
    risks: bool = True,
) -> Ranking:
    """Return all that is known of a task. Without `risks`, the paper's are left out."""
    task, model = planner.task, planner.train(planner.best)
    share, suspects = report_findings(planner, model)
    if isinstance(planner, RiskPlanner):
        ranking = _rank_classes(planner, goal, scores, risks)
        checked = planner.forecast(planner.best).is_checked
    elif goal is not None or scores:
        raise InputError("The goal and the scores are for classes. Leave them out for numbers.")
    else:
        ranking = rank_numbers(planner)
        checked = planner.fit(planner.best).forecast.is_checked
    rows = [
        replace(row, differing_columns=differences(task, source.data))
        for source, row in zip(task.sources, ranking.sources, strict=True)
    ]
    ranking = replace(
        ranking,
        sources=sorted(rows, key=lambda row: (row.names_look_shuffled, row.transfer_risk)),
        skipped=task.skipped,
        unfamiliar_share=share,
        columns=importances(task, model),
        next_steps=reasons_to_label(ranking, int(task.counts.sum()), checked),
    )
    ranking = replace(ranking, advice=advise(ranking))
    if ranking.estimator == "paper" and rows:
        ranking = replace(ranking, advice=with_paper_first(ranking))
    return replace(ranking, steps=steps(ranking, directions, len(task.sample.pool), suspects))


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
    outcome: str | None = None,
    method: str | None = None,
    effort: str | None = None,
    encoders: Sequence[str] | None = None,
    describe: Mapping[str, str] | None = None,
    report: str | Path | None = None,
    settings: SettingsLike = None,
) -> Ranking:
    """Return the plan that `train` would build, its forecast, and the sources, best first.

    Data is a folder, a label file, or (examples, labels). A source can also be `hf:NAME`,
    `model:PATH` or a Model. `shares` are the target's class shares, estimated by default.
    The calibrated transfer risk is the expected error after transfer; the paper's is
    C(input risk, output risk). `goal` asks how many more labels reach that accuracy, `scores` adds
    the rival scores, and `report` writes a page. Without `risks`, the paper's risks are left out,
    which saves most of the time after each round of labelling. `outcome` is classes or number,
    and `describe` gives words for classes of images.
    """
    chosen = with_plan(
        settings, outcome, method=method, effort=effort, encoders=encoders, describe=describe
    )
    request = Request(target, named(sources), unlabelled, shares, chosen)
    return rank_request(request, IN_PYTHON, estimator, scores, risks, goal, report)


def rank_request(
    request: Request,
    directions: Directions,
    estimator: Estimator,
    scores: bool,
    risks: bool,
    goal: float | None,
    report: str | Path | None,
) -> Ranking:
    if estimator not in ("calibrated", "paper"):
        raise InputError(f"The estimator is {estimator!r}. Choose calibrated or paper.")
    if not risks and (scores or report or estimator == "paper"):
        raise InputError(
            "The scores, the page and the paper's estimator need the risks. Keep them."
        )
    require_fraction("The goal", goal)
    with collect_warnings() as warnings:
        task = request.read()
        [page] = request.outputs(task, report)
        planner = planner_of(task, estimator == "paper")
        ranking = replace(answer(planner, directions, goal, scores, risks), warnings=warnings)
    if page is not None:
        from transfer_risk.api.report import write_report  # matplotlib is slow to load

        write_report(page, ranking, planner, request.paths())
    return ranking
