"""Find wrong labels, from what a method predicts for each one while it is hidden."""

from dataclasses import dataclass, replace

import numpy as np

from transfer_risk.outcomes.classes import softmax

_RATES = np.linspace(0.05, 0.5, 10)  # of random labels. More would leave nothing to learn.
_FACTORS = np.geomspace(0.1, 6, 13)  # wrong labels soften a fit, so it may need sharpening
_STRAYS = 0.5  # random labels in a set, before any is proved
_CAREFUL = 30  # right labels that are imagined beside them, since a few are seldom careless
_BORDER = 3  # a lead under the usual one over this lies near a border
_ERRORS_PER_BORDER_ROW = 4.5  # past which the errors are not those of overlapping classes
_PROOF = 3.5  # the gain in log likelihood that it takes to believe in more than a stray label
SUSPECT = 0.7  # the chance of being wrong from which a label is worth a second look


@dataclass(frozen=True)
class LabelNoise:
    """The share of labels that were given at random, and the factor that then fits the logits."""

    rate: float
    factor: float
    shares: np.ndarray  # at which a random label names each class, so a rare one is seldom doubted

    @property
    def wrong_share(self) -> float:
        """A random label is sometimes right."""
        return float(self.rate * (1 - self.shares @ self.shares))

    def doubt(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the chance that each label is wrong."""
        own = softmax(self.factor * logits)[np.arange(len(labels)), labels]
        at_random = self.rate * self.shares[labels]
        return at_random * (1 - own) / (at_random + (1 - self.rate) * own)


def _near_a_border(logits: np.ndarray) -> float:
    """Return the share of rows whose lead over the second class is under a third of the usual."""
    leads = np.ptp(np.sort(logits)[:, -2:], axis=1)
    return float((np.sum(leads <= np.median(leads) / _BORDER) + 2) / (len(leads) + 2 * 2))


def fit_label_noise(logits: np.ndarray, labels: np.ndarray, is_table: bool) -> LabelNoise:
    """A weak model errs where it is unsure. Wrong labels also fall where it is sure.

    Without proof of that, hardly one label is expected to stray.
    """
    counts = np.bincount(labels, minlength=logits.shape[1]) + 1
    usual = LabelNoise(_STRAYS / (len(labels) + _CAREFUL), 1.0, counts / counts.sum())
    if not len(labels):
        return usual
    chances = softmax(_FACTORS[:, None, None] * logits)
    own = chances[:, np.arange(len(labels)), labels]
    rates = np.r_[usual.rate, _RATES][:, None, None]
    fits = np.log((1 - rates) * own + rates * usual.shares[labels]).sum(2)
    fits[0] += _PROOF
    # Classes that overlap leave examples near their borders, so few such examples mean few errors.
    # That fails in a table, whose categories leave nothing between them.
    if not is_table:
        errors = 1 - chances[:-1].max(2).mean(1)
        fits[:, :-1][:, errors > _ERRORS_PER_BORDER_ROW * _near_a_border(logits)] = -np.inf
    # A few labels that are all right would call for the sharpest factor, and prove nothing.
    fits -= np.log(_FACTORS) ** 2 / 2
    best = fits.max(1).argmax()
    factor = np.exp(softmax(fits[best]) @ np.log(_FACTORS))
    return replace(usual, rate=float(rates.flat[best]), factor=float(factor))
