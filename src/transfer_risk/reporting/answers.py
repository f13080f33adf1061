"""The typed answers that the API returns and the pages show."""

from dataclasses import dataclass, field

from transfer_risk.data.schema import Schema
from transfer_risk.outcomes.results import Answer, DecisionFigures, Goal, MemberScore, Question


@dataclass(frozen=True)
class PlanForecast:
    """What `train` would build from the same arguments, and the accuracy to expect of it.

    `sources` and `encoders` give each one's weight. `interval` is meant to hold 90% of cases, and
    `verdict` compares the plan with the target alone. `thorough_may_pay` is None where that effort
    does not apply. `gain` is what the sources add, with its own interval, or None where no label
    can check it. For numbers, `expected_error` is the root mean square error, and `interval`
    bounds that. `baseline` is the figure for always giving the commonest class, or the mean.
    `members` are the stack's learners, and `left_out` the sources that the model does without.
    `positive` is the class that was named, or else the rarer of two. `question` says which
    examples the forecast is for. With costs or a positive class, `decision` has their figures.
    """

    expected_accuracy: float | None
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

    gain: float | None = None
    gain_interval: tuple[float, float] | None = None
    expected_error: float | None = None
    baseline: float | None = None
    members: dict[str, MemberScore] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    positive: str | None = None
    question: Question | None = None
    decision: DecisionFigures | None = None


@dataclass(frozen=True)
class Advice:
    """What to do, why, and the command that does it."""

    decision: str
    reason: str
    command: str


@dataclass(frozen=True)
class RankedSource:
    """One candidate. Accuracies lie in [0, 1], and `interval` is meant to hold 90% of cases.

    `untuned_accuracy` is the source's own on the labelled images. `risk_by_class` and
    `confusions`, as (predicted, needed, share of images), say where the output risk lies.
    `loss_without` is the accuracy that the plan would lose without this source.
    `differing_columns` are in deviations. For numbers, `output_risk` is the paper's Gaussian risk,
    which is at most the `regret`, and `transfer_risk` is the `expected_error`. `score_seconds` is
    the time that each of the `scores` took.
    """

    name: str
    input_risk: float | None
    output_risk: float | None
    transfer_risk: float
    expected_accuracy: float | None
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

    differing_columns: dict[str, float] = field(default_factory=dict)
    expected_error: float | None = None
    regret: float | None = None
    score_seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Ranking(Answer):
    """The best plan, each source on its own with the best first, and what they rest on.

    `steps` say what to do, and `columns` how much each of a table's columns matters.
    `unfamiliar_share` is the part of the pool that fits no class, which the forecast leaves out.
    """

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
    steps: list[Advice] = field(default_factory=list)
    unfamiliar_share: float | None = None
    columns: dict[str, float] = field(default_factory=dict)
    target_only_error: float | None = None
    schema: Schema = field(default_factory=Schema)


@dataclass(frozen=True)
class Selection(Answer):
    """What to label next, the most useful first. `indices` are rows of the unlabelled pool.

    `names` are the images' paths or the rows' numbers. A suggestion is None where no classifier
    could be fitted yet. `sheet` is the CSV to fill in, unless the images are not files.
    """

    indices: list[int]
    names: list[str]
    suggested_labels: list[str | None]
    probabilities: list[float | None]
    classes: tuple[str, ...]
    sheet: str | None = None


@dataclass(frozen=True)
class Suspect:
    """A row of the target whose label is worth a second look."""

    row: int
    name: str
    label: str
    suggested_label: str
    doubt: float
    text: str | None = None
    place: str = ""
    cells: dict[str, str] = field(default_factory=dict)  # of a table's row


@dataclass(frozen=True)
class Findings(Answer):
    """What is wrong with a target's data.

    `doubt` is the chance that each row's label is wrong, and is 0 for a row with none. `copies`,
    `conflicts` and `unfamiliar` hold groups of names. A conflict is copies with different labels.
    `misspelt` maps a class to the one that was probably meant. `places` has the three kinds of
    groups again, as a person finds their examples. `most_doubted` are the first labels to read,
    even where none is a suspect.
    """

    target: str
    doubt: list[float]
    suspects: list[Suspect]
    copies: list[list[str]]
    conflicts: list[list[str]]
    misspelt: dict[str, str]
    unfamiliar_share: float | None
    unfamiliar: list[list[str]]
    most_doubted: list[Suspect] = field(default_factory=list)
    places: dict[str, list[list[str]]] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)


@dataclass(frozen=True)
class ColumnChange:
    """What happened to a column, and its `importance` to the model.

    The `change` is `gaps`, `new values`, `shift`, `scale` or `missing`.
    """

    column: str
    change: str
    detail: str
    importance: float


@dataclass(frozen=True)
class Drift(Answer):
    """How new examples differ from those that a model was built on.

    `input_risk` is W1 on features between examples of equal predicted classes, and `floor` is its
    value with no drift. `output_risk` is W1 between the two laws of predictions, so for classes it
    is the change in their shares. `interval` bounds the accuracy, or for numbers the error. After a
    drift, no forecast holds, so those are None. `columns` are the ones of a table that changed,
    the most harmful first.
    """

    drifted: bool
    input_risk: float
    floor: float
    output_risk: float
    unfamiliar_share: float | None
    expected_accuracy: float | None
    interval: tuple[float, float] | None
    examples: int
    class_shares: dict[str, float] = field(default_factory=dict)
    expected_error: float | None = None
    columns: list[ColumnChange] = field(default_factory=list)
