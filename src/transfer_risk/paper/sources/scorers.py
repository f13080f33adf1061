"""One interface to every rival score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import softmax

from transfer_risk.core.settings import SourceModelSettings
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.examples import Examples, assign_folds
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import fit_head, new_head
from transfer_risk.paper import scores as formulas

Layer = Literal["hidden", "logits", "probabilities"]
Need = Literal["labels", "source_data", "classifier"]

_MOST_SOURCE_IMAGES = 5000
_VALIDATION_FOLDS = 5


@dataclass(frozen=True)
class Validation:
    """Calibrated probabilities of held-out source images, their labels and the temperature."""

    probabilities: np.ndarray
    labels: np.ndarray
    temperature: float


@dataclass(frozen=True)
class Candidate:
    """A source's head and, if they are at hand, the examples and settings that trained it."""

    head: Head
    examples: Examples | None = None
    settings: SourceModelSettings = SourceModelSettings()  # noqa: RUF009 (it is immutable)

    @cached_property
    def sample(self) -> Examples:
        assert self.examples is not None
        rows = self.examples.labelled_rows()
        return self.examples.take(rows[:: -(-len(rows) // _MOST_SOURCE_IMAGES)])

    @cached_property
    def validation(self) -> Validation | None:
        """The head has seen all of its source, so a twin is trained without a fifth of it."""
        held_out = assign_folds(self.sample, _VALIDATION_FOLDS) == 0
        if not held_out.any():
            return None
        twin = new_head(self.sample, self.settings, self.settings.seed)
        rest = self.sample.take(held_out)
        fit_head(twin, self.sample.take(~held_out), self.settings, self.settings.seed)
        logits = twin.logits(rest.features)
        temperature = formulas.fit_temperature(logits, rest.labels)
        return Validation(softmax(logits / temperature, 1), rest.labels, temperature)

    def represent(self, examples: Examples, layer: Layer) -> np.ndarray:
        """A pretrained model with no classifier has only its features, whatever the layer."""
        if layer == "hidden" or not self.head.classes:
            return self.head.embedding(examples.features).astype(np.float64)
        logits = self.head.logits(examples.features)
        return logits if layer == "logits" else softmax(logits, 1)


@dataclass(frozen=True)
class Scorer:
    """Scores a candidate on a target's pool. Higher is better; None means undefined here."""

    title: str
    credit: str
    needs: tuple[Need, ...]
    compute: Callable[[Candidate, Examples, Layer], float | None]
    layer: Layer = "probabilities"

    def __call__(self, candidate: Candidate, pool: Examples) -> float | None:
        has = {
            "labels": pool.class_counts().any(),
            "source_data": candidate.examples is not None,
            "classifier": bool(candidate.head.classes),
        }
        if not all(has[need] for need in self.needs):
            return None
        return self.compute(
            candidate, pool.labelled() if "labels" in self.needs else pool, self.layer
        )


def _on_labels(
    formula: Callable[[np.ndarray, np.ndarray], float],
) -> Callable[[Candidate, Examples, Layer], float]:
    return lambda source, target, layer: formula(source.represent(target, layer), target.labels)


def _knn(source: Candidate, target: Examples, layer: Layer) -> float | None:
    if target.class_counts().max() < 2:
        return None  # no image has a neighbour of its own class
    return formulas.knn(source.represent(target, layer), target.labels)


def _otce(source: Candidate, target: Examples, layer: Layer) -> float:
    theirs, ours = (source.represent(side, layer) for side in (source.sample, target))
    return formulas.otce(theirs, source.sample.labels, ours, target.labels)


def _pas(source: Candidate, target: Examples, layer: Layer) -> float:
    theirs, ours = (source.represent(side, layer) for side in (source.sample, target))
    return formulas.pas(theirs, source.sample.labels, ours)


def _calibrated(
    formula: Callable[[np.ndarray, Candidate, Validation], float],
) -> Callable[[Candidate, Examples, Layer], float | None]:
    def compute(source: Candidate, target: Examples, _: Layer) -> float | None:
        if source.validation is None:
            return None
        logits = source.head.logits(target.features) / source.validation.temperature
        return formula(softmax(logits, 1), source, source.validation)

    return compute


def _random(source: Candidate, target: Examples, _: Layer) -> float:
    return int(fingerprint(*source.head.arrays().values(), target.labels)[:8], 16) / 16**8


SCORERS = {
    "leep": Scorer(
        "LEEP", "Nguyen et al., 2020", ("labels", "classifier"), _on_labels(formulas.leep)
    ),
    "nce": Scorer(
        "NCE",
        "Tran et al., 2019",
        ("labels", "classifier"),
        _on_labels(lambda probabilities, labels: formulas.nce(probabilities.argmax(1), labels)),
    ),
    "logme": Scorer("LogME", "You et al., 2021", ("labels",), _on_labels(formulas.logme), "hidden"),
    "h_score": Scorer(
        "H-score",
        "Bao et al., 2019, with the shrinkage of arXiv 2110.06893",
        ("labels",),
        _on_labels(formulas.h_score),
        "logits",
    ),
    "otce": Scorer("OTCE", "Tan et al., 2021", ("labels", "source_data"), _otce, "hidden"),
    "knn": Scorer("kNN", "arXiv 2503.18528", ("labels",), _knn, "logits"),
    "cot": Scorer(
        "COT",
        "Lu et al., arXiv 2305.15640",
        ("source_data",),
        _calibrated(lambda target, source, _: formulas.cot(target, source.sample.class_counts())),
    ),
    "atc": Scorer(
        "ATC",
        "Garg et al., 2022",
        ("source_data",),
        _calibrated(lambda target, _, held: formulas.atc(target, held.probabilities, held.labels)),
    ),
    "nuclear_norm": Scorer(
        "Nuclear norm",
        "Deng et al., 2023",
        ("classifier",),
        lambda source, target, layer: formulas.nuclear_norm(source.represent(target, layer)),
    ),
    "pas": Scorer("PAS", "arXiv 2604.09863", ("source_data",), _pas, "hidden"),
    "source_accuracy": Scorer(
        "Source accuracy",
        "the untuned source model on the labelled images",
        ("labels", "classifier"),
        lambda source, target, _: source.head.accuracy(target),
    ),
    "fixed": Scorer(
        "The largest source",
        "the largest source first, after arXiv 2510.06448",
        ("source_data",),
        lambda source, *_: float(len(source.examples or ())),
    ),
    "random": Scorer("Random", "a seeded draw", (), _random),
}


def score_all(candidate: Candidate, pool: Examples) -> dict[str, float | None]:
    return {name: scorer(candidate, pool) for name, scorer in SCORERS.items()}
