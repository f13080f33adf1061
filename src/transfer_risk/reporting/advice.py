"""The sentences that tell a user what the figures mean and what to do."""

import shlex
from collections.abc import Mapping, Sequence

from transfer_risk.core.wording import counted, some_of
from transfer_risk.outcomes.results import DecisionFigures, Difference, Evaluation, Goal
from transfer_risk.reporting.answers import Advice, PlanForecast, RankedSource
from transfer_risk.reporting.text import (
    amount,
    baseline_text,
    decision_text,
    expectation,
    other_text,
    percent,
)

# Each action that can be taken where the user is, with its decision and its command.
Directions = Mapping[str, tuple[str, str]]

_DECISIONS = {
    "train": "Train the model.",
    "label": "Label more examples.",
    "check": "Look again at the doubted labels.",
    "thorough": "Try the thorough effort.",
}
USE = "Use the model."
NOT_YET = "Do not rely on this model yet."
_TIE = 0.005  # with the baseline
_WIDE = 0.2  # an interval that calls for an explanation


def _directions(**commands: str) -> dict[str, tuple[str, str]]:
    return {action: (_DECISIONS[action], command) for action, command in commands.items()}


_ARGUMENTS = "target, sources, unlabelled=unlabelled"
IN_PYTHON = _directions(
    train=f"transfer_risk.train({_ARGUMENTS})",
    label=f"transfer_risk.label_next({_ARGUMENTS})",
    check=f"transfer_risk.check({_ARGUMENTS})",
    thorough=f'transfer_risk.rank({_ARGUMENTS}, effort="thorough")',
)


def on_command_line(flags: Sequence[str]) -> Directions:
    """`train` leaves the harmful sources out by itself, so every command takes them all."""

    def line(command: str, *more: str) -> str:
        return shlex.join(["transfer-risk", command, *flags, *more])

    return _directions(
        train=line("train", "--output", "model.safetensors"),
        label=line("label"),
        check=line("check"),
        thorough=line("rank", "--effort", "thorough"),
    )


def in_study(predict: Sequence[str], check: Sequence[str], page: str, labels: str) -> Directions:
    """`predict` and `check` are the arguments of those commands."""
    return {
        "train": (USE, shlex.join(["transfer-risk", "predict", *predict])),
        "label": (f"Label on {page}, save the CSV in {labels}/, and run again.", "dvc repro"),
        "check": (_DECISIONS["check"], shlex.join(["transfer-risk", "check", *check])),
        "thorough": (_DECISIONS["thorough"], "dvc exp run -S plan.effort=thorough"),
    }


def beats_baseline(
    accuracy: float | None,
    error: float | None,
    baseline: float | None,
    decision: DecisionFigures | None,
) -> bool:
    if decision is not None:
        return decision.beats_baseline
    if baseline is None:
        return True
    return (error or 0) < (1 - _TIE) * baseline if accuracy is None else accuracy > baseline + _TIE


def _used_sources(plan: PlanForecast) -> str:
    """Name every source that the model learns from, the weightiest first."""
    used = [
        name
        for name in sorted(plan.sources, key=plan.sources.__getitem__, reverse=True)
        if name not in plan.left_out
    ]
    return " and ".join(some_of(used, 5).rsplit(", ", 1)) if len(used) < 6 else some_of(used, 5)


def _gain(plan: PlanForecast) -> str:
    assert plan.gain is not None and plan.gain_interval is not None
    if plan.expected_accuracy is None:
        least, most = ("+" * (end < 0) + amount(-end) for end in plan.gain_interval[::-1])
        change = "+" * (plan.gain < 0) + amount(-plan.gain)
        return f"a change in the error of {change} ({least} to {most})"
    gain, low, high = (round(100 * one) for one in (plan.gain, *plan.gain_interval))
    return f"{gain:+} point{'s' * (abs(gain) != 1)} ({low:+} to {high:+})"


def _plan_advice(plan: PlanForecast) -> str:
    expected = expectation(plan.expected_accuracy, plan.expected_error, plan.interval)
    expected += f" for {plan.question}{baseline_text(plan.expected_accuracy, plan.baseline)}"
    if not plan.sources:
        return f"Train on the target alone: expect {expected}."
    if plan.verdict == "no_gain":
        return (
            f"No source helps, so the plan is no better than the target alone: expect {expected}."
        )
    advice = f"Transfer from {_used_sources(plan)}: expect {expected}."
    if plan.gain is None:
        return f"{advice} Label some examples to check that."
    if plan.verdict == "transfer":
        return f"{advice} Against the target alone, that is {_gain(plan)}."
    return f"{advice} These labels cannot tell that from the target alone: it is {_gain(plan)}."


def advise(plan: PlanForecast, paper_first: RankedSource | None) -> str:
    """Return the answer. It quotes no figure of the target alone that the labels cannot check."""
    advice = _plan_advice(plan)
    if plan.decision is not None:
        advice += f" {decision_text(plan.decision)}"
    elif plan.positive is not None:
        advice += f" It should find {plan.recall_by_class[plan.positive]:.0%} of {plan.positive!r}."
    if paper_first is None:
        return advice
    return (
        f"The paper's risk puts {paper_first.name} first, which on its own should reach "
        f"{paper_first.expected_accuracy:.0%}. The plan is chosen by expected accuracy. {advice}"
    )


def advise_on_measurement(plan: PlanForecast, found: Evaluation, alone: Difference | None) -> str:
    """Where a test set has spoken, the advice follows it and not the forecast."""
    reached = (
        f"an error of {amount(found.error)}" if found.accuracy is None else percent(found.accuracy)
    )
    expected = expectation(plan.expected_accuracy, plan.expected_error, plan.interval)
    reached += f" on the test set{baseline_text(found.accuracy, found.baseline)}"
    advice = f"The plan reached {reached}. The forecast was {expected}."
    advice += f" {decision_text(found.decision)}" if found.decision else ""
    if alone is None:
        return advice
    other = other_text(alone)
    if not alone.beyond_noise:
        return f"{advice} The target alone reached {other}, which is within the noise of that."
    effect = "helped" if alone.is_better else "did not help"
    return f"{advice} The sources {effect}, since the target alone reached {other}."


def goal_sentence(goal: Goal, labels: int) -> str:
    wanted = f"{goal.accuracy:.0%}"
    if not labels:
        return f"Label about three examples of each class first, to see how far off {wanted} is."
    if goal.more_labels is None:
        return (
            f"These encoders are unlikely to reach {wanted} with any modest number of labels. Try "
            "another encoder or a closer source."
        )
    if not goal.more_labels:
        return f"The plan is already expected to reach {wanted}."
    least, most = goal.span
    span = f"at least {least}" if least else "perhaps none, and perhaps far more"
    if most is not None:
        span = f"from {least} to {most}"
    return f"Reaching {wanted} takes about {counted(goal.more_labels, 'more label')} ({span})."


def reasons_to_label(
    plan: PlanForecast, goal: Goal | None, labels: int, checked: bool
) -> list[str]:
    """Say why a wide interval is wide, and how far off the goal is."""
    reasons = []
    if plan.interval[1] - plan.interval[0] > _WIDE * (2 * (plan.expected_error or 0.5)):
        cause = f"the predictions are checked by only {counted(labels, 'label')}"
        if "groups" in str(plan.question):
            cause += ", and those of one group count as fewer"
        if "later" in str(plan.question):
            cause += ", and later rows may differ"
        if not checked:
            cause = (
                "too few labels can be held out" if labels else "no label checks the predictions"
            )
        reasons.append(f"The interval is wide because {cause}. More labels would narrow it.")
    return [*reasons, goal_sentence(goal, labels)] if goal else reasons


def steps(
    plan: PlanForecast,
    advice: str,
    directions: Directions,
    to_label: list[str] | None,
    suspects: int,
) -> list[Advice]:
    """Return what to do, in order. `to_label` has the reasons to label, if there is a pool."""
    actions, reasons = dict(directions), {"train": advice}
    if not beats_baseline(
        plan.expected_accuracy, plan.expected_error, plan.baseline, plan.decision
    ):
        actions["train"] = NOT_YET, actions["train"][1]
    if suspects:
        reasons["check"] = f"{counted(suspects, 'label')} may be wrong, which lowers the forecast."
    if to_label is not None:
        reasons["label"] = (
            " ".join(to_label) or "The examples that would teach the most come first."
        )
    if plan.thorough_may_pay:
        reasons["thorough"] = "Errors remain, and the tuned network leads, so more tuning may pay."
    return [Advice(actions[name][0], reason, actions[name][1]) for name, reason in reasons.items()]
