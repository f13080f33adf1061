"""Build the best model that the data allows."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from transfer_risk.api.arguments import Request, Sources
from transfer_risk.api.kept_fits import FinishedFit, kept_fit
from transfer_risk.core.settings import SettingsLike
from transfer_risk.engine.task import Shares
from transfer_risk.methods.model import Model, save_model
from transfer_risk.modalities.reading import Data
from transfer_risk.outcomes.results import Answer
from transfer_risk.paper.interface import planner_of

log = logging.getLogger(__name__)


def train(
    target: Data | None,
    sources: Sources = None,
    *,
    unlabelled: Data | None = None,
    shares: Shares = None,
    outcome: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    domain_column: str | None = None,
    target_domain: str | None = None,
    positive: str | None = None,
    costs: Mapping[str, float] | None = None,
    method: str | None = None,
    effort: str | None = None,
    encoders: Sequence[str] | None = None,
    describe: Mapping[str, str] | None = None,
    output: str | Path | None = None,
    seed: int = 0,
    settings: SettingsLike = None,
) -> Model:
    """Fit the plan that `rank` forecasts for the same arguments, and return its model.

    The model's `forecast` says what to expect of it, and its `provenance` how it was made.

    Args:
        target: The labelled examples: a folder, a label file, a frame, or (examples, labels).
        sources: One source, or a list or a mapping of them. Each is data like the target's, or
            `hf:NAME`, `model:PATH` or a Model.
        unlabelled: More examples of the target, whose labels are ignored.
        shares: The target's class shares. They are estimated by default.
        outcome: `classes` or `number`. By default the labels show which.
        id_column: The column that names each example.
        group_column: The column that is equal for related rows, such as a patient's visits.
        time_column: The column of dates by which the forecast is checked on the latest rows.
        domain_column: The column that says which domain each row of the target's table is from.
        target_domain: The value of that column that marks the target. The others are sources.
        positive: The class that matters most. With no costs, it gets a threshold of its own.
        costs: What missing a class costs, where any other mistake costs 1.
        method: `stack`, which is the default, or the paper's `head`.
        effort: `quick`, `standard` or `thorough`, for images.
        encoders: The encoders to use in place of the default ones.
        describe: Words for each class of images or of text.
        output: Where to save the model. The file holds its encoders, and needs no other.
        seed: The seed of the head's training.
        settings: Any other sections of params.yaml.
    """
    request = Request.of(locals())
    task = request.read()
    [path] = request.outputs(task, output)
    fit, workspace = kept_fit(task) or FinishedFit.of(planner_of(task)), task.workspace
    model = fit.model.self_contained()
    workspace.warn(*fit.warnings)
    for note in fit.notes:
        log.info("%s", note)
    model = replace(model, provenance={**model.provenance, **asdict(workspace.signed(Answer()))})
    if path is not None:
        save_model(model, path)
    return model
