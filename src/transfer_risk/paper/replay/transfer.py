"""Carry out every transfer, and train on each target alone for comparison."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from transfer_risk.core.errors import InputError, log_warnings
from transfer_risk.core.jobs import map_on_cores, progress
from transfer_risk.data.examples import Examples, Split, short_digests
from transfer_risk.methods.head import start_head
from transfer_risk.methods.model import Model, save_model
from transfer_risk.methods.training import Trained, new_head, train_model
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.paper.replay.inputs import (
    as_seen_by,
    load_encoder,
    load_examples,
    load_source_model,
    load_split,
    load_winners,
    make_tuner,
)
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params

if TYPE_CHECKING:
    from transfer_risk.methods.tuning import Tuner


class Transfers:
    """Called with (source, target), or (None, target) for the target alone. Gives a row a seed."""

    def __init__(self, params: Params, folder: Path) -> None:
        self.params, self.folder, self.winners = params, folder, load_winners()
        self.tuners: dict[tuple[str, ImageTransport], Tuner | None] = {}

    def train(self, start: Model, target: str, data: Examples, split: Split, seed: int) -> Trained:
        if not len(split.labelled):
            return Trained(start, [], start.head.accuracy(data.take(split.test)))
        settings, key, tuners = self.params.transfer, (target, start.input_transport), self.tuners
        if key not in tuners:  # keep one at a time, since it holds the images' activations
            self.tuners = tuners = {
                key: make_tuner(self.params, target, settings.depth, self.folder, key[1])
            }
        trained = train_model(start, data, split.labelled, settings, seed, tuners[key], split.test)
        log_warnings(trained.warnings)
        return trained

    def alone(self, target: str, shared: Examples, split: Split, seed: int) -> dict[str, Any]:
        if not len(split.labelled):
            return {"target_only_accuracy": None}
        head = new_head(shared, self.params.source_model, seed)
        encoder = load_encoder(target)
        start = Model(encoder.backbone, head, self.params.resize.size, encoders=(encoder,))
        return {"target_only_accuracy": self.train(start, target, shared, split, seed).accuracy}

    def transfer(
        self, source: str, target: str, shared: Examples, split: Split, seed: int
    ) -> dict[str, Any]:
        model = load_source_model(source)
        transport = self.winners[source, target, seed]
        examples = as_seen_by(source, target, transport.name, shared)
        run_id = {"source": source, "target": target, "seed": seed}
        untuned, labelled = load_source_model(source).head, examples.take(split.labelled)
        head = start_head(untuned, labelled)
        learnt = short_digests(labelled.digests)
        learnt = learnt if model.trained_on is None else np.r_[model.trained_on, learnt]
        start = replace(
            model, head=head, provenance=run_id, input_transport=transport, trained_on=learnt
        )
        trained = self.train(start, target, examples, split, seed)
        save_model(trained.model, layout.MODELS / source / target / f"seed{seed}.safetensors")
        return run_id | {
            "accuracy": trained.accuracy,
            "source_only_accuracy": untuned.accuracy(examples.take(split.test)),
            "losses": [loss for history in trained.histories for loss in history.losses],
            "converged": all(history.converged for history in trained.histories),
            "labelled": len(split.labelled),
            "pool": len(split.pool_rows),
            "test": len(split.test),
        }

    def __call__(self, job: tuple[str | None, str]) -> list[dict[str, Any]]:
        source, target = job
        shared, rows = load_examples(self.params, target), []
        for seed in self.params.seeds:
            split = load_split(self.params, target, seed)
            if not len(split.test):
                raise InputError(
                    f"{target} has nothing to test on. Give a class two different examples."
                )
            task = (target, shared, split, seed)
            rows.append(self.alone(*task) if source is None else self.transfer(source, *task))
        return rows


@layout.timed("transfer")
def write_transfers(params: Params) -> None:
    jobs = [(s, t) for t, sources in params.sources_by_target().items() for s in (None, *sources)]
    with layout.checkpoints("transfer") as folder:
        work = Transfers(params, folder)
        results = map_on_cores(work, jobs) if params.transfer.depth == "head" else map(work, jobs)
        done = dict(zip(jobs, progress(results, "Transfers", len(jobs)), strict=True))
        rows = [
            row | alone
            for source, target in params.pairs()
            for row, alone in zip(done[source, target], done[None, target], strict=True)
        ]
        layout.write_results("transfer", rows)
