"""Combine the two risks, and rank each target's sources."""

from statistics import fmean

from stages.shared import layout
from stages.shared.run import run
from transfer_risk.core.params import Params
from transfer_risk.core.storage import write_json
from transfer_risk.risk.combination import combine


def main(params: Params) -> None:
    inputs = {(row["source"], row["target"]): row for row in layout.read_results("input_risk")}
    rows = [
        row | inputs[row["source"], row["target"]] for row in layout.read_results("output_risk")
    ]
    risks: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        row["transfer_risk"] = combine(row["input_risk"], row["output_risk"], params.transfer_risk)
        risks.setdefault(row["target"], {}).setdefault(row["source"], []).append(
            row["transfer_risk"]
        )
    ranking = {}
    for target, by_source in risks.items():
        best_first = sorted((round(fmean(values), 6), name) for name, values in by_source.items())
        ranking[target] = {name: risk for risk, name in best_first}
        print(f"{target}, best first: " + ", ".join(f"{n} ({r:.3f})" for r, n in best_first))
    layout.write_results("transfer_risk", rows)
    write_json(layout.METRICS / "ranking.json", ranking)


if __name__ == "__main__":
    run(main)
