"""Write the metrics and the plots."""

from typing import Any

from stages.shared import layout
from stages.shared.run import run
from transfer_risk.core.params import Params
from transfer_risk.core.storage import read_header, write_json, write_text
from transfer_risk.core.text import csv_text
from transfer_risk.reporting import figures
from transfer_risk.reporting.style import png
from transfer_risk.reporting.summary import curve_rows, headline, pair_rows, summarise
from transfer_risk.reporting.tables import result_table, versions


def environment(domains: list[str]) -> dict[str, Any]:
    headers = {name: read_header(layout.features(name), layout.FEATURES) for name in domains}
    features = {
        name: header["runtime"] | {"weights_sha256": header["backbone"]["sha256"]}
        for name, header in headers.items()
    }
    return {"features": features, "versions": versions()}


def main(params: Params) -> None:
    risks, transfers = layout.read_results("transfer_risk"), layout.read_results("transfer")
    runs = [risk | transfer for risk, transfer in zip(risks, transfers, strict=True)]
    summary = summarise(runs)
    pairs = pair_rows(summary)
    descent = curve_rows(runs, "descent", "output_risk", first_epoch=0)
    training = curve_rows(runs, "losses", "loss", first_epoch=1)
    domains = sorted({run[side] for run in runs for side in ("source", "target")})

    write_json(layout.METRICS / "summary.json", summary)
    write_json(layout.METRICS / "headline.json", headline(summary))
    write_json(layout.METRICS / "environment.json", environment(domains))
    write_text(layout.METRICS / "table.md", result_table(summary, markdown=True))
    write_text(layout.PLOTS / "pairs.csv", csv_text(pairs, list(pairs[0])))
    curve = ["source", "target", "epoch"]
    write_text(layout.PLOTS / "descent.csv", csv_text(descent, [*curve, "output_risk"]))
    write_text(layout.PLOTS / "training.csv", csv_text(training, [*curve, "loss"]))
    drawn = {
        "risk_vs_accuracy": figures.risk_against_accuracy(pairs, summary["correlation"]),
        "input_risk": figures.input_risk_map(pairs),
        "descent": figures.curves(descent, "output_risk", "Output risk on the pool"),
        "training": figures.curves(training, "loss", "Training loss of the transfer"),
    }
    for name, figure in drawn.items():
        (layout.PLOTS / f"{name}.png").write_bytes(png(figure))
    print(result_table(summary))


if __name__ == "__main__":
    run(main)
