"""What can be said before the transfer: the rival scores, the expected accuracy and the verdict."""

from dataclasses import asdict
from functools import partial
from typing import Any

from stages.inputs import as_seen_by, load_examples, load_winners
from stages.shared import layout
from stages.shared.run import run
from transfer_risk.data.examples import split_examples
from transfer_risk.engine.scorers import Candidate, score_all
from transfer_risk.forecast.calibration import estimate
from transfer_risk.forecast.evidence import gather
from transfer_risk.jobs.cores import map_on_cores
from transfer_risk.jobs.progress import progress
from transfer_risk.methods.model import load_model
from transfer_risk.study.params import Params


def rivals(params: Params, source: str) -> list[dict[str, Any]]:
    # The source's stored features are not those of a backbone that was tuned on it.
    examples = load_examples(params, source) if params.source_model.depth == "head" else None
    candidate = Candidate(
        load_model(layout.source_model(source)).head, examples, params.source_model
    )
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
    candidates = [
        (
            load_model(layout.source_model(source)).head,
            split.pool(as_seen_by(source, target, winners[source, target, seed].name, shared)),
        )
        for source in sources
    ]
    evidence = gather(candidates, split.pool(shared), params).evidence
    found = estimate(evidence)
    alone = found[-1].expected_accuracy if evidence.with_alone else None
    return [
        {"source": source, "target": target, "alone": alone} | asdict(one)
        for source, one in zip(sources, found, strict=False)
    ]


def main(params: Params) -> None:
    jobs = [partial(estimates, params, target) for target in params.sources_by_target()]
    jobs += [partial(rivals, params, source) for source in sorted({s for s, _ in params.pairs()})]
    results = progress(map_on_cores(lambda job: job(), jobs), "Scores", len(jobs))
    rows = [row for rows in results for row in rows]
    layout.write_results("scores", [row for row in rows if "scores" in row])
    layout.write_results("estimates", [row for row in rows if "scores" not in row])


if __name__ == "__main__":
    run(main)
