"""The early-stopped descent, for each pair, input transport and seed."""

from dataclasses import asdict
from functools import partial
from typing import Any

from transfer_risk.core.errors import log_warnings
from transfer_risk.core.jobs import map_on_cores, progress
from transfer_risk.data.classes import class_differences, same_classes
from transfer_risk.data.examples import shared_examples
from transfer_risk.paper.replay.inputs import (
    as_seen_by,
    load_examples,
    load_labels,
    load_source_model,
    load_split,
)
from transfer_risk.paper.sources.output_risk import head_risk
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def measure(params: Params, job: tuple[str, str, bool]) -> list[dict[str, Any]]:
    source, target, remap = job
    head, shared = load_source_model(source).head, load_examples(params, target)
    splits = {seed: load_split(params, target, seed) for seed in params.seeds}
    rows = []
    for transport in params.input_transports:
        examples = as_seen_by(source, target, transport, shared)
        for seed, split in splits.items():
            # As in the paper, the experiment knows the label law of the pool.
            shares = examples.take(split.pool_rows).class_counts()
            risk = head_risk(head, split.pool(examples), shares, params.output_risk, remap)
            run_id = {"source": source, "target": target, "seed": seed, "transport": transport}
            rows.append(run_id | asdict(risk))
    return rows


@layout.timed("output_risk")
def write_output_risks(params: Params) -> None:
    labels = {name: load_labels(params, name) for name in params.used_domains()}
    jobs = []
    for target, sources in params.sources_by_target().items():
        ours = labels[target]
        remap = not all(same_classes(labels[source].classes, ours.classes) for source in sources)
        for source in sources:
            log_warnings(class_differences(source, labels[source].classes, target, ours.classes))
            log_warnings(shared_examples(source, labels[source].digests, target, ours.digests))
            jobs.append((source, target, remap))
    results = progress(map_on_cores(partial(measure, params), jobs), "Pairs", len(jobs))
    layout.write_results("output_risk", [row for rows in results for row in rows])
