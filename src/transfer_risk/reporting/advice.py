"""The sentences that tell a user what the figures mean and what to do."""

import shlex
from collections.abc import Mapping, Sequence

from transfer_risk.data.classes import some_of
from transfer_risk.outcomes.results import Difference, Evaluation
from transfer_risk.reporting.answers import Advice, Goal, PlanForecast, Ranking
from transfer_risk.reporting.text import amount, amounts, expectation, percent

# For each action that can be taken where the user is: its decision, and its command.
Directions = Mapping[str, tuple[str, str]]
_DECISIONS = {
    "train": "Train the model.",
    "train_alone": "Train on the target alone.",
    "label": "Label more examples.",
    "check": "Look again at the doubted labels.",
    "thorough": "Try the thorough effort.",
}
_WIDE = 0.2  # an interval that calls for an explanation


def _directions(**commands: str) -> Directions:
    return {action: (_DECISIONS[action], command) for action, command in commands.items()}


IN_PYTHON = _directions(
    train="transfer_risk.train(target, sources=sources, unlabelled=unlabelled)",
    train_alone="transfer_risk.train(target, unlabelled=unlabelled)",
    label="transfer_risk.label_next(target, sources, unlabelled=unlabelled)",
    check="transfer_risk.check(target, sources, unlabelled=unlabelled)",
    thorough='transfer_risk.rank(target, sources, unlabelled=unlabelled, effort="thorough")',
)


def on_command_line(flags: Sequence[str], sources: Sequence[str]) -> Directions:
    def line(command: str, *more: str) -> str:
        return shlex.join(["transfer-risk", command, *flags, *more])

    output = "--output", "model.safetensors"
    return _directions(
        train=line("train", *sources, *output),
        train_alone=line("train", *output),
        label=line("label", *sources),
        check=line("check", *sources),
        thorough=line("rank", *sources, "--effort", "thorough"),
    )


def in_study(model: str, data: str, page: str, labels: str) -> Directions:
    return {
        "train": ("Use the model.", shlex.join(["transfer-risk", "predict", model, data])),
        "label": (f"Label on {page}, save the CSV in {labels}/, and run again.", "dvc repro"),
        "thorough": (_DECISIONS["thorough"], "dvc exp run -S plan.effort=thorough"),
    }


def _used_sources(ranking: Ranking, plan: PlanForecast) -> str:
    """Name the sources that have weight, less any that the plan would be better without."""
    harmful = {row.name for row in ranking.sources if (row.loss_without or 0) < -0.0005}
    names = sorted(plan.sources, key=lambda name: -plan.sources[name])
    used = [name for name in names if plan.sources[name] >= 0.05 and name not in harmful]
    return " and ".join(some_of(used, 3).rsplit(", ", 1) if len(used) < 4 else [some_of(used, 3)])


def _gain(plan: PlanForecast) -> str:
    assert plan.gain is not None and plan.gain_interval is not None
    if plan.expected_accuracy is None:
        return f"a fall in the error of {amount(plan.gain)} ({amounts(plan.gain_interval)})"
    low, high = (f"{100 * end:+.0f}" for end in plan.gain_interval)
    return f"{100 * plan.gain:+.0f} points ({low} to {high})"


def advise(ranking: Ranking) -> str:
    """Return the answer. It quotes no figure of the target alone that the labels cannot check."""
    plan = ranking.plan
    assert plan is not None
    expected = expectation(plan.expected_accuracy, plan.expected_error, plan.interval)
    names = _used_sources(ranking, plan) or "the sources"
    if not ranking.sources:
        return f"Train on the target alone: expect {expected}."
    if plan.verdict == "no_gain":
        return (
            f"No source helps, so the plan is no better than the target alone: expect {expected}."
        )
    if plan.gain is None:
        return f"Transfer from {names}: expect {expected}, and label some examples to check that."
    advice = f"Transfer from {names}: expect {expected}."
    if plan.verdict == "transfer":
        return f"{advice} Against the target alone, that is {_gain(plan)}."
    return f"{advice} These labels cannot tell that from the target alone: it is {_gain(plan)}."


def with_paper_first(ranking: Ranking) -> str:
    first = ranking.sources[0]
    return (
        f"The paper's risk puts {first.name} first, which on its own should reach "
        f"{first.expected_accuracy:.0%}. The plan is chosen by expected accuracy. {ranking.advice}"
    )


def advise_on_measurement(plan: PlanForecast, found: Evaluation, alone: Difference | None) -> str:
    """Where a test set has spoken, the advice follows it and not the forecast."""
    reached = (
        f"an error of {amount(found.error)}" if found.accuracy is None else percent(found.accuracy)
    )
    expected = expectation(plan.expected_accuracy, plan.expected_error, plan.interval)
    advice = f"The plan reached {reached} on the test set, and the forecast was {expected}."
    if alone is None:
        return advice
    other = amount(alone.other_error) if found.accuracy is None else percent(alone.other_accuracy)
    if not alone.beyond_noise:
        return f"{advice} The target alone reached {other}, which is within the noise of that."
    helped = (alone.difference > 0) == (found.accuracy is not None)
    effect = "helped" if helped else "did not help"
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
    return f"Reaching {wanted} takes about {goal.more_labels} more labels ({span})."


def reasons_to_label(ranking: Ranking, labels: int, checked: bool) -> list[str]:
    """Say why a wide interval is wide, and how far off the goal is."""
    plan, reasons = ranking.plan, []
    assert plan is not None
    if plan.interval[1] - plan.interval[0] > _WIDE * (2 * (plan.expected_error or 0.5)):
        cause = f"only {labels} labels check the predictions"
        if not checked:
            cause = (
                "too few labels can be held out" if labels else "no label checks the predictions"
            )
        reasons.append(f"The interval is wide because {cause}. More labels would narrow it.")
    return [*reasons, goal_sentence(ranking.goal, labels)] if ranking.goal else reasons


def steps(ranking: Ranking, directions: Directions, pool: int, suspects: int) -> list[Advice]:
    """Return what to do, in order. `next_steps` must already hold the reasons to label."""
    plan = ranking.plan
    assert plan is not None
    alone = plan.verdict == "no_gain" and "train_alone" in directions
    reasons = {"train_alone" if alone else "train": ranking.advice}
    if suspects:
        reasons["check"] = f"{suspects} label(s) look wrong, which also lowers the forecast."
    if pool:
        usual = "The examples that would teach the most come first."
        reasons["label"] = " ".join(ranking.next_steps) or usual
    if plan.thorough_may_pay:
        reasons["thorough"] = "Errors remain, and the sources are large enough to tune on."
    return [
        Advice(directions[action][0], reason, directions[action][1])
        for action, reason in reasons.items()
        if action in directions
    ]
