"""Predictions as the rows of a table."""

from typing import Any

from transfer_risk.outcomes.results import Predictions


def _answer(found: Predictions, row: int) -> dict[str, Any]:
    if found.values is None or found.intervals is None:
        chance = round(float(found.probabilities[row].max()), 6)
        return {"label": found.labels[row], "probability": chance}
    value, low, high = (float(f"{x:.8g}") for x in (found.values[row], *found.intervals[row]))
    return {"label": found.labels[row] and value, "low": low, "high": high}


def prediction_rows(found: Predictions, unfamiliarity: bool = False) -> list[dict[str, Any]]:
    numbered = all(path.isdecimal() for path in found.paths)
    rows = []
    for row, path in enumerate(found.paths):
        cells: dict[str, Any] = {"row": int(path)} if numbered else {"path": path}
        if found.texts:
            cells["text"] = found.texts[row]
        cells |= _answer(found, row)
        if unfamiliarity and found.unfamiliarity is not None:
            cells["unfamiliarity"] = round(float(found.unfamiliarity[row]), 4)
        rows.append(cells)
    return rows
