"""The forecast and the sources' rows, where the outcome is a number."""

import numpy as np

from transfer_risk.engine.numbers import NumberPlanner
from transfer_risk.engine.sources import Source
from transfer_risk.paper.interface import gaussian_wasserstein_risk
from transfer_risk.reporting.answers import PlanForecast, RankedSource, Ranking


def _row(planner: NumberPlanner, source: Source) -> RankedSource:
    """The plan stands in for the target's best model, which a few labels cannot give."""
    task, plan = planner.task, planner.best
    own, gain = planner.fit(task.plan([source])).forecast, planner.gain([source])
    expert, risk, regret = planner.expert(source, plan), None, None
    if expert:
        features = task.target.joined(plan.encoders, rows=task.sample.rows)
        theirs, ours = expert.model.values(features), planner.fit(plan).head.values(features)
        risk = float(
            gaussian_wasserstein_risk(theirs.mean(), theirs.std(), ours.mean(), ours.std())
        )
        regret = max(risk, float(np.mean((theirs - ours) ** 2)))
    return RankedSource(
        name=source.name,
        input_risk=None,
        output_risk=risk,
        transfer_risk=own.error,
        expected_accuracy=None,
        interval=own.interval,
        verdict=gain.verdict if gain else None,
        expected_error=own.error,
        regret=regret,
    )


def rank_numbers(planner: NumberPlanner) -> Ranking:
    task = planner.task
    fit, gain = planner.fit(planner.best), planner.gain(task.sources)
    plan = PlanForecast(
        expected_accuracy=None,
        interval=fit.forecast.interval,
        verdict=gain.verdict if gain else None,
        sources=fit.weights,
        encoders=planner.encoder_weights(planner.best),
        method=planner.best.method,
        effort=task.frozen_effort,
        gain=gain.value if gain else None,
        gain_interval=gain.interval if gain else None,
        expected_error=fit.forecast.error,
    )
    return Ranking(
        target=task.target.name,
        sources=[_row(planner, source) for source in task.sources],
        advice="",
        estimator="calibrated",
        notes=["An error is the root mean square error, in the outcome's own unit."],
        plan=plan,
        target_only_error=planner.alone.forecast.error if planner.alone else None,
    )
