"""The published scores. Each is a function of a pair, as a user's own score is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import softmax

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import fingerprint
from transfer_risk.paper import scores as formulas
from transfer_risk.paper.sources.pair import Pair, Score, Validation

Need = Literal["labels", "source_data", "classifier"]

# A study compares these choices too.
OTHER_CHOICES = {
    "transfer_risk": "The transfer risk",
    "chance": "Chance",
    "fixed_order": "One fixed order",
    "expected_accuracy": "The forecast",
}


@dataclass(frozen=True)
class Scorer:
    """A published score, which is undefined on a pair that lacks one of its `needs`."""

    title: str
    credit: str
    needs: tuple[Need, ...]
    compute: Score

    def __call__(self, pair: Pair) -> float | None:
        has = {
            "labels": len(pair.target_labels) > 0,
            "source_data": pair.source_features is not None,
            "classifier": bool(pair.source_model.classes),
        }
        return self.compute(pair) if all(has[need] for need in self.needs) else None


def _hidden(pair: Pair, features: np.ndarray) -> np.ndarray:
    return pair.source_model.embedding(features).astype(np.float64)


def _outputs(pair: Pair) -> np.ndarray:
    """Return the labelled examples' logits. A model with no classifier has only its features."""
    model, features = pair.source_model, pair.target_features
    return model.logits(features) if model.classes else _hidden(pair, features)


def _source(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
    assert pair.source_features is not None and pair.source_labels is not None
    return _hidden(pair, pair.source_features), pair.source_labels


def _leep(pair: Pair) -> float:
    return formulas.leep(softmax(_outputs(pair), 1), pair.target_labels)


def _nce(pair: Pair) -> float:
    return formulas.nce(_outputs(pair).argmax(1), pair.target_labels)


def _logme(pair: Pair) -> float:
    return formulas.logme(_hidden(pair, pair.target_features), pair.target_labels)


def _h_score(pair: Pair) -> float:
    return formulas.h_score(_outputs(pair), pair.target_labels)


def _otce(pair: Pair) -> float:
    return formulas.otce(*_source(pair), _hidden(pair, pair.target_features), pair.target_labels)


def _knn(pair: Pair) -> float | None:
    if np.bincount(pair.target_labels).max() < 2:
        return None  # no example has a neighbour of its own class
    return formulas.knn(_outputs(pair), pair.target_labels)


def _calibrated(pair: Pair, held_out: Validation) -> np.ndarray:
    return softmax(pair.source_model.logits(pair.pool_features) / held_out.temperature, 1)


def _cot(pair: Pair) -> float | None:
    if (held_out := pair.source_validation()) is None or pair.source_labels is None:
        return None
    counts = np.bincount(pair.source_labels, minlength=len(pair.source_model.classes))
    return formulas.cot(_calibrated(pair, held_out), counts)


def _atc(pair: Pair) -> float | None:
    if (held_out := pair.source_validation()) is None:
        return None
    return formulas.atc(_calibrated(pair, held_out), held_out.probabilities, held_out.labels)


def _nuclear_norm(pair: Pair) -> float:
    return formulas.nuclear_norm(pair.source_model.probabilities(pair.pool_features))


def _pas(pair: Pair) -> float:
    return formulas.pas(*_source(pair), _hidden(pair, pair.pool_features))


def _source_accuracy(pair: Pair) -> float:
    return float(np.mean(_outputs(pair).argmax(1) == pair.target_labels))


def _random(pair: Pair) -> float:
    digest = fingerprint(*pair.source_model.arrays().values(), pair.target_features)
    return int(digest[:8], 16) / 16**8


SCORERS = {
    "leep": Scorer("LEEP", "Nguyen et al., 2020", ("labels", "classifier"), _leep),
    "nce": Scorer("NCE", "Tran et al., 2019", ("labels", "classifier"), _nce),
    "logme": Scorer("LogME", "You et al., 2021", ("labels",), _logme),
    "h_score": Scorer(
        "H-score", "Bao et al., 2019, with the shrinkage of arXiv 2110.06893", ("labels",), _h_score
    ),
    "otce": Scorer("OTCE", "Tan et al., 2021", ("labels", "source_data"), _otce),
    "knn": Scorer("kNN", "arXiv 2503.18528", ("labels",), _knn),
    "cot": Scorer("COT", "Lu et al., arXiv 2305.15640", ("source_data",), _cot),
    "atc": Scorer("ATC", "Garg et al., 2022", ("source_data",), _atc),
    "nuclear_norm": Scorer("Nuclear norm", "Deng et al., 2023", ("classifier",), _nuclear_norm),
    "pas": Scorer("PAS", "arXiv 2604.09863", ("source_data",), _pas),
    "source_accuracy": Scorer(
        "Source accuracy",
        "the untuned source model on the labelled examples",
        ("labels", "classifier"),
        _source_accuracy,
    ),
    "fixed": Scorer(
        "The largest source",
        "the largest source first, after arXiv 2510.06448",
        ("source_data",),
        lambda pair: pair.source_size,
    ),
    "random": Scorer("Random", "a seeded draw", (), _random),
}


def title_of(name: str) -> str:
    """A user's own score goes by its name."""
    return SCORERS[name].title if name in SCORERS else OTHER_CHOICES.get(name, name)


def checked_scores(own: Mapping[str, Score]) -> dict[str, Score]:
    for name, score in own.items():
        if name in (*SCORERS, *OTHER_CHOICES, "negative_transfer_risk"):
            raise InputError(f"A built-in score is already called {name!r}. Rename yours.")
        if not (isinstance(name, str) and callable(score)):
            raise InputError(f"The score {name!r} is {score!r}. Give each name a function.")
    return dict(own)
