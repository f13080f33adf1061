"""Classes as the outcome: probabilities, accuracy and the figures by class."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from transfer_risk.core.arrays import TINY, one_hot
from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import encode_labels, positions
from transfer_risk.data.examples import require_classes
from transfer_risk.outcomes.decision import LIKELIEST, Decision
from transfer_risk.outcomes.outcome import Marks, Outcome, Predictor
from transfer_risk.outcomes.results import ClassFigures, Difference, Evaluation, Predictions

Z_90 = NormalDist().inv_cdf(0.95)
_SHARPNESS = 0.95
_LARGEST_GAP = 25  # between two logits
_SUREST = 1e-4  # of a probability's distance from 0 or 1
_LEAST_SHARE = 1e-6


class Classifier(Predictor, Protocol):
    kind: ClassVar[str]  # its tag in a model's file

    @property
    def outcome(self) -> Outcome:
        return CLASSES

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: tuple[str, ...]) -> Self:
        return cls(classes, **arrays)  # type: ignore[call-arg]

    def kinds(self) -> list[Any]:
        return [self.kind]

    def slopes(self, features: np.ndarray) -> np.ndarray | None:
        """Return the (K, d) mean gradient of the logits over these features, if it has one."""
        return None

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if name != "classes"}

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(self.logits(features))


def softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy's takes a third of a second to import."""
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def bounded_softmax(logits: np.ndarray) -> np.ndarray:
    """Chances that underflow would make every product with them many times slower."""
    return softmax(np.maximum(logits, logits.max(1, keepdims=True) - _LARGEST_GAP))


def log_odds(chances: np.ndarray) -> np.ndarray:
    bounded = chances.clip(_SUREST, 1 - _SUREST)
    return np.log(bounded / (1 - bounded))


def log_shares(shares: np.ndarray) -> np.ndarray:
    """Return the logits of these shares, under which a class with none is still possible."""
    return np.log(shares / shares.sum() + _LEAST_SHARE)


def unlabelled_scores(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Labelled rows are too sure of their own classes, so they count only if others are few."""
    return scores[labels < 0] if np.sum(labels < 0) >= 8 else scores


def usual_sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor that gives centred scores a usual spread, which is near √K."""
    spread = float(unlabelled_scores(scores, labels).std())
    return _SHARPNESS * float(np.sqrt(scores.shape[1])) / (spread + TINY)


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """Return the 90% interval for a share of so many independent examples."""
    extra = Z_90**2 / count
    half = (extra * share * (1 - share) + extra**2 / 4) ** 0.5
    low, high = ((share + extra / 2 + side) / (1 + extra) for side in (-half, half))
    return max(0.0, low), min(1.0, high)


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> float:
    """Return the mean gap between confidence and accuracy, over bins of equal width."""
    places = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, confidence - right)).sum() / len(right))


def _figures_by_class(marks: Marks) -> dict[str, ClassFigures]:
    from sklearn.metrics import precision_recall_fscore_support  # takes a second to load

    names = sorted({*marks.labels, *marks.predicted})
    figures = precision_recall_fscore_support(
        marks.labels, marks.predicted, labels=names, zero_division=np.nan
    )
    precisions, recalls = ([None if np.isnan(x) else float(x) for x in row] for row in figures[:2])
    rows = map(ClassFigures, map(int, figures[3]), recalls, precisions)
    return dict(zip(names, rows, strict=True))


def _ranking_figures(marks: Marks, positive: str | None) -> dict[str, Any]:
    """The figures speak of the named class, or else of the rarer of two, or else of all."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    truths = {name: marks.labels == name for name in marks.chances}
    if positive is None and len(truths) == 2:
        positive = min(reversed(truths), key=lambda name: truths[name].sum())
    own = sum(marks.chances[name] * is_it for name, is_it in truths.items())
    names = [name for name in ([positive] if positive else truths) if np.ptp(1 * truths[name])]
    figures = {"positive": positive, "log_loss": float(-np.log(np.clip(own, 1e-12, 1)).mean())}
    for key, score in {"auc": roc_auc_score, "average_precision": average_precision_score}.items():
        scores = [score(truths[name], marks.chances[name]) for name in names]
        figures[key] = float(np.mean(scores)) if scores else None
    return figures


class Classes(Outcome):
    name = "classes"

    def encode(
        self, labels: Sequence[str | None], class_map: Mapping[str, str]
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        return encode_labels(labels, class_map)

    def truths(self, targets: np.ndarray, classes: int) -> np.ndarray:
        return one_hot(targets, classes)

    def require_labels(self, name: str, classes: tuple[str, ...]) -> None:
        require_classes(name, classes)

    def outputs(self, head: Classifier, features: np.ndarray) -> np.ndarray:
        return head.probabilities(features)

    def export(
        self, graph: Graph, scores: str, head: Classifier, decision: Decision = LIKELIEST
    ) -> None:
        names = np.array([name.encode(errors="replace") for name in head.classes], object)
        probabilities = graph("Softmax", scores)
        best = decision.to_onnx(graph, probabilities, head.classes)
        graph.output("probabilities", probabilities, np.float32, len(names))
        graph.output("labels", graph("Gather", names, best), object)

    def predict(
        self,
        head: Classifier,
        features: np.ndarray,
        names: list[str],
        abstain: float | None,
        decision: Decision = LIKELIEST,
    ) -> Predictions:
        probabilities = head.probabilities(features)
        chosen = decision.choose(probabilities, head.classes)
        labels, own = (
            np.array(head.classes, object)[chosen],
            probabilities[np.arange(len(chosen)), chosen],
        )
        labels[own < (abstain or 0)] = None
        return Predictions(names, labels.tolist(), head.classes, probabilities, confidences=own)

    def mark(
        self,
        head: Classifier,
        features: np.ndarray,
        labels: Sequence[str | None],
        class_map: Mapping[str, str],
        name: str,
        decision: Decision = LIKELIEST,
    ) -> Marks:
        """Classes match by name, and take the model's spelling."""
        given, classes = encode_labels(labels, class_map)
        renumbered, own = encode_labels(head.classes, class_map)
        places = positions(classes, own)
        unknown = np.array(classes, object)[places < 0]
        warnings = []
        if len(unknown):
            problem = (
                f"The model does not know {counted(len(unknown), 'class')} of {name}, such as "
                f"{unknown[0]!r}. To match names, use --class-map OLD=NEW."
            )
            if len(unknown) == len(classes):
                raise InputError(problem)
            warnings.append(f"{problem} Until then, their examples count as mistakes.")
        spellings = np.array(own, object)
        truths = np.where(places < 0, np.array(classes, object), spellings[places])[given]
        probabilities = head.probabilities(features)
        chosen = decision.choose(probabilities, head.classes)
        predicted, sure = (
            spellings[renumbered[chosen]],
            probabilities[np.arange(len(chosen)), chosen],
        )
        chances = {name: probabilities[:, renumbered == k].sum(1) for k, name in enumerate(own)}
        losses = 1.0 * (truths != predicted)
        return Marks(truths, predicted, sure, losses, chances, warnings)

    def evaluate(self, marks: Marks, positive: str | None = None) -> Evaluation:
        right = marks.losses == 0
        by_class = _figures_by_class(marks)
        recalls = [one.recall for one in by_class.values() if one.recall is not None]
        confusions = sorted(zip(marks.labels[~right], marks.predicted[~right], strict=True))
        return Evaluation(
            accuracy=float(right.mean()),
            interval=wilson_interval(float(right.mean()), len(right)),
            balanced_accuracy=float(np.mean(recalls)),
            calibration_error=calibration_error(marks.confidences, right),
            examples=len(right),
            by_class=by_class,
            confusions=[(*names, count) for names, count in Counter(confusions).most_common()],
            mistakes=[],
            baseline=max(one.examples for one in by_class.values()) / len(right),
            **_ranking_figures(marks, positive),
        )

    def compare(self, first: Marks, second: Marks) -> Difference:
        """McNemar's exact test."""
        from scipy.stats import binomtest

        wins = int(np.sum(first.losses < second.losses))
        losses = int(np.sum(first.losses > second.losses))
        count = len(first.losses)
        gain = (wins - losses) / count
        half = Z_90 * (max((wins + losses + 1) / count - gain**2, 0) / count) ** 0.5
        p = float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
        other = float(1 - second.losses.mean())
        return Difference(other, gain, (gain - half, gain + half), p, p < 0.05, other=other)


CLASSES = Classes()
