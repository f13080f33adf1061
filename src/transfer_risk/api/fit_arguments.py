"""What scikit-learn gives to `fit` beside X and y, in this library's terms."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from transfer_risk.api.arguments import as_model
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.core.wording import some_of
from transfer_risk.data.cells import parse_number
from transfer_risk.data.classes import NO_CLASS
from transfer_risk.data.names import MODEL_PREFIX, is_model_reference
from transfer_risk.methods.model import Model
from transfer_risk.modalities.reading import read_dataset

log = logging.getLogger(__name__)


def one_for_each_row(name: str, values: Any, count: int, dtype: Any) -> np.ndarray:
    array = check_array(values, ensure_2d=False, dtype=dtype, ensure_min_samples=0, input_name=name)
    if array.shape != (count,):
        raise InputError(f"{name} has the shape {array.shape}. Give one for each of {count} rows.")
    return array


def checked_domains(sample_domain: Any, count: int) -> np.ndarray:
    if sample_domain is None:
        return np.full(count, -1)
    domains = one_for_each_row("sample_domain", sample_domain, count, int)
    if not (domains < 0).any():
        raise InputError("sample_domain needs a number for each row, negative in the target.")
    return domains


def checked_weights(sample_weight: Any, count: int) -> np.ndarray:
    if sample_weight is None or np.isscalar(sample_weight):
        return np.ones(count)
    weights = one_for_each_row("sample_weight", sample_weight, count, float)
    if weights.min() < 0 or not weights.any():
        raise InputError("Each sample_weight must be at least zero, and one weight above zero.")
    return weights


def shares_and_rest(labels: np.ndarray, weights: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
    """Split weights into each class's total, and what is left of them within their class."""
    shares, rest = {}, np.ones(len(weights))
    for name in sorted(set(labels.tolist()) - {None}):
        rows = labels == name
        shares[name], rest[rows] = weights[rows].sum(), weights[rows] / weights[rows].mean()
    return shares, rest


def _classes_of(name: str, source: Any, columns: ColumnSettings) -> set[str]:
    if isinstance(source, Model) or (isinstance(source, str) and source.startswith(MODEL_PREFIX)):
        return set(as_model(source).classes)
    if is_model_reference(source):
        return set()
    return set(filter(None, read_dataset(name, source, columns).label_texts)) - set(NO_CLASS)


def original_names(
    names: set[str], sources: Mapping[str, Any], columns: ColumnSettings
) -> dict[str, str]:
    """Return the sources' name for each class of y, if an ensemble has numbered those in order."""
    numbers = list(map(str, range(len(names))))
    if names != set(numbers):
        return {}
    theirs = sorted(set().union(*(_classes_of(*source, columns) for source in sources.items())))
    values = {name: parse_number(name) if name[-1].isdigit() else None for name in theirs}
    if None not in values.values():
        theirs.sort(key=lambda name: values[name] or 0)
    if len(theirs) == len(names) and theirs != numbers:
        log.info("The classes of y are taken as the sources' %s, in order.", some_of(theirs))
        return dict(zip(numbers, theirs, strict=True))
    if theirs and names.isdisjoint(theirs):
        log.warning(
            "No class of y has a name of the sources' %s. An ensemble or cross_val_predict numbers "
            "y's classes from 0, so number the sources' classes in the same way.",
            some_of(theirs),
        )
    return {}
