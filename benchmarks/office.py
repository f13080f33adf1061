"""Office-31 as the pipeline left it, for benchmarks that vary its features."""

from pathlib import Path

from transfer_risk.data.examples import Examples, Split, split_examples
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import fit_head, new_head
from transfer_risk.paper.replay.inputs import load_examples
from transfer_risk.pipeline.params import read_params

PARAMS = read_params(Path("params.yaml"))


def domains() -> dict[str, Examples]:
    return {name: load_examples(PARAMS, name) for name in PARAMS.domains}


def source_head(examples: Examples) -> Head:
    head = new_head(examples, PARAMS.source_model, PARAMS.source_model.seed)
    fit_head(head, examples.labelled(), PARAMS.source_model, PARAMS.source_model.seed)
    return head


def splits(examples: Examples) -> dict[int, Split]:
    return {seed: split_examples(examples, PARAMS.split, seed) for seed in PARAMS.seeds}
