"""Give a stored model another decision, a short list, or reasons. None of them needs a fit."""

import re
from dataclasses import replace

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings
from transfer_risk.data.classes import encode_labels, positions
from transfer_risk.engine.columns import places_of, scores_of
from transfer_risk.forecast.reliability import Reliability, decided
from transfer_risk.methods.explaining import Explainer
from transfer_risk.methods.model import Model
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.outcomes.decision import Decision
from transfer_risk.outcomes.results import Predictions, ShortList

_REASONS = 3
_LONGEST_VALUE = 40


def _reliability(model: Model, work: str) -> Reliability:
    if model.reliability is None:
        raise InputError(f"This model is too old for {work}. Train it again.")
    return Reliability.from_array(model.reliability)


def with_decision(model: Model, settings: Settings) -> Model:
    """Return the model with the costs or the positive class that the settings name."""
    plan, stored = settings.plan, model.decision
    if not plan.costs and plan.positive is None:
        return model
    if not model.classes:
        raise InputError("--cost and --positive are for classes, and this model gives numbers.")
    places, mapped = encode_labels(model.classes, settings.class_map)

    def own(name: str) -> str:
        """A class may be named as the class map spells it."""
        [place] = positions([name], mapped)
        return name if place < 0 else model.classes[int(np.argmax(places == place))]

    costs = {own(name): cost for name, cost in plan.costs.items()}
    positive = stored.positive if plan.positive is None else own(plan.positive)
    decision = Decision.of(model.classes, costs or stored.costs, positive)
    if model.reliability is not None:
        decision = decided(decision, model.classes, Reliability.from_array(model.reliability))
    return replace(model, decision=decision)


def class_to_find(model: Model) -> str | None:
    """Return the class that was named or is the dearest, or else the rarer of two."""
    if model.decision.focus is None and len(model.classes) == 2 and model.reliability is not None:
        return model.classes[Reliability.from_array(model.reliability).shares.argmin()]
    return model.decision.focus


def list_length(top: int | float | str, rows: int) -> int:
    """Return the rows that a count, a percentage or a share under 1 stands for."""
    parts = re.fullmatch(r"(\d+(?:\.\d+)?|\.\d+)\s*(%?)", str(top).strip())
    value = float(parts[1]) if parts else 0.0
    if parts and (parts[2] or value < 1) and 0 < value <= 100:
        return max(1, round(rows * value / (100 if parts[2] else 1)))
    if value < 1 or value % 1 or (parts and parts[2]):
        raise InputError(f"--top is {top!r}. Give a count such as 50, or a share such as 10%.")
    return min(rows, int(value))


def class_for_list(model: Model) -> str:
    if not model.classes:
        raise InputError("--top is for classes, and this model gives numbers. Sort by `label`.")
    _reliability(model, "--top")
    if (name := class_to_find(model)) is None:
        raise InputError("--top needs the class to look for. Name it with --positive.")
    return name


def short_list(
    model: Model, place: int, chances: np.ndarray, count: int
) -> tuple[np.ndarray, ShortList]:
    """Return the rows with the best chances of the class at `place`, and what they will catch."""
    name, reliability = model.classes[place], _reliability(model, "--top")
    rows = np.argsort(-chances, kind="stable")[:count]
    catches, in_all = (reliability.catches(chances[some], place) for some in (rows, ...))
    return rows, ShortList(name, count, len(chances), catches, in_all.value)


def _shown(data: Dataset, features: np.ndarray, title: str) -> list[str]:
    """Return each row's own value in a column."""
    if not data.modality.has_columns:
        return [f"{value:.4g}" for value in features[:, int(title[1:])]]
    cells = data.column(title)
    if cells is None:  # several columns of text are read as one
        cells = data.inputs[:]
    texts = ("blank" if cell is None or cell != cell else str(cell) or "blank" for cell in cells)
    return [" ".join(text.split())[:_LONGEST_VALUE] for text in texts]


def require_explainable(model: Model) -> None:
    if not places_of(model):
        raise InputError("--explain is for tables and features, and not yet for text or images.")
    if model.profile is None:
        raise InputError("This model is too old for --explain. Train it again.")


def with_reasons(
    found: Predictions, model: Model, data: Dataset, features: np.ndarray
) -> Predictions:
    """An effect is on the number, on the class that matters, or else on the row's own label."""
    assert model.profile is not None
    places, outputs = places_of(model), np.zeros(len(features), int)
    if name := found.short_list.positive if found.short_list else model.decision.focus:
        outputs += model.classes.index(name)
    elif model.classes:
        outputs = found.probabilities.argmax(1)
    effects, importance = np.zeros((len(features), len(places))), model.provenance["columns"]
    for output in np.unique(outputs).tolist():
        explainer = Explainer(scores_of(model), output, places, model.profile, importance)
        effects[outputs == output] = explainer.effects(features[outputs == output])
    firsts, titles = np.argsort(-np.abs(effects), 1, kind="stable")[:, :_REASONS], list(places)
    cells = {titles[one]: _shown(data, features, titles[one]) for one in np.unique(firsts)}
    reasons = [
        [(titles[one], float(f"{own[one]:.4g}")) for one in some if own[one]]
        for own, some in zip(effects.tolist(), firsts.tolist(), strict=True)
    ]
    values = [[cells[title][row] for title, _ in some] for row, some in enumerate(reasons)]
    return replace(found, reasons=reasons, reason_values=values)
