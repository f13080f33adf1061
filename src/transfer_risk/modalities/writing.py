"""Write features in the forms that can be read back as a domain."""

import io
from pathlib import Path

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import write_bytes, write_text
from transfer_risk.data.spreadsheet import csv_text
from transfer_risk.modalities.dataset import Dataset


def write_features(path: Path, features: np.ndarray, domain: Dataset) -> None:
    names = [domain.name_of(row) for row in range(len(domain))]
    labels, content = [label or "" for label in domain.label_texts], io.BytesIO()
    if path.suffix == ".csv":
        columns = ["name", "label", *(f"f{number}" for number in range(features.shape[1]))]
        cells = ([n, k, *row] for n, k, row in zip(names, labels, features, strict=True))
        return write_text(
            path, csv_text((dict(zip(columns, c, strict=True)) for c in cells), columns)
        )
    if path.suffix == ".npz":
        np.savez(content, features=features, label=labels, name=names)
    else:
        np.save(content, features)
    return write_bytes(path, content.getvalue())


def require_feature_format(path: Path) -> None:
    """Check the suffix before the work. A .npy file holds the features alone."""
    if path.suffix not in (".npz", ".npy", ".csv"):
        raise InputError(f"Cannot tell a format from {path}. End it with .npz, .npy or .csv.")
