"""Draw the tasks, and turn one into examples. tasks.json holds the frozen draw."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.quality.bank import BACKBONES, FAMILIES, Bank, load_bank
from transfer_risk.data.classes import encode_labels
from transfer_risk.data.examples import Examples, Split, split_examples
from transfer_risk.settings import SplitSettings

FROZEN = Path(__file__).with_name("tasks.json")
CANDIDATES = 5
# Each data set's family, domains, sizes of class subsets and number of scenarios.
DATA_SETS = {
    "office31": ("office", FAMILIES["office"][:3], (6, 10, 15, 31), 18),
    "office_caltech10": ("office", FAMILIES["office"], (5, 7, 10), 16),
    "digits": ("digits", FAMILIES["digits"], (5, 7, 10), 28),
}
_SMALLEST_CLASS = 6

Scenario = dict[str, Any]


def _classes(bank: Bank, domains: tuple[str, ...]) -> list[str]:
    return sorted(
        set.intersection(*(set(bank.classes[bank.domains == d].tolist()) for d in domains))
    )


def draw_scenarios(seed: int) -> list[Scenario]:
    """Return targets with their candidates. Each label budget of a scenario is one task."""
    rng = np.random.default_rng(seed)

    def pick(options: Any) -> Any:
        return options[rng.integers(len(options))]

    scenarios = []
    for data_set, (family, domains, sizes, count) in DATA_SETS.items():
        known = _classes(load_bank(family), domains)
        for number in range(count):
            target, shuffled = domains[number % len(domains)], rng.permutation(known).tolist()
            size, backbone = pick(sizes), pick(BACKBONES)
            classes, others = shuffled[:size], shuffled[size:]
            mixed_classes, mixed_backbones = rng.random() < 0.35, rng.random() < 0.2
            sources = []
            for _ in range(CANDIDATES):
                shared = round(size * (pick((0, 0.5, 0.8, 1)) if mixed_classes else 1))
                shared = max(shared, 3 - len(others))
                kept = rng.permutation(classes)[:shared].tolist()
                sources.append(
                    {
                        "domain": pick([name for name in domains if name != target]),
                        "corrupted": bool(rng.random() < 0.25),
                        "classes": kept + others[: size - shared],
                        "per_class": pick((3, 10, 60, 60)),
                        "imbalance": pick((1, 1, 1, 8)),
                        "label_noise": pick((0, 0, 0, 0.2, 0.5)),
                        "backbone": pick(BACKBONES) if mixed_backbones else backbone,
                        "seed": int(rng.integers(2**31)),
                    }
                )
            alike = all(set(source["classes"]) == set(classes) for source in sources)
            scenarios.append(
                {
                    "name": f"{data_set}-{number:02}",
                    "family": family,
                    "budgets": [0, 1, 3, 10] if alike else [1, 3, 10],
                    "unlabelled": pick((0, 50, None, None)),
                    "target": {
                        "domain": target,
                        "corrupted": bool(rng.random() < 0.3),
                        "classes": classes,
                        "per_class": 60,
                        "imbalance": pick((1, 1, 3, 8)),
                        "label_noise": 0,
                        "backbone": backbone,
                        "seed": int(rng.integers(2**31)),
                    },
                    "sources": sources,
                }
            )
    return scenarios


def materialise(bank: Bank, part: dict[str, Any]) -> tuple[np.ndarray, Examples]:
    """Return the bank's rows for a target or a source, and its examples."""
    rng = np.random.default_rng(part["seed"])
    inside = (bank.domains == part["domain"]) & (bank.corrupted == part["corrupted"])
    # `imbalance` is the ratio of the fractions kept of the first class and of the last.
    fractions = np.geomspace(1, 1 / part["imbalance"], len(part["classes"]))
    chosen = []
    for name, fraction in zip(part["classes"], fractions, strict=True):
        members = rng.permutation(np.flatnonzero(inside & (bank.classes == name)))
        members = members[: part["per_class"]]
        chosen.append(members[: max(_SMALLEST_CLASS, round(len(members) * fraction))])
    rows = np.concatenate(chosen)
    labels, classes = encode_labels(bank.classes[rows].tolist())
    noisy = rng.random(len(rows)) < part["label_noise"]
    labels[noisy] = rng.permutation(labels[noisy])
    return rows, Examples(
        bank.features[part["backbone"]][rows], labels, classes, bank.digests[rows]
    )


def split_task(scenario: Scenario, target: Examples, budget: int, seed: int) -> Split:
    """Split the target, and keep as many unlabelled images as the scenario's user has."""
    split, most = (
        split_examples(target, SplitSettings(labels_per_class=budget), seed),
        scenario["unlabelled"],
    )
    if most == 0 and budget == min(scenario["budgets"]):
        most = 50  # with no labels, or one of each new class, there would be nothing to score
    unlabelled = np.random.default_rng(seed).permutation(split.unlabelled)[:most]
    return replace(split, unlabelled=unlabelled)
