"""Build the best model that the data allows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from transfer_risk.api.arguments import (
    Request,
    Sources,
    named,
    with_plan,
)
from transfer_risk.api.planning import planner_of, report_findings
from transfer_risk.core.errors import InputError, collect_warnings
from transfer_risk.core.settings import SettingsLike
from transfer_risk.data.names import default_name
from transfer_risk.engine.shares import Shares
from transfer_risk.engine.sources import SourceData
from transfer_risk.methods.model import Model, save_model
from transfer_risk.modalities.reading import Data


def train(
    target: Data | None,
    source: SourceData | None = None,
    *,
    sources: Sources = None,
    unlabelled: Data | None = None,
    shares: Shares = None,
    outcome: str | None = None,
    method: str | None = None,
    effort: str | None = None,
    encoders: Sequence[str] | None = None,
    describe: Mapping[str, str] | None = None,
    output: str | Path | None = None,
    seed: int = 0,
    settings: SettingsLike = None,
) -> Model:
    """Fit the plan that `rank` forecasts for the same arguments, and return its model.

    The plan uses the target's labels, the `unlabelled` examples and all of the `sources`, each as
    far as it helps. `source` is short for one source. `method`, `effort`, `encoders` and `describe`
    set those keys of the `plan` settings. With `output`, the model is saved there together with its
    encoders, so that the file needs no other. Its `provenance` holds the forecast.
    """
    if source is not None and sources is not None:
        raise InputError("Both source and sources are given. Put every source in sources.")
    if source is not None:
        sources = (
            source if isinstance(source, Mapping) else {default_name(source, "the source"): source}
        )
    chosen = with_plan(
        settings, outcome, method=method, effort=effort, encoders=encoders, describe=describe
    )
    request = Request(target, named(sources), unlabelled, shares, chosen, seed)
    with collect_warnings() as warnings:
        task = request.read()
        [path] = request.outputs(task, output)
        planner = planner_of(task)
        model = planner.train(planner.best).self_contained()
        report_findings(planner, model)
    model = replace(model, provenance={**model.provenance, "warnings": warnings})
    if path is not None:
        save_model(model, path)
    return model
