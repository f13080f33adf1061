"""Build the best classifier that the data allows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from transfer_risk.api.arguments import Sources, files_among, named, output_paths, with_plan
from transfer_risk.core.errors import InputError, collect_warnings
from transfer_risk.core.settings import SettingsLike
from transfer_risk.data.names import default_name
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.shares import Shares
from transfer_risk.engine.sources import SourceData
from transfer_risk.methods.model import Model, save_model
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import RiskPlanner


def train(
    target: Data | None,
    source: SourceData | None = None,
    *,
    sources: Sources = None,
    unlabelled: Data | None = None,
    shares: Shares = None,
    method: str | None = None,
    effort: str | None = None,
    encoders: Sequence[str] | None = None,
    output: str | Path | None = None,
    seed: int = 0,
    settings: SettingsLike = None,
) -> Model:
    """Fit the plan that `rank` forecasts for the same arguments, and return its model.

    The plan uses the target's labels, the `unlabelled` examples and all of the `sources`, each as
    far as it helps. `source` is short for one source. `method`, `effort` and `encoders` set those
    keys of the `plan` settings. With `output`, the model is saved there together with its
    encoders, so that the file needs no other. Its `provenance` holds the forecast.
    """
    if source is not None and sources is not None:
        raise InputError("Both source and sources are given. Put every source in sources.")
    if source is not None:
        sources = (
            source if isinstance(source, Mapping) else {default_name(source, "the source"): source}
        )
    chosen, given = (
        with_plan(settings, method=method, effort=effort, encoders=encoders),
        named(sources),
    )
    with collect_warnings() as warnings:
        task = read_task(chosen, target, given, unlabelled, shares, seed)
        others = files_among([*given.values(), chosen.features.weights, *chosen.plan.encoders])
        [path] = output_paths([*task.inputs, *others], output)
        planner = RiskPlanner(task)
        model = planner.train(planner.best).self_contained()
    model = replace(model, provenance={**model.provenance, "warnings": warnings})
    if path is not None:
        save_model(model, path)
    return model
