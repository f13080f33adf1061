"""All that is known of a task, as a Ranking."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from transfer_risk.checks.columns import differences
from transfer_risk.checks.target import diagnose
from transfer_risk.core.errors import InputError
from transfer_risk.engine.fit import Fit
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Shares
from transfer_risk.forecast.accuracy import ClassJudgement
from transfer_risk.forecast.goal import plan_for_goal
from transfer_risk.forecast.splitter import WHOLE
from transfer_risk.outcomes.results import Goal
from transfer_risk.paper.interface import Score, SourceRisks, combination, gaussian_wasserstein_risk
from transfer_risk.reporting.advice import Directions, advise, reasons_to_label, steps
from transfer_risk.reporting.answers import PlanForecast, RankedSource, Ranking


def _plan_forecast(planner: Planner) -> PlanForecast:
    task, plan, fit = planner.task, planner.best, planner.fit(planner.best)
    recalls, used = {}, [source for source in plan.sources if source not in fit.harmful]
    if isinstance(fit.judgement, ClassJudgement):
        recalls = dict(zip(task.classes, fit.judgement.recalls(fit.decision).tolist(), strict=True))
    gain = fit.gain_over(planner.alone) if used and planner.alone else None
    effort = task.settings.plan.effort
    return PlanForecast(
        expected_accuracy=fit.promise.accuracy,
        expected_error=fit.forecast.error,
        interval=fit.promise.interval,
        decision=fit.promise.decision,
        baseline=fit.forecast.baseline,
        verdict=fit.verdict(planner.alone) if used else "no_gain" if task.sources else None,
        sources={source.name: 0.0 for source in task.sources} | fit.sources,
        left_out=[source.name for source in task.sources if source not in used],
        encoders=fit.encoders,
        members=fit.members,
        method=plan.method,
        effort="standard" if effort == "thorough" and not plan.tunes else effort,
        input_transport=plan.transport.name,
        balanced_accuracy=float(np.mean(list(recalls.values()))) if recalls else None,
        recall_by_class=recalls,
        positive=fit.positive,
        thorough_may_pay=planner.thorough_may_pay(),
        question=fit.forecast.question,
        gain=gain.value if gain else None,
        gain_interval=gain.interval if gain else None,
    )


def _loss_without(planner: Planner, source: Source, plan: PlanForecast) -> float | None:
    """Return the accuracy that the plan would lose without this source."""
    sources = planner.task.sources
    rest = [one for one in sources if one is not source]
    if plan.expected_accuracy is None:
        return None
    if source in planner.harmful:
        return 0.0
    if all(one in planner.harmful for one in rest):
        return plan.gain
    if not (any(one.classes for one in rest) or planner.task.counts.all()):
        return None
    whole, without = (planner.fit(planner.frozen(some)) for some in (sources, rest))
    return whole.forecast.value - without.forecast.value


def _source_row(planner: Planner, source: Source, plan: PlanForecast) -> RankedSource:
    fit = planner.fit(planner.frozen([source]))
    return RankedSource(
        name=source.name,
        input_risk=None,
        output_risk=None,
        transfer_risk=fit.forecast.loss,
        expected_accuracy=fit.forecast.accuracy,
        expected_error=fit.forecast.error,
        interval=fit.forecast.interval,
        verdict=fit.verdict(planner.frozen_alone),
        loss_without=_loss_without(planner, source, plan),
        differing_columns=differences(planner.task, source.data),
    )


def _with_gaussian_risk(planner: Planner, source: Source, row: RankedSource) -> RankedSource:
    """The plan stands in for the target's best model, which a few labels cannot give."""
    task, plan, materials = planner.task, planner.best, planner.materials
    own = source.data and materials.expert(
        materials.part(source, plan.encoders, WHOLE), plan.encoders
    )
    if not own:
        return row
    features = task.features(plan, task.sample)
    theirs, ours = own.model.values(features), planner.train(plan).head.values(features)
    risk = float(gaussian_wasserstein_risk(theirs.mean(), theirs.std(), ours.mean(), ours.std()))
    return replace(row, output_risk=risk, regret=max(risk, float(np.mean((theirs - ours) ** 2))))


def _with_risks(
    risks: SourceRisks, source: Source, row: RankedSource, scores: Mapping[str, Score] | None
) -> RankedSource:
    task, risk = risks.task, risks.of(source)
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
    if risk.output and risks.paper:
        first = risk.input.value if risk.input and all(one.data for one in task.sources) else 0
        combine = combination(task.settings.transfer_risk)
        row = replace(row, transfer_risk=combine(first, risk.output.value))
    if scores:
        found = risks.scores(source, scores)
        row = replace(row, scores=found.scores, score_seconds=found.seconds)
    return row


def _class_notes(risks: SourceRisks, rows: list[RankedSource]) -> list[str]:
    task = risks.task
    notes = [_shares_note(task.stated_shares, task.share_origin, int(task.counts.sum()))]
    notes += dict.fromkeys(risks.notes)
    if rows and not task.counts.any():
        notes.append("With no labels, shuffled or wrong class names in a source cannot be checked.")
    if rows and risks.planner.fit(risks.planner.best).decision.focus is not None:
        notes.append(
            "Sources are compared by the accuracy of the likeliest class, whatever it costs."
        )
    if risks.paper and any(source.input_risk is None for source in rows):
        notes.append("A model has no input risk, so all sources are ranked on output risk alone.")
    if any(source.input_risk_method == "estimate" for source in rows):
        notes.append("An input risk marked ~ is estimated from subsamples, and errs upward.")
    if task.settings.transfer.depth != "head":
        notes.append("The forecast is for the head, before the backbone is tuned on the labels.")
    return notes + [
        f"The class names of {source.name} look shuffled, so it is not safe to use untuned."
        for source in rows
        if source.names_look_shuffled
    ]


def _tie_note(planner: Planner, rows: list[RankedSource]) -> list[str]:
    """Say so if the labels cannot tell the source that looks best from the next."""
    if len(rows) < 2:
        return []
    sources = {source.name: source for source in planner.task.sources}
    first, second = (planner.fit(planner.frozen([sources[row.name]])) for row in rows[:2])
    if (gain := first.gain_over(second)) and gain.verdict == "transfer":
        return []
    return [f"The labels cannot tell {rows[0].name} from {rows[1].name}. Either may be better."]


def _goal(fit: Fit, goal: float) -> Goal:
    weight = min(1.0, sum(fit.sources.values())) * float(fit.known.mean())
    accuracies, counts = (fit.forecast.value, *fit.forecast.interval), fit.task.counts
    return plan_for_goal(goal, accuracies, int(counts.sum()), len(counts), weight)


def _alone_accuracy(planner: Planner, plan: PlanForecast) -> float | None:
    """The gain is the better checked figure, so the target alone is derived from it."""
    if planner.alone is None or plan.gain is None or plan.expected_accuracy is None:
        return planner.alone.forecast.accuracy if planner.alone else None
    return min(1.0, max(0.0, planner.fit(planner.best).forecast.value - plan.gain))


def answer(
    risks: SourceRisks,
    directions: Directions,
    goal: float | None = None,
    scores: Mapping[str, Score] | None = None,
    with_risks: bool = True,
) -> Ranking:
    """Without `with_risks`, the paper's risks are left out."""
    planner, task = risks.planner, risks.task
    model, fit = planner.train(planner.best), planner.fit(planner.best)
    diagnosis = diagnose(planner)
    task.workspace.warn(*diagnosis.warnings)
    if not model.classes and (goal is not None or scores or risks.paper):
        raise InputError("The goal, the scores and the estimator are for classes. Leave them out.")
    plan, rows = _plan_forecast(planner), []
    for source in task.sources:
        row = _source_row(planner, source, plan)
        if not model.classes:
            row = _with_gaussian_risk(planner, source, row)
        elif with_risks:
            row = _with_risks(risks, source, row, scores)
        rows.append(row)
    rows.sort(key=lambda row: (row.names_look_shuffled, row.transfer_risk))
    notes = ["An error is the root mean square error, in the outcome's own unit."]
    shares = {}
    wanted = None
    if isinstance(fit.judgement, ClassJudgement):
        notes = _class_notes(risks, rows)
        shares = dict(zip(task.classes, fit.judgement.shares.tolist(), strict=True))
        wanted = None if goal is None else _goal(fit, goal)
    advice = advise(plan, rows[0] if risks.paper and rows else None)
    reasons = reasons_to_label(plan, wanted, int(task.counts.sum()), fit.forecast.is_checked)
    has_pool = bool(len(task.pool))
    return Ranking(
        target=task.target.name,
        sources=rows,
        advice=advice,
        estimator="paper" if risks.paper else "calibrated",
        target_only_accuracy=_alone_accuracy(planner, plan),
        target_only_error=planner.alone.forecast.error if planner.alone else None,
        class_shares=shares,
        class_shares_origin=task.share_origin if shares else "counted",
        notes=[*notes, *fit.notes, *_tie_note(planner, rows), *reasons * (not has_pool)],
        skipped=task.skipped,
        plan=plan,
        goal=wanted,
        steps=steps(plan, advice, directions, reasons if has_pool else None, diagnosis.suspects),
        unfamiliar_share=diagnosis.unfamiliar_share,
        schema=task.target.schema,
        columns=model.provenance["columns"],
    )


def _shares_note(shares: Shares, origin: str, labels: int) -> str:
    if origin == "estimated":
        return "Class shares were estimated from the predictions; --shares sets them."
    if origin == "counted" or shares == "labels":
        return f"Class shares were counted from the {labels} labelled examples."
    return (
        "Class shares are equal, as given." if shares == "equal" else "Class shares are as given."
    )
