"""Carry out every transfer, and train on each target alone for comparison."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from stages.inputs import as_seen_by, load_backbone, load_examples, make_tuner
from stages.shared import layout
from stages.shared.run import checkpoints, run
from transfer_risk.core.errors import InputError
from transfer_risk.core.params import Params
from transfer_risk.core.progress import progress
from transfer_risk.learning.examples import Examples, split_examples
from transfer_risk.learning.fitting import new_head
from transfer_risk.learning.head import start_head
from transfer_risk.learning.model import Model, load_model, save_model
from transfer_risk.learning.training import Trained, train_model


def transfers(
    params: Params, target: str, sources: list[str], folder: Path
) -> Iterator[dict[str, Any]]:
    shared = load_examples(params, target)
    splits = {seed: split_examples(shared, params.split, seed) for seed in params.seeds}
    if not all(len(split.test) for split in splits.values()):
        raise InputError(f"{target} has no image to test on. Give a class two different images.")
    tuner = make_tuner(params, target, params.transfer.depth, folder)

    def train(start: Model, examples: Examples, seed: int) -> Trained:
        rows, test = splits[seed].labelled, splits[seed].test
        if not len(rows):
            return Trained(start, [], start.head.accuracy(examples.take(test)))
        return train_model(start, examples, rows, params.transfer, seed, tuner, test)

    alone: dict[int, float | None] = dict.fromkeys(splits)
    for seed, split in splits.items():
        if len(split.labelled):
            head = new_head(shared, params.source_model, seed)
            start = Model(load_backbone(target), head, params.resize.size)
            alone[seed] = train(start, shared, seed).accuracy
    for source in sources:
        model, examples = (
            load_model(layout.source_model(source)),
            as_seen_by(source, target, shared),
        )
        for seed, split in splits.items():
            run_id = {"source": source, "target": target, "seed": seed}
            head = start_head(model.head, examples.take(split.labelled))
            trained = train(replace(model, head=head, provenance=run_id), examples, seed)
            save_model(trained.model, layout.MODELS / source / target / f"seed{seed}.safetensors")
            yield run_id | {
                "accuracy": trained.accuracy,
                "source_only_accuracy": model.head.accuracy(examples.take(split.test)),
                "target_only_accuracy": alone[seed],
                "losses": [loss for history in trained.histories for loss in history.losses],
                "converged": all(history.converged for history in trained.histories),
                "labelled": len(split.labelled),
                "pool": len(split.pool_rows),
                "test": len(split.test),
            }


def main(params: Params) -> None:
    with checkpoints("transfer") as folder:
        rows = [
            row
            for target, sources in progress(params.sources_by_target().items(), "Targets")
            for row in transfers(params, target, sources, folder)
        ]
        layout.write_results("transfer", rows)


if __name__ == "__main__":
    run(main)
