"""The paper's classifier on top of the features, and how it starts on a new task.

It is written in NumPy because torch takes longer to import than a head takes to train.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from transfer_risk.core.arrays import batches
from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.data.classes import class_keys, same_classes
from transfer_risk.data.examples import Examples
from transfer_risk.outcomes.classes import Classifier

# The logit by which a class mean beats a typical other class in a new last layer. Fixing it
# gives every candidate the same confidence scale, whatever the scale of its features.
_MEAN_MARGIN = 10.0
# These three are torch's defaults for AdamW.
_DECAY_OF_MEAN = 0.9
_DECAY_OF_SQUARE = 0.999
_EPSILON = 1e-8


def _uniform(shape: tuple[int, ...], bound: float, rng: np.random.RandomState) -> np.ndarray:
    """Return the very values that torch draws from the same seed."""
    fractions = (rng.randint(2**32, size=shape, dtype=np.uint32) % 2**24) / 2**24
    return ((2 * fractions - 1) * bound).astype(np.float32)


class Head(Classifier):
    """A hidden layer with a ReLU, then a layer of logits.

    With `hidden` None there is no hidden layer: a pretrained model's features take its place.
    """

    kind = "head"

    def __init__(
        self, features: int, hidden: int | None, classes: Sequence[str], seed: int = 0
    ) -> None:
        self.classes = tuple(classes)
        self.weights: dict[str, np.ndarray] = {}
        rng = np.random.RandomState(seed)
        layers = {"hidden": (hidden, features)} if hidden else {}
        layers["output"] = (max(len(classes), 1), hidden or features)
        for name, (outputs, inputs) in layers.items():
            self.weights[f"{name}.weight"] = _uniform((outputs, inputs), inputs**-0.5, rng)
            self.weights[f"{name}.bias"] = _uniform((outputs,), inputs**-0.5, rng)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: Sequence[str]) -> "Head":
        head = cls(1, None, classes)
        layers = ["hidden", "output"] if "hidden.weight" in arrays else ["output"]
        names = [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]
        head.weights = {name: np.array(arrays[name], np.float32) for name in names}
        return head

    def arrays(self) -> dict[str, np.ndarray]:
        return self.weights

    @property
    def has_hidden_layer(self) -> bool:
        return "hidden.weight" in self.weights

    @property
    def width(self) -> int:
        """The number of features that it takes."""
        return next(iter(self.weights.values())).shape[1]

    def _layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def embedding(self, features: np.ndarray) -> np.ndarray:
        if not self.has_hidden_layer:
            return features
        weight, bias = self._layer("hidden")
        return np.maximum(features @ weight.T + bias, 0)

    def logits_of(self, embedding: np.ndarray) -> np.ndarray:
        weight, bias = self._layer("output")
        return (embedding @ weight.T + bias).astype(np.float64)

    def logits(self, features: np.ndarray) -> np.ndarray:
        parts = (features[rows] for rows in batches(max(len(features), 1)))
        return np.concatenate([self.logits_of(self.embedding(part)) for part in parts])

    def gradients(
        self, features: np.ndarray, embedding: np.ndarray, of_logits: np.ndarray
    ) -> list[np.ndarray]:
        """Return a loss's gradient in each weight, given its gradient in the logits."""
        of_logits = of_logits.astype(np.float32)
        output = [of_logits.T @ embedding, of_logits.sum(0)]
        if not self.has_hidden_layer:
            return output
        of_hidden = (of_logits @ self.weights["output.weight"]) * (embedding > 0)
        return [of_hidden.T @ features, of_hidden.sum(0), *output]

    def to_onnx(self, graph: Graph, features: str) -> str:
        if self.has_hidden_layer:
            features = graph("Relu", graph.affine(features, *self._layer("hidden")))
        return graph.affine(features, *self._layer("output"))

    def accuracy(self, examples: Examples) -> float:
        """Return the share of labelled examples whose class is predicted, matching by name."""
        predicted = np.array(class_keys(self.classes))[self.logits(examples.features).argmax(1)]
        return float(np.mean(predicted == np.array(class_keys(examples.classes))[examples.labels]))

    def with_output(self, weight: np.ndarray, bias: np.ndarray, classes: Sequence[str]) -> "Head":
        return self.from_arrays(
            self.arrays() | {"output.weight": weight, "output.bias": bias}, classes
        )

    def scaled(self, factor: float, shift: np.ndarray | float = 0.0) -> "Head":
        weight, bias = self._layer("output")
        return self.with_output(factor * weight, factor * bias + shift, self.classes)

    def slopes(self, features: np.ndarray) -> np.ndarray:
        arrays = self.arrays()
        if not self.has_hidden_layer:
            return arrays["output.weight"]
        active = (self.embedding(features) > 0).mean(0, dtype=np.float32)
        return (arrays["output.weight"] * active) @ arrays["hidden.weight"]

    def restricted_to(self, classes: Sequence[str]) -> "Head":
        """Return a copy that predicts only `classes`, all of which this head must know."""
        known = class_keys(self.classes)
        rows = [known.index(key) for key in class_keys(classes)]
        arrays = self.arrays()
        return self.with_output(arrays["output.weight"][rows], arrays["output.bias"][rows], classes)


def start_head(source: Head, labelled: Examples, new_last_layer: bool = False) -> Head:
    """Return a copy of the source's head that predicts the target's classes.

    If the classes differ, or on request, the last layer is replaced by a nearest-mean rule on
    the source's hidden layer.
    """
    if same_classes(source.classes, labelled.classes) and not new_last_layer:
        return Head.from_arrays(source.arrays(), labelled.classes)
    counts = labelled.class_counts()
    if counts.min() == 0:
        raise InputError(
            f"The source's classes differ from the target's, and the target's class "
            f"{labelled.classes[counts.argmin()]!r} has no labelled image. Label at least one "
            "image of every class."
        )
    embedding = source.embedding(labelled.features).astype(np.float64)
    means = np.stack([embedding[labelled.labels == k].mean(0) for k in range(len(counts))])
    centre = means.mean(0)
    means -= centre
    mean_squared_gap = 2 * (means**2).sum() / (len(means) - 1)
    weight = means * (2 * _MEAN_MARGIN / (mean_squared_gap or 1.0))
    bias = -(weight * (means / 2 + centre)).sum(1)
    return source.with_output(weight, bias, labelled.classes)


class AdamW:
    """Steps on a head's arrays, as torch's optimiser would."""

    def __init__(
        self, weights: Iterable[np.ndarray], learning_rate: float, weight_decay: float = 0.01
    ) -> None:
        self._weights = list(weights)
        self._learning_rate = learning_rate
        self._shrinkage = 1 - learning_rate * weight_decay
        self._means = [np.zeros_like(weight) for weight in self._weights]
        self._squares = [np.zeros_like(weight) for weight in self._weights]
        self._steps = 0

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        """Update the weights in place. The gradients serve as scratch space, which saves time."""
        self._steps += 1
        spread = (1 - _DECAY_OF_SQUARE**self._steps) ** 0.5
        rate = self._learning_rate * spread / (1 - _DECAY_OF_MEAN**self._steps)
        parts = zip(self._weights, self._means, self._squares, gradients, strict=True)
        for weight, mean, square, scratch in parts:
            # The moments are kept as decayed sums, without their constant factors.
            mean *= _DECAY_OF_MEAN
            mean += scratch
            square *= _DECAY_OF_SQUARE
            square += np.square(scratch, out=scratch)
            np.sqrt(square, out=scratch)
            scratch += _EPSILON * spread / (1 - _DECAY_OF_SQUARE) ** 0.5
            np.divide(mean, scratch, out=scratch)
            scratch *= rate * (1 - _DECAY_OF_MEAN) / (1 - _DECAY_OF_SQUARE) ** 0.5
            weight *= self._shrinkage
            weight -= scratch
