"""Minimise C over the input transports, and rank each target's sources."""

from statistics import fmean
from typing import Any

from pydantic import TypeAdapter

from transfer_risk.core.storage import write_json
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.paper.risk.input import InputRisk
from transfer_risk.paper.sources.output_risk import OutputRisk, best_transport
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params

RUN_ID = ("source", "target", "seed")
_INPUT, _OUTPUT = TypeAdapter(InputRisk), TypeAdapter(OutputRisk)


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
        tried = {name: (inputs[source, target, name], row) for name, row in options.items()}
        best = best_transport(
            [
                (ImageTransport(name), _INPUT.validate_python(pixels), _OUTPUT.validate_python(row))
                for name, (pixels, row) in tried.items()
            ],
            params.transfer_risk,
            after_descent=True,
        )
        pixels, output = tried[best.transport.name]
        rows.append(
            {"source": source, "target": target, "seed": seed, "transfer_risk": best.order}
            | {"input_risk": pixels["value"], "output_risk": output["value"]}
            | {key: pixels[key] for key in ("transport", "cheapest", "costliest")}
            | {f"input_risk_{key}": pixels[key] for key in ("method", "standard_error")}
            | {"descent": output["curve"], "explanation": output["explanation"]}
        )
    return rows


def write_transfer_risks(params: Params) -> None:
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
