"""What can be said before the transfer: the rival scores, the expected accuracy and the verdict."""

from functools import partial
from typing import Any

import numpy as np

from transfer_risk.core.jobs import map_on_cores, progress
from transfer_risk.data.examples import Examples, split_examples
from transfer_risk.forecast.copies import Nearness
from transfer_risk.forecast.judging import Judgement, ShareOrigin, judge
from transfer_risk.forecast.trial import Layout, draw_sample
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import HeadTrial
from transfer_risk.paper.replay.inputs import (
    as_seen_by,
    load_examples,
    load_source_model,
    load_winners,
)
from transfer_risk.paper.sources.scorers import Candidate, score_all
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def rivals(params: Params, source: str) -> list[dict[str, Any]]:
    # The source's stored features are not those of a backbone that was tuned on it.
    examples = load_examples(params, source) if params.source_model.depth == "head" else None
    candidate = Candidate(load_source_model(source).head, examples, params.source_model)
    rows, winners = [], load_winners()
    for target in [target for name, target in params.pairs() if name == source]:
        shared = load_examples(params, target)
        for seed in params.seeds:
            view = as_seen_by(source, target, winners[source, target, seed].name, shared)
            scores = score_all(candidate, split_examples(shared, params.split, seed).pool(view))
            rows.append({"source": source, "target": target, "seed": seed, "scores": scores})
    return rows


def estimates(params: Params, target: str) -> list[dict[str, Any]]:
    """Use what one user would have: the first seed's pool, without its class shares."""
    sources, seed, winners = params.sources_by_target()[target], params.seeds[0], load_winners()
    shared = load_examples(params, target)
    split = split_examples(shared, params.split, seed)
    pool = split.pool(shared)
    rows = draw_sample(np.lexsort((pool.digests, pool.labels)), pool.labels, len(pool.classes))

    def expect(head: Head | None, examples: Examples) -> Judgement:
        sample = split.pool(examples).take(rows)
        copies = Nearness([sample.features]).groups(sample.labels)
        related = Layout(sample.labels, copies, np.ones(len(rows), bool))
        return judge(
            HeadTrial(head, sample, params, seed), related, ShareOrigin(False, False, True)
        )

    alone, found = expect(None, shared) if len(split.labelled) else None, []
    for source in sources:
        view = as_seen_by(source, target, winners[source, target, seed].name, shared)
        one = expect(load_source_model(source).head, view)
        found.append(
            {"source": source, "target": target, "alone": alone and alone.forecast.value}
            | {"expected_accuracy": one.forecast.value, "interval": one.forecast.interval}
            | {"risk": one.forecast.loss, "verdict": one.verdict(alone)}
        )
    return found


def write_scores(params: Params) -> None:
    jobs = [partial(estimates, params, target) for target in params.sources_by_target()]
    jobs += [partial(rivals, params, source) for source in sorted({s for s, _ in params.pairs()})]
    results = progress(map_on_cores(lambda job: job(), jobs), "Scores", len(jobs))
    rows = [row for rows in results for row in rows]
    layout.write_results("scores", [row for row in rows if "scores" in row])
    layout.write_results("estimates", [row for row in rows if "scores" not in row])
