"""Open a model of any learner, from any release."""

from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.methods.forest import Forest
from transfer_risk.methods.head import Head
from transfer_risk.methods.kernel import Kernel
from transfer_risk.methods.model import Model, read_model, under
from transfer_risk.methods.predictors import Bounded, Exponential, Linear, Mixture, Sliced
from transfer_risk.methods.reference import Reference
from transfer_risk.outcomes.outcome import Predictor

Arrays = dict[str, np.ndarray]
_KINDS: dict[str, Any] = {
    one.kind: one for one in (Linear, Kernel, Forest, Head, Mixture, Bounded, Sliced, Exponential)
}
# Up to version 4, a kind was known only by an array that no other stores.
_TELLTALES: dict[str, Any] = {
    "half_width": Mixture,
    "factor": Mixture,
    "landmarks": Kernel,
    "roots": Forest,
    "centre": Linear,
    "output.weight": Head,
}


def _untagged(arrays: Arrays) -> list[Any]:
    [kind, *_] = [kind.kind for name, kind in _TELLTALES.items() if name in arrays] or ["unknown"]
    numbers = {int(start) for name in arrays if (start := name.partition(".")[0]).isdecimal()}
    return [kind, *(_untagged(under(f"{number}.", arrays)) for number in sorted(numbers))]


def _read_head(arrays: Arrays, classes: tuple[str, ...], kinds: list[Any] | None) -> Predictor:
    kind, *inner = kinds or _untagged(arrays)
    if not inner:
        return _KINDS[kind].from_arrays(arrays, classes)
    members = tuple(_read_head(under(f"{n}.", arrays), classes, one) for n, one in enumerate(inner))
    own = {name: value for name, value in arrays.items() if "." not in name}
    if kind == Mixture.kind:
        own.setdefault("weights", np.ones(len(members)))  # an older model of numbers is a plain sum
    return _KINDS[kind](classes, members, **own)


def _read_reference(arrays: Arrays) -> Reference | None:
    return Reference.from_arrays(arrays) if arrays else None


def load_model(path: str | Path) -> Model:
    """Open a model that `train` or the pipeline saved.

    Args:
        path: Its file, from this release or any earlier one.
    """
    return read_model(Path(path).expanduser(), _read_head, _read_reference)
