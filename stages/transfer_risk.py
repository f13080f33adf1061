"""Minimise C over the input transports, and rank each target's sources."""

from statistics import fmean
from typing import Any

from stages.shared import layout
from stages.shared.run import run
from transfer_risk.data.storage import write_json
from transfer_risk.risk.combination import combination, lowest
from transfer_risk.study.params import Params

RUN_ID = ("source", "target", "seed")


def choose(params: Params) -> list[dict[str, Any]]:
    """Return a row per pair and seed. Seeds choose apart, as their pools hold others' tests."""
    inputs = {
        (row["source"], row["target"], row["transport"]["name"]): row
        for row in layout.read_results("input_risk")
    }
    outputs: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in layout.read_results("output_risk"):
        outputs.setdefault(tuple(row[key] for key in RUN_ID), {})[row["transport"]] = row
    rows = []
    for (source, target, seed), options in outputs.items():
        risks = [
            (inputs[source, target, name]["value"], row["value"], name, "descent")
            for name, row in options.items()
        ]
        best = lowest(risks, combination(params.transfer_risk))
        pixels, output = inputs[source, target, best.input_transport], options[best.input_transport]
        rows.append(
            {"source": source, "target": target, "seed": seed, "transfer_risk": best.value}
            | {"input_risk": best.input_risk, "output_risk": best.output_risk}
            | {key: pixels[key] for key in ("transport", "cheapest", "costliest")}
            | {f"input_risk_{key}": pixels[key] for key in ("method", "standard_error")}
            | {"descent": output["curve"], "explanation": output["explanation"]}
        )
    return rows


def main(params: Params) -> None:
    rows = choose(params)
    risks: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        by_source = risks.setdefault(row["target"], {})
        by_source.setdefault(row["source"], []).append(row["transfer_risk"])
    ranking = {}
    for target, by_source in risks.items():
        best_first = sorted((round(fmean(values), 6), name) for name, values in by_source.items())
        ranking[target] = {name: risk for risk, name in best_first}
        print(f"{target}, best first: " + ", ".join(f"{n} ({r:.3f})" for r, n in best_first))
    layout.write_results("transfer_risk", rows)
    # Kept apart, so that a change of risks with the same winners does not rerun the transfers.
    winners = [{key: row[key] for key in (*RUN_ID, "transport")} for row in rows]
    layout.write_results("transports", winners)
    write_json(layout.METRICS / "ranking.json", ranking)


if __name__ == "__main__":
    run(main)
