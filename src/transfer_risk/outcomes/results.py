"""The typed results of a model on new examples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from transfer_risk.core.wording import counted, printable, some_of
from transfer_risk.data.writing import rows_of

Question = Literal["new rows like these", "new groups", "later dates", "new groups on later dates"]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 90% interval."""

    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class DecisionFigures:
    """How labels fare under the `costs`, or under the `threshold` of the `positive` class.

    Without one that was named, `positive` is the class that is dearest to miss. `cost` is that of
    an average example. `baseline` is the cost of always giving the cheapest label, or with no
    costs, the `f1` of always giving the class. A figure is None where nothing is there to count.
    """

    positive: str
    costs: dict[str, float]
    threshold: float | None
    cost: Estimate | None
    recall: Estimate | None
    precision: Estimate | None
    f1: Estimate
    baseline: float

    @property
    def beats_baseline(self) -> bool:
        return self.cost.value < self.baseline if self.cost else self.f1.value > self.baseline


@dataclass(frozen=True)
class Forecast:
    """The accuracy to expect of a model or, for numbers, its root mean square `error`.

    `interval` is meant to hold that figure in 90% of cases. `baseline` is the same figure for
    always giving the commonest class, or the mean. `is_checked` says that held-out labels stand
    behind the forecast. `question` says which examples it is for, and is None in an older model.
    With costs or a positive class, `decision` has their figures, and the accuracy is that of the
    labels which they give.
    """

    accuracy: float | None
    interval: tuple[float, float]
    error: float | None = None
    baseline: float | None = None
    is_checked: bool = True
    question: Question | None = None
    decision: DecisionFigures | None = None

    @property
    def value(self) -> float:
        """The accuracy, or else the error."""
        return (self.error or 0.0) if self.accuracy is None else self.accuracy

    @property
    def loss(self) -> float:
        """The error rate, or else the error. Less is better."""
        return self.value if self.accuracy is None else 1 - self.accuracy


@dataclass(frozen=True)
class Goal:
    """About how many more labels reach an accuracy. None means that these encoders will not.

    `span` holds the numbers for the two ends of the forecast's interval.
    """

    accuracy: float
    more_labels: int | None

    span: tuple[int | None, int | None] = (None, None)


@dataclass(frozen=True)
class Receipt:
    """What was read from one set of examples."""

    name: str
    kind: str
    examples: int
    labelled: int
    classes: int
    columns: list[str]
    label_column: str | None
    unused_columns: list[str]
    skipped: int

    def __str__(self) -> str:
        parts = [f"{self.kind}: {counted(self.examples, 'example')}"]
        if self.columns:
            parts[0] += f" from {some_of(self.columns, 4)}"
        if self.labelled:
            origin = f" by {self.label_column}" if self.label_column else ""
            classes = f"in {counted(self.classes, 'class')}" if self.classes else "with numbers"
            parts.append(f"{self.labelled} labelled{origin} {classes}")
        if self.unused_columns:
            parts.append(f"without {some_of(self.unused_columns, 4)}")
        if self.skipped:
            parts.append(f"{self.skipped} unreadable")
        return f"{self.name} ({'; '.join(parts)})"


def receipts_line(receipts: Iterable[Receipt]) -> str:
    return printable(f"Read {', '.join(map(str, receipts))}.")


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Every answer has the `warnings` that its data earned, and says what was `read`."""

    warnings: list[str] = field(default_factory=list)
    read: list[Receipt] = field(default_factory=list)


@dataclass(frozen=True)
class MemberScore:
    """A learner's weight in the model, and its held-out accuracy or error, if labels check it."""

    weight: float
    score: float | None


def _reasons_text(reasons: list[tuple[str, float]], values: list[str]) -> str:
    pairs = zip(reasons, values, strict=True)
    return "; ".join(f"{title} = {value} ({effect:+.3g})" for (title, effect), value in pairs)


@dataclass(frozen=True)
class ShortList:
    """The `count` likeliest cases of the `positive` class, out of `examples`.

    `catches` is how many of them to expect of that class, and `in_all` how many of all examples.
    """

    positive: str
    count: int
    examples: int
    catches: Estimate
    in_all: float


@dataclass(frozen=True)
class Predictions(Answer):
    """For each example: its path within the folder (or its row), its label and the probabilities.

    A label is None where the model abstained. `texts` is set for text. A model of numbers gives
    `values`, and a 90% (low, high) for each in `intervals`. `unfamiliarity` runs from 0 to 1, and
    is above 0.5 for an example that is unlike those of the known classes. `identifiers` has the
    cells of every identifier and group, of which the first are the `ids` of the `id_column`.
    `index` is that of a data frame. `confidences` are the probabilities of the labels themselves.

    `reasons` has up to three (column, effect) for each row, the largest first, and `reason_values`
    the row's own cells in those columns. With `top`, only the `short_list` is here, in its order.
    """

    paths: list[str]
    labels: list[str | None]
    classes: tuple[str, ...]
    probabilities: np.ndarray
    skipped: int = 0
    texts: list[str] | None = None
    values: np.ndarray | None = None
    intervals: np.ndarray | None = None
    unfamiliarity: np.ndarray | None = None
    ids: list[Any] | None = None
    id_column: str | None = None
    index: list[Any] | None = None
    identifiers: dict[str, list[Any]] = field(default_factory=dict)
    confidences: np.ndarray | None = None
    reasons: list[list[tuple[str, float]]] | None = None
    reason_values: list[list[str]] | None = None
    short_list: ShortList | None = None

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns of `predict`'s CSV, under the given index."""
        import pandas as pd  # slow to load

        return pd.DataFrame(self.columns(), self.index)

    def rows(self, unfamiliarity: bool = False) -> list[dict[str, Any]]:
        """Return each example's cells by their titles, as `predict` writes them."""
        return list(rows_of(self.columns(unfamiliarity)))

    def columns(self, unfamiliarity: bool = False) -> dict[str, list[Any]]:
        """Return the same cells, with a list for each title."""
        columns: dict[str, list[Any]] = {"path": self.paths}
        if all(map(str.isdecimal, self.paths)):
            columns = {"row": list(map(int, self.paths))}
        columns |= {"text": self.texts} if self.texts else {}
        if self.values is None or self.intervals is None:
            own = self.probabilities.max(1) if self.confidences is None else self.confidences
            columns |= {"label": self.labels, "probability": own.round(6).tolist()}
        else:
            figures = (self.values, *self.intervals.T)
            values, low, high = ([float(f"{x:.8g}") for x in one] for one in figures)
            labels = [label and value for label, value in zip(self.labels, values, strict=True)]
            columns |= {"label": labels, "low": low, "high": high}
        if unfamiliarity and self.unfamiliarity is not None:
            columns["unfamiliarity"] = self.unfamiliarity.round(4).tolist()
        for title, cells in self.identifiers.items():
            titles = title, "id", f"{title}_id"
            columns[next((one for one in titles if one not in columns), titles[-1])] = cells
        for name, chances in zip(self.classes, self.probabilities.round(6).T, strict=True):
            columns[f"probability_{name}"] = chances.tolist()
        if self.reasons is not None and self.reason_values is not None:
            columns["reasons"] = list(map(_reasons_text, self.reasons, self.reason_values))
        return columns


def combined(parts: Sequence[Predictions], order: np.ndarray | None = None) -> Predictions:
    """Return the answers of several blocks as one, with its rows in this `order`."""

    def joined(values: list[Any]) -> Any:
        first = values[0]
        if isinstance(first, dict):
            return {key: joined([one[key] for one in values]) for key in first}
        if isinstance(first, np.ndarray):
            return np.concatenate(values)[slice(None) if order is None else order]
        if isinstance(first, list) and first:
            cells = [cell for some in values for cell in some]
            return cells if order is None else [cells[row] for row in order]
        return first

    return Predictions(**joined(list(map(vars, parts))))


@dataclass(frozen=True)
class Mistake:
    """An example, its label, and what a model took it for with what probability.

    `name` is its path or its row, and `place` is where a person finds it.
    """

    name: str
    label: str
    predicted: str
    probability: float | None
    text: str | None = None
    place: str = ""
    cells: dict[str, str] = field(default_factory=dict)  # of a table's row


@dataclass(frozen=True)
class ClassFigures:
    """A class's number of test examples. A figure is None where nothing was there to count."""

    examples: int
    recall: float | None
    precision: float | None


@dataclass(frozen=True)
class Difference:
    """The first model's accuracy less that of another, by McNemar's exact test at the 5% level.

    For numbers it is the first model's error less `other_error`, by a paired test. With costs the
    `measure` is the cost, and with a positive class it is that class's F1 score. The difference is
    then the first model's figure less the `other` one, by a paired test.
    """

    other_accuracy: float | None
    difference: float
    interval: tuple[float, float]
    p_value: float
    beyond_noise: bool
    other_error: float | None = None
    measure: Literal["accuracy", "error", "cost", "f1"] = "accuracy"
    other: float | None = None

    @property
    def is_better(self) -> bool:
        """Whether the first model is ahead."""
        return self.difference < 0 if self.measure in ("error", "cost") else self.difference > 0


@dataclass(frozen=True)
class Guarantee:
    """With 90% confidence, labels from `threshold` up are right at least this often.

    `share` is the part of the examples that get a label. `threshold` is None if none can be given.
    For a positive class, all of this is about that class's probability, and `recall` is the part
    of the class that reaches the threshold.
    """

    precision: float
    threshold: float | None
    share: float
    message: str
    recall: float | None = None


@dataclass(frozen=True)
class Subgroup:
    """The figures of the examples with one `value` in a column, each by its name.

    `gaps` names those that differ from the other examples' by more than noise.
    """

    value: str
    examples: int
    figures: dict[str, Estimate]
    gaps: list[str]


@dataclass(frozen=True)
class Evaluation(Answer):
    """A model's measured accuracy, with Wilson's 90% interval.

    `confusions` are (label, predicted, count), the commonest first, and `mistakes` has them all,
    the worst first. `baseline` is the figure for always giving the commonest class, or the mean.
    `auc` and `average_precision` are for the `positive` class, or else means over the classes.
    `trained_on` counts the test examples that the model learnt from.
    An audit gives a `guarantee`, and the pool's `class_shares` as (estimate, low, high).
    With costs or a positive class, `decision` has their figures. `subgroups` go `by` a column.

    For numbers, `error` is the root mean square error, `interval` bounds it, and `coverage` is how
    often a prediction's interval held the label.
    """

    accuracy: float | None
    interval: tuple[float, float]
    balanced_accuracy: float | None
    calibration_error: float | None
    examples: int
    by_class: dict[str, ClassFigures]
    confusions: list[tuple[str, str, int]]
    mistakes: list[Mistake]
    trained_on: int = 0
    comparison: Difference | None = None
    skipped: int = 0
    guarantee: Guarantee | None = None
    class_shares: dict[str, tuple[float, float, float]] | None = None
    error: float | None = None
    mean_absolute_error: float | None = None
    r_squared: float | None = None
    coverage: float | None = None
    baseline: float | None = None
    positive: str | None = None
    auc: float | None = None
    average_precision: float | None = None
    log_loss: float | None = None
    decision: DecisionFigures | None = None
    by: str | None = None
    subgroups: list[Subgroup] = field(default_factory=list)

    def worst_first(self) -> list[tuple[str, ClassFigures]]:
        """Return the classes by the cost of their average example."""
        costs = self.decision.costs if self.decision else {}

        def cost(name: str) -> float:
            recall = self.by_class[name].recall
            return -1 if recall is None else costs.get(name, 1) * (1 - recall)

        return sorted(self.by_class.items(), key=lambda pair: -cost(pair[0]))
