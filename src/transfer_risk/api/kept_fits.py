"""Keep the model that `rank` fitted, so that `train` on the same task need not fit it again."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from transfer_risk.checks.target import diagnose
from transfer_risk.core.cache import whole_code_version
from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import fingerprint
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Task
from transfer_risk.forecast.calibration import CALIBRATION_VARIABLE
from transfer_risk.methods.loading import load_model
from transfer_risk.methods.model import Model, save_model
from transfer_risk.modalities.dataset import Dataset

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "lightgbm", "pandas")


@dataclass(frozen=True)
class FinishedFit:
    """A task's best model, with the `warnings` and the `notes` that it earned."""

    model: Model
    warnings: list[str]
    notes: list[str]

    @classmethod
    def of(cls, planner: Planner) -> Self:
        model = planner.train(planner.best)
        return cls(model, diagnose(planner).warnings, planner.fit(planner.best).notes)


def _key(task: Task) -> str | None:
    """With a network, the encoding is most of the work, and that has a cache of its own."""
    has_network = any(encoder.backbone.sha256 for encoder in task.encoders)
    if has_network or not all(source.data for source in task.sources):
        return None
    if task.settings.plan.method != "stack" or os.environ.get(CALIBRATION_VARIABLE):
        return None
    code = whole_code_version(), list(map(version, _LIBRARIES))
    choices = task.settings.model_dump_json(), task.seed, repr(task.stated_shares)
    sets = [fingerprint(data.name, data.digests, data.labels) for data in task.datasets]
    return "fit/" + fingerprint(code, choices, sets)


def _cells(cells: Any) -> str:
    is_numeric = isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub"
    return fingerprint(cells if is_numeric else list(map(repr, np.asarray(cells, object))))


def _content(data: Dataset) -> str:
    """Every cell counts, since warnings quote them. That is too slow for the key."""
    items = dict(data.items.items()) if data.modality.has_columns else {"features": data.items}
    tables = items, data.about, data.beside
    parts = [{title: _cells(cells) for title, cells in table.items()} for table in tables]
    facts = data.all_names, list(data.label_texts), asdict(data.schema), data.tables, data.columns
    return fingerprint(parts, facts)


def keep_fit(task: Task, planner: Planner) -> None:
    if (key := _key(task)) is None:
        return
    fit = FinishedFit.of(planner)
    kept = [list(map(_content, task.datasets)), fit.warnings, fit.notes]
    # Nothing but time is lost where the cache cannot be used.
    with TemporaryDirectory() as folder, suppress(InputError):
        path = Path(folder, "model")
        save_model(replace(fit.model, provenance={**fit.model.provenance, "kept": kept}), path)
        task.workspace.cache.write({key: path.read_bytes()})


def kept_fit(task: Task) -> FinishedFit | None:
    cache = task.workspace.cache
    if not os.path.isfile(cache.file) or (key := _key(task)) is None:  # noqa: PTH113
        return None
    with TemporaryDirectory() as folder, suppress(InputError):
        if (stored := cache.get(key)) is not None:
            (path := Path(folder, "model")).write_bytes(stored)
            model = load_model(path)
            provenance = dict(model.provenance)
            contents, warnings, notes = provenance.pop("kept")
            if contents == list(map(_content, task.datasets)):
                return FinishedFit(replace(model, provenance=provenance), warnings, notes)
    return None
