"""Find wrong labels, from what a method predicts for each one while it is hidden."""

from dataclasses import dataclass

import numpy as np

from transfer_risk.outcomes.classes import softmax

_RATES = np.array([0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4])
_SHARPNESSES = np.geomspace(0.5, 12, 12)
_PROOF = 2.0  # the gain in log likelihood that it takes to believe in more than a stray label
SUSPECT = 0.7  # the chance of being wrong from which a label is worth a second look


@dataclass(frozen=True)
class LabelNoise:
    """The share of labels that were given at random, and the factor that then fits the logits."""

    rate: float
    factor: float

    def doubt(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the chance that each label is wrong."""
        own = softmax(self.factor * logits)[np.arange(len(labels)), labels]
        wrong = self.rate * (1 - own) / (logits.shape[1] - 1)
        return wrong / (wrong + (1 - self.rate) * own)


def fit_label_noise(logits: np.ndarray, labels: np.ndarray) -> LabelNoise:
    """A weak model errs where it is unsure. Wrong labels also fall where it is sure."""
    if not len(labels):
        return LabelNoise(float(_RATES[0]), 1.0)
    factors = _SHARPNESSES / (float((logits - logits.mean(1, keepdims=True)).std()) or 1.0)
    own = np.array([softmax(f * logits)[np.arange(len(labels)), labels] for f in factors])
    rates = _RATES[:, None, None]
    chances = (1 - rates) * own + rates * (1 - own) / (logits.shape[1] - 1)
    fits = np.log(chances).sum(2)
    fits[0] += _PROOF
    rate, factor = np.unravel_index(fits.argmax(), fits.shape)
    return LabelNoise(float(_RATES[rate]), float(factors[factor]))
