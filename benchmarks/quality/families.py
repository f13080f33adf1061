"""The families of real data, and the tasks that are drawn from them."""

import os
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

WORK = Path(os.environ.get("BENCHMARK_FOLDER", "artifacts/benchmark")).absolute()


def _tables(kind: str, archive: str, names: str) -> dict[str, tuple[str, str, str]]:
    return {name: (kind, archive, f"{name}/*.csv") for name in names.split()}


# Each family's kind, its archive, and the pattern of its domains once that is unpacked.
FAMILIES = {
    "office": ("easy", "office31", "office31/*/images"),
    "digits": ("easy", "digits", "digits/*"),
    "traffic signs": ("easy", "traffic_signs", "traffic_signs/*"),
    "blood cells": ("easy", "blood_cells", "blood_cells/*"),
    "scenes": ("easy", "scenes", "scenes/*"),
    "caltech": ("easy", "caltech10", "caltech"),
    "reviews": ("easy", "text", "amazon_reviews/*.csv"),
    "sentences": ("easy", "text", "sentences/*.csv"),
    "topics": ("easy", "more_text", "sib_topics/*.csv"),
    "intents": ("easy", "more_text", "intents/in_scope.csv"),
    "emotions": ("hard", "hard_text", "emotion_by_source/*.csv"),
    "airlines": ("hard", "hard_text", "sentiment_by_airline/*.csv"),
    "solar cells": ("hard", "solar_cells", "solar_cells/*"),
    "circuit boards": ("hard", "circuit_boards", "pcb_defect_by_board/*"),
    "film ratings": ("hard", "long_text", "film_rating_by_critic/*.csv"),
    **_tables("table", "tables", "rain_by_city job_length_by_protocol degree_by_year"),
    **_tables("table", "tables", "booking_channel_by_country"),
    **_tables("table", "more_tables", "defect_by_project credit_by_job"),
    **_tables("number", "tables", "salary_by_country rodent_weight_by_species pm25_by_station"),
    **_tables("number", "tables", "house_price_by_district"),
    **_tables("number", "more_tables", "chemistry_by_authority bike_rentals_by_season"),
    **_tables("number", "more_tables", "crime_by_state loan_rate_by_state"),
}
# These are left out of the curves. They are tested as they are used, on later rows or new groups.
USED = {
    **_tables("table", "used_tables", "deposit_by_period readmission_by_admission gas_by_batch"),
    **_tables("number", "used_tables", "house_sale_by_zone parkinson_by_age"),
}
IMAGES = ("office", "digits", "traffic signs", "blood cells", "scenes")
TEXT = ("reviews", "sentences")
QUICK = {"plan": {"effort": "quick"}}  # the encoders that the classifier is judged on
_MOST_EXAMPLES = {"office": 800, "intents": 1800}  # of a domain of images or text
_USUAL_MOST = 600  # also of a table that is a source, and of any test set
_RARE = 0.05

Labelled = tuple[Any, list]


def kind_of(family: str) -> str:
    return (FAMILIES | USED)[family][0]


def is_table(family: str) -> bool:
    return kind_of(family) in ("table", "number")


def take(data: Labelled, rows: Iterable[int]) -> Labelled:
    items, rows = data[0], list(rows)
    some = items.iloc[rows] if isinstance(items, pd.DataFrame) else [items[row] for row in rows]
    return some, [data[1][row] for row in rows]


def read_domain(path: Path) -> Labelled:
    if path.is_dir():
        files = sorted(path.glob("*/*"))
        return files, [file.parent.name for file in files]
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    return frame["text"].tolist(), frame["label"].tolist()


def unpacked(archive: str, pattern: str) -> list[Path]:
    if not list(WORK.glob(pattern)):
        if "TRANSFER_RISK_MIRROR" not in os.environ:
            raise SystemExit("error: set TRANSFER_RISK_MIRROR to the folder of the data archives.")
        with tarfile.open(Path(os.environ["TRANSFER_RISK_MIRROR"], f"{archive}.tar.gz")) as file:
            file.extractall(WORK, filter="data")
    return sorted(WORK.glob(pattern))


def _sample(family: str, path: Path) -> Labelled:
    if is_table(family):
        frame = pd.read_csv(path).sample(frac=1, random_state=0)
        labels = frame.pop("label")
        return frame, (labels if kind_of(family) == "number" else labels.astype(str)).tolist()
    data = read_domain(path)
    contents = (item.read_bytes() if isinstance(item, Path) else item for item in data[0])
    distinct = list({content: row for row, content in enumerate(contents)}.values())
    rows = np.random.default_rng(0).permutation(distinct)
    return take(data, rows[: _MOST_EXAMPLES.get(family, _USUAL_MOST)])


@cache
def domains(family: str) -> dict[str, Labelled]:
    """Return a fixed random sample of each domain. A family of one domain is cut in two."""
    paths = unpacked(*(FAMILIES | USED)[family][1:])
    found = {p.parent.name if p.name == "images" else p.stem: _sample(family, p) for p in paths}
    if len(found) > 1:
        return found
    [data] = found.values()
    return {f"half {n + 1}": take(data, range(n, len(data[1]), 2)) for n in range(2)}


def _with_rare_class(data: Labelled, name: str) -> Labelled:
    is_it = np.equal(data[1], name)
    kept = np.flatnonzero(is_it)[: max(2, round(np.sum(~is_it) * _RARE / (1 - _RARE)))]
    return take(
        (data[0], np.where(is_it, "rare", "other").tolist()),
        np.union1d(kept, np.flatnonzero(~is_it)),
    )


@dataclass(frozen=True)
class Task:
    """One domain as the target, and the rest of its family as the sources.

    Half of the target is the test set. An `even` draw has so many `labels` of each class, and so
    has a `skewed` one, in which the class sizes fall to a tenth. A `random` draw has so many in
    all, and so has a `rare` one, which sets a class of 5% against the rest. `most` cuts every
    domain to that many examples.
    """

    family: str
    target: str
    labels: int
    draw: str
    seed: int
    most: int | None = None

    @property
    def domains(self) -> dict[str, Labelled]:
        found = {k: (x[: self.most], y[: self.most]) for k, (x, y) in domains(self.family).items()}
        if self.draw != "rare":
            return found
        counts = pd.Series(
            [label for _, labels in found.values() for label in labels]
        ).value_counts()
        return {
            k: _with_rare_class(one, counts.index[len(counts) // 2]) for k, one in found.items()
        }

    @property
    def sources(self) -> dict[str, Labelled]:
        most = _USUAL_MOST if is_table(self.family) else None
        return {k: (x[:most], y[:most]) for k, (x, y) in self.domains.items() if k != self.target}

    def split(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows that are labelled, unlabelled and for testing."""
        labels, skewed = np.array(self.domains[self.target][1]), self.draw == "skewed"
        rng = np.random.default_rng([self.seed, skewed, self.labels])
        if self.draw in ("random", "rare"):
            test, pool = np.split(
                rng.permutation(len(labels)), [min(len(labels) // 2, _USUAL_MOST)]
            )
            return pool[: self.labels], pool[self.labels :], test
        classes = np.unique(labels)
        kept = rng.permutation(np.geomspace(1, 0.1 if skewed else 1, len(classes)))
        labelled, unlabelled, test = [], [], []
        for name, share in zip(classes, kept, strict=True):
            pool, held = np.array_split(rng.permutation(np.flatnonzero(labels == name)), 2)
            pool = pool[: max(self.labels, 1, round(len(pool) * share))]
            labelled += pool[: self.labels].tolist()
            unlabelled += pool[self.labels :].tolist()
            test += held[: max(1, round(len(held) * share))].tolist()
        return np.array(labelled, int), np.array(unlabelled, int), np.array(test, int)

    def part(self, rows: np.ndarray) -> Labelled | None:
        return take(self.domains[self.target], rows) if len(rows) else None

    def parts(self) -> list[Labelled | None]:
        return [self.part(rows) for rows in self.split()]


def tasks(
    seeds: range,
    labels: tuple[int, ...],
    draws: tuple[str, ...] = ("even",),
    families: Iterable[str] = (*IMAGES, *TEXT),
    targets: int | None = None,
) -> Iterator[Task]:
    """With `targets`, each seed takes that many of a family's domains, in turn."""
    for family in families:
        names = list(domains(family))
        for seed in seeds:
            for target in np.roll(names, -seed * (targets or 0))[:targets].tolist():
                yield from (Task(family, target, n, draw, seed) for n in labels for draw in draws)
