"""Measure one scenario: each candidate's true accuracy, its scores and what they cost."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from benchmarks.quality.bank import load_bank
from benchmarks.quality.tasks import Scenario, materialise, split_task
from transfer_risk.data.classes import same_classes
from transfer_risk.data.examples import Examples, Split
from transfer_risk.engine.scorers import SCORERS, Candidate
from transfer_risk.forecast.evidence import gather
from transfer_risk.forecast.trial import tuned_head
from transfer_risk.methods.descent import output_risk
from transfer_risk.methods.fitting import fit_head, new_head
from transfer_risk.methods.head import Head
from transfer_risk.ot.exact import solve
from transfer_risk.risk.combination import linear
from transfer_risk.scores.formulas import unit_rows
from transfer_risk.settings import Settings

SETTINGS = Settings()
SEEDS = 5


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def __call__(self, name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.process_time()
        result = work(*arguments)
        self.seconds[name] = self.seconds.get(name, 0) + time.process_time() - start
        return result


def _truth(head: Head | None, view: Examples, splits: list[Split]) -> list[float]:
    return [
        tuned_head(head, view.take(split.labelled), SETTINGS, seed).accuracy(view.take(split.test))
        for seed, split in enumerate(splits)
    ]


def _cooled(candidate: Candidate) -> Head:
    arrays, head = candidate.head.arrays(), candidate.head
    temperature = candidate.validation.temperature
    weight, bias = (arrays[f"output.{name}"] / temperature for name in ("weight", "bias"))
    return head.with_output(weight, bias, head.classes)


def _feature_risk(candidate: Candidate, pool: Examples) -> float:
    cosines = unit_rows(candidate.examples.features) @ unit_rows(pool.features).T
    return solve(np.sqrt(np.maximum(1 - cosines, 0) / 2)).value


def _paper_scores(
    candidate: Candidate,
    pool: Examples,
    pixel_costs: np.ndarray,
    shares: dict[str, np.ndarray],
    remap: bool,
    timed: Stopwatch,
) -> dict[str, float]:
    """The paper's estimator and its variants, negated so that higher is better."""

    def output(head: Head, law: str) -> float:
        return output_risk(head, pool, shares[law], SETTINGS.output_risk, remap).value

    def paper() -> tuple[float, float]:
        return solve(pixel_costs).value, output(candidate.head, "estimated")

    pixels, estimated = timed("paper", paper)
    risks = {
        "paper": (pixels, estimated),
        "paper_equal_shares": (pixels, output(candidate.head, "equal")),
        "paper_true_shares": (pixels, output(candidate.head, "true")),
        "paper_temperature": (pixels, output(_cooled(candidate), "estimated")),
        "paper_feature_space": (_feature_risk(candidate, pool), estimated),
    }
    return {name: -linear()(*parts) for name, parts in risks.items()}


def measure(scenario: Scenario) -> list[dict[str, Any]]:
    """Return a record for each label budget. Scores see only the first seed's pool."""
    torch.set_num_threads(1)
    bank = load_bank(scenario["family"])
    rows, target = materialise(bank, scenario["target"])
    candidates, views, costs, once = [], [], [], Stopwatch()
    for source in scenario["sources"]:
        source_rows, examples = materialise(bank, source)
        head = new_head(examples, SETTINGS.source_model, 0)
        fit_head(head, examples.labelled(), SETTINGS.source_model, 0)
        candidates.append(Candidate(head, examples))
        once("validation", getattr, candidates[-1], "validation")
        views.append(replace(target, features=bank.features[source["backbone"]][rows]))
        costs.append(bank.pixel_costs[np.ix_(source_rows, rows)])
    heads = [candidate.head for candidate in candidates]
    remap = not all(same_classes(head.classes, target.classes) for head in heads)
    records = []
    for budget in scenario["budgets"]:
        splits, timed = [split_task(scenario, target, budget, n) for n in range(SEEDS)], Stopwatch()
        timed.seconds.update(dict.fromkeys(("cot", "atc"), once.seconds["validation"]))
        first, pools = splits[0], [splits[0].pool(view) for view in views]
        entrants = list(zip(heads, pools, strict=True))
        findings = timed("calibrated", gather, entrants, first.pool(target), SETTINGS)
        true_shares = target.take(first.pool_rows).class_counts()
        shares = {"estimated": findings.shares, "true": true_shares}
        shares["equal"] = np.ones(len(true_shares))
        scores = []
        for candidate, pool, cost in zip(candidates, pools, costs, strict=True):
            own = {name: timed(name, scorer, candidate, pool) for name, scorer in SCORERS.items()}
            own |= _paper_scores(candidate, pool, cost[:, first.pool_rows], shares, remap, timed)
            scores.append(own)
        records.append(
            {
                "scenario": scenario["name"],
                "family": scenario["family"],
                "domain": scenario["target"]["domain"],
                "budget": budget,
                "accuracies": [_truth(*pair, splits) for pair in zip(heads, views, strict=True)],
                "alone": _truth(None, target, splits) if budget else None,
                "evidence": asdict(findings.evidence),
                "scores": scores,
                "seconds": timed.seconds,
            }
        )
    return records
