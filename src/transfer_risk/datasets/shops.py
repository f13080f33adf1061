"""Four made-up shops, with the takings of each day. One has only just opened."""

from pathlib import Path

import numpy as np

from transfer_risk.core.storage import write_text
from transfer_risk.data.spreadsheet import csv_text

# Each shop's usual takings, and how much warm weather adds to them.
SHOPS = {"harbour": (900, 0.9), "station": (2100, 0.3), "market": (1400, 0.6), "park": (600, 1.1)}
TARGET = "park"
_DAYS = 400
_LABELS = 20
_WEATHER = {"sun": 0.1, "cloud": 0.0, "rain": -0.2}


def _days(shop: str, rng: np.random.Generator) -> list[dict[str, object]]:
    level, warmth = SHOPS[shop]
    rows = []
    for day in rng.permutation(730)[:_DAYS]:
        date = np.datetime64("2023-01-01") + day
        temperature = 12 - 9 * np.cos(2 * np.pi * day / 365) + rng.normal(0, 3)
        weather, offer = rng.choice(list(_WEATHER)), rng.random() < 0.3
        effects = warmth * max(temperature - 10, 0) / 25 + _WEATHER[weather] + 0.2 * offer
        effects += 0.25 * (not np.is_busday(date)) + rng.normal(0, 0.06)
        rows.append(
            {
                "date": str(date),
                "temperature": "" if rng.random() < 0.03 else round(temperature, 1),
                "weather": weather,
                "offer": "yes" if offer else "no",
                "label": round(level * (1 + effects), 2),
            }
        )
    return rows


def write_shops(folder: Path) -> None:
    """Write `<shop>.csv`. TARGET has a few labels and many blanks, and a test set beside it.

    `all.csv` holds the four shops in one table.
    """
    rng = np.random.default_rng(0)
    tables = {shop: _days(shop, rng) for shop in SHOPS}
    rows = tables[TARGET]
    tables[f"{TARGET}-test"] = rows[_DAYS // 2 :]
    tables[TARGET] = rows[:_LABELS] + [row | {"label": ""} for row in rows[_LABELS : _DAYS // 2]]
    tables["all"] = [
        {"day_id": f"{shop} {row['date']}", "shop": shop, **row}
        for shop in SHOPS
        for row in tables[shop]
    ]
    for name, table in tables.items():
        write_text(folder / f"{name}.csv", csv_text(table, list(table[0])))
