"""Train a model at any depth: a source model, a transfer, or the target alone."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from transfer_risk.core.settings import TrainingSettings
from transfer_risk.data.examples import Examples
from transfer_risk.methods.fitting import History, fit_head
from transfer_risk.methods.head import Head
from transfer_risk.methods.model import Model

if TYPE_CHECKING:
    from transfer_risk.methods.tuning import Tuner


@dataclass(frozen=True)
class Trained:
    """A model, its histories (the head's, then the backbone's if tuned) and its test accuracy."""

    model: Model
    histories: list[History]
    accuracy: float | None

    @property
    def warnings(self) -> list[str]:
        return [
            f"The head had not converged after {len(history.losses)} epochs. Raise max_epochs or "
            "the learning rate."
            for history in self.histories[:1]
            if not history.converged
        ]


def train_model(
    start: Model,
    examples: Examples,
    rows: np.ndarray,
    settings: TrainingSettings,
    seed: int,
    tuner: "Tuner | None" = None,
    test_rows: np.ndarray | None = None,
) -> Trained:
    """Train `start.head` in place on `rows`, then the backbone too if a tuner is given.

    `examples` holds the features that `start.backbone` gives. Test rows are read only after
    training has ended.
    """
    head = start.head
    assert isinstance(head, Head)
    histories = [fit_head(head, examples.take(rows), settings, seed)]
    model = start
    test = None if test_rows is None else examples.take(test_rows)
    if tuner is not None:
        # Imported here because timm takes seconds to load, and heads do not need it.
        from transfer_risk.encoders.network import load_network

        network = load_network(start.encoders[0])
        histories.append(tuner.tune(network, head, examples, rows, settings, seed))
        model = replace(start, backbone=start.encoders[0].with_weights(network.arrays()).backbone)
        if test is not None:
            test = replace(test, features=tuner.features(network, test_rows))
    return Trained(model, histories, None if test is None else head.accuracy(test))
