"""The user's own scores, on the same pairs as the published ones."""

from functools import partial

from transfer_risk.core.jobs import progress
from transfer_risk.paper.replay.pairs import load_candidate, scored_pairs, write_scored
from transfer_risk.paper.sources.scorers import checked_scores
from transfer_risk.pipeline.own_code import load_function
from transfer_risk.pipeline.params import Params


def write_own_scores(params: Params) -> None:
    """One thread takes them all, since a user's code may not be safe on several."""
    scores = checked_scores(
        {
            name: partial(load_function(one.function), **one.arguments)
            for name, one in params.scores.items()
        }
    )
    rows = []
    for source in progress(params.used_sources(), "Your scores") if scores else ():
        rows += scored_pairs(params, scores, source, load_candidate(params, source))
    write_scored("own_scores", rows)
