"""The families of real data, and the tasks that are drawn from them."""

import csv
import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

WORK = Path(os.environ.get("BENCHMARK_FOLDER", "artifacts/benchmark")).absolute()
# Each family's archive, and the pattern of its domains once it is unpacked.
FAMILIES = {
    "office": ("office31", "office31/*/images"),
    "digits": ("digits", "digits/*"),
    "traffic signs": ("traffic_signs", "traffic_signs/*"),
    "blood cells": ("blood_cells", "blood_cells/*"),
    "scenes": ("scenes", "scenes/*"),
    "reviews": ("text", "amazon_reviews/*.csv"),
    "sentences": ("text", "sentences/*.csv"),
}
# No learner or forecast was fitted on these. One that has a single domain is cut in two.
UNSEEN = {
    "topics": ("more_text", "sib_topics/*.csv"),
    "intents": ("more_text", "intents/in_scope.csv"),
    "caltech": ("caltech10", "caltech"),
}
TEXT = ("reviews", "sentences")
IMAGES = tuple(name for name in FAMILIES if name not in TEXT)
QUICK = {"plan": {"effort": "quick"}}  # the encoders that the classifier is judged on
LABELS_PER_CLASS = (0, 1, 3, 10)
_MOST_EXAMPLES = {"office": 800, "intents": 1800}  # of a domain
_USUAL_MOST = 600

Labelled = tuple[list, list[str]]


def read_domain(path: Path) -> Labelled:
    if path.is_dir():
        files = sorted(path.glob("*/*"))
        return files, [file.parent.name for file in files]
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def unpacked(archive: str, pattern: str) -> list[Path]:
    if not list(WORK.glob(pattern)):
        if "TRANSFER_RISK_MIRROR" not in os.environ:
            raise SystemExit("error: set TRANSFER_RISK_MIRROR to the folder of the data archives.")
        with tarfile.open(Path(os.environ["TRANSFER_RISK_MIRROR"], f"{archive}.tar.gz")) as file:
            file.extractall(WORK, filter="data")
    return sorted(WORK.glob(pattern))


@cache
def domains(family: str) -> dict[str, Labelled]:
    """Return a fixed random sample of each domain, without byte-identical copies."""
    found = {}
    for path in unpacked(*(FAMILIES | UNSEEN)[family]):
        items, labels = read_domain(path)
        contents = (item.read_bytes() if isinstance(item, Path) else item for item in items)
        distinct = list({content: row for row, content in enumerate(contents)}.values())
        rows = np.random.default_rng(0).permutation(distinct)
        rows = rows[: _MOST_EXAMPLES.get(family, _USUAL_MOST)]
        name = path.parent.name if path.name == "images" else path.stem
        found[name] = [items[row] for row in rows], [labels[row] for row in rows]
    if len(found) == 1:
        [(items, labels)] = found.values()
        return {f"half {n + 1}": (items[n::2], labels[n::2]) for n in range(2)}
    return found


@dataclass(frozen=True)
class Task:
    """One domain as the target, and the rest of its family as the sources.

    Half of each class is the test set. With `skewed`, both halves are thinned so that the class
    sizes fall evenly, on a log scale, to a tenth. `most` cuts every domain to that many examples.
    """

    family: str
    target: str
    labels: int
    skewed: bool
    seed: int
    most: int | None = None

    @property
    def domains(self) -> dict[str, Labelled]:
        return {k: (x[: self.most], y[: self.most]) for k, (x, y) in domains(self.family).items()}

    @property
    def sources(self) -> dict[str, Labelled]:
        return {name: data for name, data in self.domains.items() if name != self.target}

    def split(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows that are labelled, unlabelled and for testing."""
        labels = np.array(self.domains[self.target][1])
        rng, classes = (
            np.random.default_rng([self.seed, self.skewed, self.labels]),
            np.unique(labels),
        )
        kept = rng.permutation(np.geomspace(1, 0.1 if self.skewed else 1, len(classes)))
        labelled, unlabelled, test = [], [], []
        for name, share in zip(classes, kept, strict=True):
            pool, held = np.array_split(rng.permutation(np.flatnonzero(labels == name)), 2)
            pool = pool[: max(self.labels, 1, round(len(pool) * share))]
            labelled += pool[: self.labels].tolist()
            unlabelled += pool[self.labels :].tolist()
            test += held[: max(1, round(len(held) * share))].tolist()
        return np.array(labelled, int), np.array(unlabelled, int), np.array(test, int)

    def part(self, rows: np.ndarray) -> Labelled | None:
        items, labels = domains(self.family)[self.target]
        return ([items[row] for row in rows], [labels[row] for row in rows]) if len(rows) else None

    def parts(self) -> list[Labelled | None]:
        return [self.part(rows) for rows in self.split()]


def tasks(
    seeds: range,
    labels: tuple[int, ...] = LABELS_PER_CLASS,
    skews: tuple[bool, ...] = (False, True),
    families: tuple[str, ...] = tuple(FAMILIES),
) -> Iterator[Task]:
    for family in families:
        for target in domains(family):
            for count in labels:
                for skewed in skews:
                    yield from (Task(family, target, count, skewed, seed) for seed in seeds)
