"""The sentences that tell a user what the figures mean and what to do."""

from transfer_risk.reporting.answers import Goal, PlanForecast, RankedSource
from transfer_risk.reporting.text import span

_WIDE = 0.2  # an interval that calls for an explanation


def _listed(names: list[str]) -> str:
    if len(names) > 4:
        return f"{', '.join(names[:3])} and {len(names) - 3} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def used_sources(plan: PlanForecast) -> str | None:
    names = sorted(plan.sources, key=lambda name: -plan.sources[name])
    used = [name for name in names if plan.sources[name] >= 0.05]
    return _listed(used) if used else None


def advise(plan: PlanForecast, alone: float | None, paper_first: RankedSource | None = None) -> str:
    """Return the answer, given the expected accuracy of the target alone."""
    expected = f"about {plan.expected_accuracy:.0%} accuracy ({span(plan.interval)})"
    names = used_sources(plan)
    if not plan.sources:
        advice = f"Train on the target alone: expect {expected}."
    elif names is None:
        advice = f"No source helps, so the plan rests on the target alone: expect {expected}."
    elif alone is None:
        advice = f"Transfer from {names}: expect {expected}, and label some examples to check that."
    elif plan.verdict == "transfer":
        advice = f"Transfer from {names}: expect {expected}, against {alone:.0%} without a source."
    elif plan.verdict == "no_gain":
        advice = f"Train on the target alone: expect {alone:.0%}, against {expected} with {names}."
    else:
        advice = (
            f"With {names}, expect {expected}. These labels cannot tell that from the target "
            f"alone, at {alone:.0%}."
        )
    if paper_first is None:
        return advice
    return (
        f"The paper's risk puts {paper_first.name} first, which on its own should reach "
        f"{paper_first.expected_accuracy:.0%}. The plan is chosen by expected accuracy. {advice}"
    )


def advise_on_measurement(plan: PlanForecast, accuracy: float, alone: float | None) -> str:
    """Where a test set has spoken, the advice follows it and not the forecast."""
    advice = (
        f"The plan reached {accuracy:.1%} on the test set, and the forecast was "
        f"{plan.expected_accuracy:.0%} ({span(plan.interval)})."
    )
    if alone is None:
        return advice
    if accuracy > alone:
        return f"{advice} The sources helped, since the target alone reached {alone:.1%}."
    return f"{advice} The sources did not help, since the target alone reached {alone:.1%}."


def next_steps(
    plan: PlanForecast, goal: Goal | None, situation: str, labels: int, pool: int
) -> list[str]:
    """Say why a wide interval is wide, and what would narrow it or raise the accuracy."""
    steps = []
    if plan.interval[1] - plan.interval[0] > _WIDE:
        cause = {
            "no_labels": "no label checks the predictions",
            "unchecked": "most classes have no second label to check the first against",
        }.get(situation, f"only {labels} labels check the predictions")
        cure = "More labels" if pool else "More labels, and unlabelled examples,"
        steps.append(f"The interval is wide because {cause}. {cure} would narrow it.")
    if goal and goal.more_labels is None:
        steps.append(
            f"These encoders are unlikely to reach {goal.accuracy:.0%} with any modest number of "
            "labels. Try another encoder or a closer source."
        )
    elif goal and goal.more_labels:
        steps.append(f"Reaching {goal.accuracy:.0%} takes about {goal.more_labels} more labels.")
    elif goal:
        steps.append(f"The plan is already expected to reach {goal.accuracy:.0%}.")
    if plan.thorough_may_pay is not None:
        steps.append(f"--effort thorough is {'' if plan.thorough_may_pay else 'un'}likely to pay.")
    if pool:
        steps.append("`transfer-risk label-next` chooses the examples to label next.")
    return steps
