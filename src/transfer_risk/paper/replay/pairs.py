"""Take scores on each of a source's pairs, for each seed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from transfer_risk.paper.replay.inputs import (
    as_seen_by,
    load_examples,
    load_source_model,
    load_split,
    load_winners,
)
from transfer_risk.paper.sources.candidate import Candidate
from transfer_risk.paper.sources.pair import Score, take_scores
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def load_candidate(params: Params, source: str) -> Candidate:
    # The source's stored features are not those of a backbone that was tuned on it.
    examples = load_examples(params, source) if params.source_model.depth == "head" else None
    return Candidate(load_source_model(source).head, examples, params.source_model)


def scored_pairs(
    params: Params, scores: Mapping[str, Score], source: str, candidate: Candidate
) -> list[dict[str, Any]]:
    rows, winners = [], load_winners()
    for target in [target for name, target in params.pairs() if name == source]:
        shared = load_examples(params, target)
        for seed in params.seeds:
            view = as_seen_by(source, target, winners[source, target, seed].name, shared)
            pair = candidate.pair_with(load_split(params, target, seed).pool(view))
            run_id = {"source": source, "target": target, "seed": seed}
            rows.append(run_id | asdict(take_scores(scores, pair)))
    return rows


def write_scored(stage: str, rows: list[dict[str, Any]]) -> None:
    """Keep the scores as the stage's results, and each one's total time apart from them."""
    totals: dict[str, float] = defaultdict(float)
    for row in rows:
        for name, seconds in row.pop("seconds").items():
            totals[name] += seconds
    layout.write_results(stage, rows)
    layout.write_seconds(stage, totals)
