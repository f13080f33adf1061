"""The classifier on top of the features, and how it starts on a new task."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from transfer_risk.data.classes import class_keys, same_classes
from transfer_risk.data.examples import Examples
from transfer_risk.errors import InputError

# The logit by which a class mean beats a typical other class in a new last layer. Fixing it
# gives every candidate the same confidence scale, whatever the scale of its features.
_MEAN_MARGIN = 10.0


def _layer(inputs: int, outputs: int, generator: torch.Generator) -> nn.Linear:
    """Return torch's usual layer, drawn without the global generator, which threads share."""
    layer, bound = nn.Linear(inputs, outputs, device="meta"), inputs**-0.5
    for name, shape in (("weight", (outputs, inputs)), ("bias", (outputs,))):
        values = torch.empty(shape).uniform_(-bound, bound, generator=generator)
        setattr(layer, name, nn.Parameter(values))
    return layer


class Head(nn.Module):
    """A hidden layer with a ReLU, then a layer of logits.

    With `hidden` None there is no hidden layer: a pretrained model's features take its place.
    """

    def __init__(
        self, features: int, hidden: int | None, classes: Sequence[str], seed: int = 0
    ) -> None:
        super().__init__()
        self.classes = tuple(classes)
        generator = torch.Generator().manual_seed(seed)
        self.hidden = None if hidden is None else _layer(features, hidden, generator)
        self.output = _layer(hidden or features, max(len(classes), 1), generator)

    @property
    def width(self) -> int:
        """The number of features that it takes."""
        return (self.hidden or self.output).in_features

    def embed(self, features: torch.Tensor) -> torch.Tensor:
        return features if self.hidden is None else self.hidden(features).relu()

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.output(self.embed(features))

    @torch.no_grad()
    def embedding(self, features: np.ndarray) -> np.ndarray:
        return self.embed(torch.tensor(features)).numpy()

    @torch.no_grad()
    def logits(self, features: np.ndarray) -> np.ndarray:
        parts = np.split(features, range(4096, len(features), 4096))
        return torch.cat([self(torch.tensor(part)) for part in parts]).double().numpy()

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return torch.from_numpy(self.logits(features)).softmax(1).numpy()

    def accuracy(self, examples: Examples) -> float:
        """Return the share of labelled examples whose class is predicted, matching by name."""
        predicted = np.array(class_keys(self.classes))[self.logits(examples.features).argmax(1)]
        return float(np.mean(predicted == np.array(class_keys(examples.classes))[examples.labels]))

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: Sequence[str]) -> "Head":
        hidden, features = None, arrays["output.weight"].shape[1]
        if "hidden.weight" in arrays:
            hidden, features = arrays["hidden.weight"].shape
        head = cls(features, hidden, classes)
        head.load_state_dict({name: torch.tensor(value).float() for name, value in arrays.items()})
        return head

    def with_output(self, weight: np.ndarray, bias: np.ndarray, classes: Sequence[str]) -> "Head":
        return self.from_arrays(
            self.arrays() | {"output.weight": weight, "output.bias": bias}, classes
        )

    def scaled(self, factor: float) -> "Head":
        weight, bias = (factor * self.arrays()[f"output.{name}"] for name in ("weight", "bias"))
        return self.with_output(weight, bias, self.classes)

    def slopes(self, features: np.ndarray) -> np.ndarray:
        arrays = self.arrays()
        if self.hidden is None:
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
        head = copy.deepcopy(source)
        head.classes = labelled.classes
        return head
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
