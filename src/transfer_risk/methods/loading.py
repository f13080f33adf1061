"""Open a model of any learner."""

from pathlib import Path

import numpy as np

from transfer_risk.methods.corrected_sources import Sum
from transfer_risk.methods.head import Head
from transfer_risk.methods.linear import Linear
from transfer_risk.methods.mixture import Mixture
from transfer_risk.methods.model import Model, read_model
from transfer_risk.methods.reference import Reference
from transfer_risk.outcomes.outcome import Predictor


def _read_head(arrays: dict[str, np.ndarray], classes: tuple[str, ...]) -> Predictor:
    if "half_width" in arrays:
        return Sum.from_arrays(arrays)
    if "factor" in arrays:
        return Mixture.from_arrays(arrays, classes)
    return (Linear if "centre" in arrays else Head).from_arrays(arrays, classes)


def _read_reference(arrays: dict[str, np.ndarray]) -> Reference | None:
    return Reference.from_arrays(arrays) if arrays else None


def load_model(path: str | Path) -> Model:
    """Open a model that `train` or the pipeline saved."""
    return read_model(Path(path).expanduser(), _read_head, _read_reference)
