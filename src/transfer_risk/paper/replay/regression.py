"""Risk against regret over simulated Gaussian regressions."""

from transfer_risk.core.storage import write_bytes, write_text
from transfer_risk.data.spreadsheet import csv_text
from transfer_risk.paper.regression import simulate
from transfer_risk.paper.replay.figures import risk_against_regret
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params
from transfer_risk.reporting.style import png


def write_regression(params: Params) -> None:
    rows = [
        {"risk": float(f"{risk.wasserstein:.6g}"), "regret": float(f"{risk.regret:.6g}")}
        for risk in simulate(**params.regression.model_dump())
    ]
    write_text(layout.PLOTS / "regression.csv", csv_text(rows, ["risk", "regret"]))
    write_bytes(layout.PLOTS / "regression.png", png(risk_against_regret(rows)))
