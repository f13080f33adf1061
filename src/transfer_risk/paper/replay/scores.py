"""What can be said before the transfer: the rival scores, the expected accuracy and the verdict."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from transfer_risk.core.arrays import one_hot
from transfer_risk.core.jobs import map_on_cores, progress
from transfer_risk.data.examples import Examples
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
    honest_sharpness,
    inherits_classes,
    transferred_head,
)
from transfer_risk.paper.replay.inputs import (
    as_seen_by,
    load_examples,
    load_source_model,
    load_split,
    load_winners,
)
from transfer_risk.paper.replay.pairs import load_candidate, scored_pairs, write_scored
from transfer_risk.paper.sources.scorers import SCORERS
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def _judged(
    source: Head | None, sharpness: float | None, sample: Examples, params: Params, seed: int
) -> ClassJudgement:
    """Forecast the head's transfer as `rank --method head` does."""
    labels, rows = sample.labels, np.arange(len(sample))
    copies, no_times = Nearness([sample.features]).groups(labels), np.full(len(rows), np.nan)
    splitter = Splitter("new rows like these", labels, copies, no_times, rows)
    whole = transferred_head(source, sample, params, seed)
    inherits, shares = inherits_classes(source, sample), head_shares(whole, sample)

    def scores(head: Head, known: Examples, asked: np.ndarray) -> np.ndarray:
        factor = head_sharpness(head, known, sharpness if inherits else None)
        return factor * head.logits(sample.features[asked])[:, None]

    def scores_in(fold: Fold) -> np.ndarray:
        known = sample.take(np.flatnonzero((labels < 0) | fold.allows(copies, no_times)))
        return scores(transferred_head(source, known, params, seed), known, fold.scored)

    split = splitter.split(np.full(len(shares), inherits), shares)
    trial = run_trial(splitter, split, labels, scores_in, partial(scores, whole, sample))
    head = Candidates(trial, one_hot(trial.truths, len(shares)), np.ones(1), np.zeros(1, bool))
    has_pool = bool(np.any(labels < 0))
    census = Census(sample.classes, sample.class_counts(), shares, has_pool, not inherits)
    return judge_classes(head, census)


def estimates(
    params: Params, sharpness: Mapping[str, float | None], target: str
) -> list[dict[str, Any]]:
    """Use what one user would have: the first seed's pool, without its class shares."""
    sources, seed, winners = params.sources_by_target()[target], params.seeds[0], load_winners()
    shared = load_examples(params, target)
    split = load_split(params, target, seed)
    pool = split.pool(shared)
    rows = draw_sample(pool.digests, pool.labels, len(pool.classes))

    def expect(head: Head | None, factor: float | None, examples: Examples) -> ClassJudgement:
        return _judged(head, factor, split.pool(examples).take(rows), params, seed)

    alone, found = expect(None, None, shared) if len(split.labelled) else None, []
    for source in sources:
        view = as_seen_by(source, target, winners[source, target, seed].name, shared)
        one = expect(load_source_model(source).head, sharpness[source], view)
        found.append(
            {"source": source, "target": target, "alone": alone and alone.forecast.value}
            | {"expected_accuracy": one.forecast.value, "interval": one.forecast.interval}
            | {"risk": one.forecast.loss, "verdict": one.verdict(alone)}
        )
    return found


def _published(params: Params, source: str) -> tuple[list[dict[str, Any]], float | None]:
    """Return the source's scores and its head's sharpness, which need the same twin."""
    candidate = load_candidate(params, source)
    return scored_pairs(params, SCORERS, source, candidate), honest_sharpness(candidate.held_out)


def write_scores(params: Params) -> None:
    sources, targets = params.used_sources(), list(params.sources_by_target())
    scored = map_on_cores(partial(_published, params), sources)
    scores, factors = zip(*progress(scored, "Scores", len(sources)), strict=True)
    write_scored("scores", [row for rows in scores for row in rows])
    forecast = partial(estimates, params, dict(zip(sources, factors, strict=True)))
    forecasts = progress(map_on_cores(forecast, targets), "Forecasts", len(targets))
    layout.write_results("estimates", [row for rows in forecasts for row in rows])
