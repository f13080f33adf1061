"""A model's columns: where their features lie, how much each matters, and what they were like."""

from functools import partial

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.encoders.encoder import GIVEN_FEATURES
from transfer_risk.methods.explaining import Answers, importances
from transfer_risk.methods.model import Model
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.reading import modality_of
from transfer_risk.modalities.tables.modality import column_places
from transfer_risk.outcomes.classes import log_odds

_SOME_ROWS = 100


def places_of(model: Model) -> dict[str, np.ndarray]:
    """Return the features of each column by its title. Texts and images have no columns."""
    if model.backbone == GIVEN_FEATURES:
        return {f"f{place}": np.array([place]) for place in range(model.head.width)}
    if not modality_of(model.encoders).has_columns:
        return {}
    places = column_places(model.encoders[0])
    if texts := model.encoders[0].backbone.arguments.get("texts"):
        places[" and ".join(texts)] = np.arange(sum(map(len, places.values())), model.head.width)
    return places


def _outputs(model: Model, features: np.ndarray) -> np.ndarray:
    return model.outcome.outputs(model.head, features).reshape(len(features), -1)


def answers_of(model: Model) -> Answers:
    return partial(_outputs, model)


def scores_of(model: Model) -> Answers:
    """Return a number as it is, and a class as its log odds, in which effects add up best."""
    answers = answers_of(model)
    return (lambda features: log_odds(answers(features))) if model.classes else answers


def columns_that_matter(model: Model, data: Dataset, rows: np.ndarray) -> dict[str, float]:
    """Return each of a table's columns with its share of the change when it is shuffled."""
    if not data.modality.has_columns:
        return {}
    features = model.features_of(data, spaced(rows, _SOME_ROWS))
    return importances(answers_of(model), features, places_of(model))
