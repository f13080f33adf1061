"""The typed answers that the API returns and the pages show."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class PlanForecast:
    """What `train` would build from the same arguments, and the accuracy to expect of it.

    `sources` and `encoders` give each one's weight. `interval` is meant to hold 90% of cases, and
    `verdict` compares the plan with the target alone. `thorough_may_pay` is None where that effort
    does not apply.
    """

    expected_accuracy: float
    interval: tuple[float, float]
    verdict: str | None
    sources: dict[str, float]
    encoders: dict[str, float]
    method: str
    effort: str = "quick"
    input_transport: str = "identity"
    balanced_accuracy: float | None = None
    recall_by_class: dict[str, float] = field(default_factory=dict)
    thorough_may_pay: bool | None = None


@dataclass(frozen=True)
class Goal:
    """About how many more labels reach an accuracy. None means that these encoders will not."""

    accuracy: float
    more_labels: int | None


@dataclass(frozen=True)
class RankedSource:
    """One candidate. Accuracies lie in [0, 1], and `interval` is meant to hold 90% of cases.

    `untuned_accuracy` is the source's own on the labelled images. `risk_by_class` and
    `confusions`, as (predicted, needed, share of images), say where the output risk lies.
    `loss_without` is the accuracy that the plan would lose without this source.
    """

    name: str
    input_risk: float | None
    output_risk: float | None
    transfer_risk: float
    expected_accuracy: float
    interval: tuple[float, float]
    verdict: str | None
    input_transport: str = "identity"
    input_risk_method: str | None = None
    input_risk_standard_error: float | None = None
    untuned_accuracy: float | None = None
    names_look_shuffled: bool = False
    risk_by_class: dict[str, float] = field(default_factory=dict)
    confusions: list[tuple[str, str, float]] = field(default_factory=list)
    scores: dict[str, float | None] = field(default_factory=dict)
    loss_without: float | None = None


@dataclass(frozen=True)
class Ranking:
    """The best plan, each source on its own with the best first, and what they rest on."""

    target: str
    sources: list[RankedSource]
    advice: str
    estimator: str
    target_only_accuracy: float | None = None
    class_shares: dict[str, float] = field(default_factory=dict)
    class_shares_origin: str = "counted"
    notes: list[str] = field(default_factory=list)
    skipped: int = 0
    plan: PlanForecast | None = None
    goal: Goal | None = None
    next_steps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Selection:
    """What to label next, the most useful first. `indices` are rows of the unlabelled pool.

    `names` are the images' paths or the rows' numbers. A suggestion is None where no classifier
    could be fitted yet.
    """

    indices: list[int]
    names: list[str]
    suggested_labels: list[str | None]
    probabilities: list[float | None]
    classes: tuple[str, ...]
    warnings: list[str] = field(default_factory=list)
