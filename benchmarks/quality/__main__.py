"""Measure the frozen tasks, judge every score, and refit the shipped calibration.

Measured scenarios are kept in artifacts/quality/records, so a killed run resumes. Delete that
folder after a change to a score.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context

from benchmarks import RESULTS
from benchmarks.quality.bank import FAMILIES, FOLDER, load_bank
from benchmarks.quality.judge import fit_all, judge
from benchmarks.quality.measure import measure
from benchmarks.quality.tasks import FROZEN
from transfer_risk.data.storage import read_json, write_json
from transfer_risk.engine.scorers import SCORERS
from transfer_risk.errors import console
from transfer_risk.forecast.calibration import CALIBRATION, SHIPPED
from transfer_risk.jobs.progress import progress
from transfer_risk.reporting.text import number, table

TITLES = {name: scorer.title for name, scorer in SCORERS.items()} | {
    "calibrated": "Transfer risk, calibrated",
    "paper": "Paper's, estimated shares",
    "paper_equal_shares": "Paper's, equal shares",
    "paper_true_shares": "Paper's, TRUE shares",
    "paper_temperature": "Paper's, with temperature",
    "paper_feature_space": "Paper's, W1 on features",
}
ANSWERS = {
    "regret": "Regret",
    "error": "Error",
    "coverage": "Coverage %",
    "width": "Width",
    "blind_coverage": "Blind coverage %",
    "blind_width": "Blind width",
    "losses_not_called": "Losses not called transfer %",
    "gains_called": "Gains called transfer %",
}


def measure_all() -> list[dict]:
    for family in FAMILIES:
        load_bank(family)
    scenarios = {FOLDER / "records" / f"{s['name']}.json": s for s in read_json(FROZEN)}
    missing = [path for path in scenarios if not path.exists()]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(min(os.cpu_count(), 8), get_context("spawn")) as pool:
        results = pool.map(measure, [scenarios[path] for path in missing])
        for path, records in zip(
            missing, progress(results, "Scenarios", len(missing)), strict=True
        ):
            write_json(path, records)
    return [record for path in scenarios for record in read_json(path)]


def cell(figure: list[float] | None, digits: int = 1) -> str:
    return "-" if figure is None else " ± ".join(number(part, digits) for part in figure)


def tables(result: dict) -> str:
    budgets = list(result["best_rival"])
    scores = [
        [TITLES[name], str(row["tasks"]), cell(row["regret"])]
        + [number(row["regret_by_budget"].get(budget, [None])[0], 1) for budget in budgets]
        + [cell(row["kendall"], 2), cell(row["pearson"], 2), number(row["seconds"], 2)]
        for name, row in result["scores"].items()
    ]
    rivals = [
        [str(budget), TITLES[row["rival"]], cell(row["difference"], 2)]
        for budget, row in result["best_rival"].items()
    ]
    answers = [
        [name, str(row["tasks"]), *(cell(row.get(key)) for key in ANSWERS)]
        for name, row in result["answers"].items()
    ]
    header = ["Score", "Tasks", "Regret", *(f"k={k}" for k in budgets), "τ", "r", "Seconds"]
    parts = [
        (header, scores),
        (["Labels per class", "Best rival", "Our regret minus theirs"], rivals),
        (["Tasks", "Count", *ANSWERS.values()], answers),
        (["Noise floor", "Points"], [[k, cell(v, 2)] for k, v in result["noise_floor"].items()]),
    ]
    return "\n\n".join(table(*part, markdown=True) for part in parts)


def main() -> None:
    records = measure_all()
    fits = {situation: asdict(fitted) for situation, fitted in fit_all(records).items()}
    write_json(SHIPPED, CALIBRATION.stamp(fits))
    result = judge(records, list(SCORERS))
    write_json(RESULTS / "quality.json", result)
    print(tables(result))


if __name__ == "__main__":
    with console():
        main()
