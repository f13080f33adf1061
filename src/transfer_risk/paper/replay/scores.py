"""What can be said before the transfer: the rival scores, the expected accuracy and the verdict."""

from functools import partial
from typing import Any

import numpy as np

from transfer_risk.core.arrays import one_hot
from transfer_risk.core.jobs import map_on_cores, progress
from transfer_risk.data.examples import Examples, split_examples
from transfer_risk.forecast.accuracy import ClassJudgement, judge_classes
from transfer_risk.forecast.copies import Nearness
from transfer_risk.forecast.evidence import Census
from transfer_risk.forecast.judgement import Candidates
from transfer_risk.forecast.splitter import Fold, Splitter, draw_sample
from transfer_risk.forecast.trial import run_trial
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import (
    head_shares,
    head_sharpness,
    inherits_classes,
    transferred_head,
)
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


def _judged(source: Head | None, sample: Examples, params: Params, seed: int) -> ClassJudgement:
    """Forecast the head's transfer as `rank --method head` does."""
    labels, rows = sample.labels, np.arange(len(sample))
    copies, no_times = Nearness([sample.features]).groups(labels), np.full(len(rows), np.nan)
    splitter = Splitter("new rows like these", labels, copies, no_times, rows)
    whole = transferred_head(source, sample, params, seed)

    def scores(head: Head, known: Examples, asked: np.ndarray) -> np.ndarray:
        return head_sharpness(head, known) * head.logits(sample.features[asked])[:, None]

    def scores_in(fold: Fold) -> np.ndarray:
        known = sample.take(np.flatnonzero((labels < 0) | fold.allows(copies, no_times)))
        return scores(transferred_head(source, known, params, seed), known, fold.scored)

    inherits, shares = inherits_classes(source, sample), head_shares(whole, sample)
    split = splitter.split(np.full(len(shares), inherits), shares)
    trial = run_trial(splitter, split, labels, scores_in, partial(scores, whole, sample))
    head = Candidates(trial, one_hot(trial.truths, len(shares)), np.ones(1), np.zeros(1, bool))
    has_pool = bool(np.any(labels < 0))
    census = Census(sample.classes, sample.class_counts(), shares, has_pool, not inherits)
    return judge_classes(head, census)


def estimates(params: Params, target: str) -> list[dict[str, Any]]:
    """Use what one user would have: the first seed's pool, without its class shares."""
    sources, seed, winners = params.sources_by_target()[target], params.seeds[0], load_winners()
    shared = load_examples(params, target)
    split = split_examples(shared, params.split, seed)
    pool = split.pool(shared)
    rows = draw_sample(pool.digests, pool.labels, len(pool.classes))

    def expect(head: Head | None, examples: Examples) -> ClassJudgement:
        return _judged(head, split.pool(examples).take(rows), params, seed)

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
