"""Rank the sources for a target."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from transfer_risk.data.classes import report_class_differences
from transfer_risk.data.examples import report_shared_images, require_classes
from transfer_risk.data.names import default_name, name_all
from transfer_risk.engine.assessment import Assessed, Option, assess
from transfer_risk.engine.inputs import Data
from transfer_risk.engine.scorers import Candidate, score_all
from transfer_risk.engine.shares import Shares, shares_note
from transfer_risk.engine.workspace import SourceData, Workspace, open_domain, open_source
from transfer_risk.errors import InputError
from transfer_risk.forecast.calibration import Estimate, estimate
from transfer_risk.forecast.trial import known_classes
from transfer_risk.reporting.answers import RankedSource, Ranking, advise
from transfer_risk.risk.combination import combination
from transfer_risk.settings import Settings, SettingsLike

log = logging.getLogger(__name__)

Estimator = Literal["calibrated", "paper"]

_RENAMING_GAIN = 0.4  # the accuracy that renaming classes must add, before names are doubted


def _check_names(option: Option) -> tuple[float | None, bool]:
    """Return the untuned accuracy on the labels, and whether other names would fit far better."""
    labelled, known = option.pool.labelled(), known_classes(option.head, option.pool)
    if not (len(labelled) and known.any()):
        return None, False
    shared = labelled.take(known[labelled.labels])
    counts = np.zeros((len(option.head.classes), len(shared.classes)))
    np.add.at(counts, (option.head.logits(shared.features).argmax(1), shared.labels), 1)
    renamed = counts[linear_sum_assignment(counts, maximize=True)].sum() / len(shared)
    as_named = option.head.accuracy(shared)
    shuffled = bool(renamed - as_named >= _RENAMING_GAIN)
    if shuffled:
        log.warning(
            "%s labels %.0f%% of the target's images correctly, and %.0f%% with its classes "
            "renamed. Its class names may be shuffled: do not use it untuned.",
            *(option.source.name, 100 * as_named, 100 * renamed),
        )
    return option.head.accuracy(labelled), shuffled


def _describe(
    one: Assessed,
    expected: Estimate,
    settings: Settings,
    paper: bool,
    use_input: bool,
    scores: bool,
) -> RankedSource:
    option, pixels, output = one.option, one.input_risk, one.output_risk.value
    untuned, shuffled = _check_names(option)
    if shuffled and untuned is not None:  # a transport to class shares cannot see a permutation
        output = max(output, 1 - untuned)
    risk = combination(settings.transfer_risk)(pixels.value if pixels and use_input else 0, output)
    candidate = Candidate(option.source.model.head, option.source.examples, settings.source_model)
    return RankedSource(
        name=option.source.name,
        input_risk=pixels.value if pixels else None,
        output_risk=output,
        transfer_risk=risk if paper else expected.risk,
        expected_accuracy=expected.expected_accuracy,
        interval=expected.interval,
        verdict=expected.verdict,
        input_transport=option.transport.name,
        input_risk_method=pixels.method if pixels else None,
        input_risk_standard_error=pixels.standard_error if pixels else None,
        untuned_accuracy=untuned,
        names_look_shuffled=shuffled,
        risk_by_class=one.output_risk.explanation.by_class,
        confusions=one.output_risk.explanation.confusions,
        scores=score_all(candidate, option.pool) if scores else {},
    )


def _notes(ranked: list[RankedSource], estimator: Estimator) -> list[str]:
    notes = []
    if ranked[0].verdict is None:
        notes.append("With no labels, shuffled or wrong class names in a source cannot be checked.")
    if estimator == "paper" and any(source.input_risk is None for source in ranked):
        notes.append("A model has no input risk, so all sources are ranked on output risk alone.")
    if any(source.input_risk_method == "estimate" for source in ranked):
        notes.append("An input risk marked ~ is estimated from subsamples, and errs upward.")
    return notes + [
        f"The class names of {source.name} look shuffled, so it is not safe to use untuned."
        for source in ranked
        if source.names_look_shuffled
    ]


def rank(
    target: Data,
    sources: Sequence[SourceData] | Mapping[str, SourceData],
    *,
    unlabelled: Data | None = None,
    shares: Shares = None,
    estimator: Estimator = "calibrated",
    scores: bool = False,
    report: str | Path | None = None,
    settings: SettingsLike = None,
) -> Ranking:
    """Return the sources, best first, each with its risks, expected accuracy and verdict.

    Data is a folder, a CSV manifest, or (features, labels). A source can also be `hf:NAME`,
    `model:PATH` or a Model. `shares` are the target's class shares, estimated by default.
    The calibrated transfer risk is the expected error after transfer; the paper's is
    C(input risk, output risk). `scores` adds the rival scores, and `report` writes a page.
    """
    if estimator not in ("calibrated", "paper"):
        raise InputError(f"The estimator is {estimator!r}. Choose calibrated or paper.")
    domain = open_domain(default_name(target, "the target"), target, unlabelled)
    if domain.classes():
        require_classes(domain.name, domain.classes())
    named = name_all(sources)
    opened = {name: open_source(name, data) for name, data in named.items()}
    workspace = Workspace(Settings.of(settings))
    workspace.decode([domain, *opened.values()])
    candidates = [workspace.source(name, data, domain) for name, data in opened.items()]
    paper = estimator == "paper"
    assessed, findings = assess(workspace, domain, candidates, shares, paper)
    pool = assessed[0].option.pool
    for source, one in zip(candidates, assessed, strict=True):
        if source.model.head.classes:
            report_class_differences(
                source.name, source.model.head.classes, domain.name, pool.classes
            )
        if source.examples:
            report_shared_images(
                source.name, source.examples.digests, domain.name, one.option.pool.digests
            )
    estimates, use_input = estimate(findings.evidence), all(one.input_risk for one in assessed)
    ranked = [
        _describe(one, expected, workspace.settings, paper, use_input, scores)
        for one, expected in zip(assessed, estimates, strict=False)
    ]
    ranked.sort(key=lambda source: source.transfer_risk)
    alone = estimates[-1].expected_accuracy if findings.evidence.with_alone else None
    ranking = Ranking(
        target=domain.name,
        sources=ranked,
        advice=advise(ranked[0], alone),
        estimator=estimator,
        target_only_accuracy=alone,
        class_shares=dict(zip(pool.classes, findings.shares.tolist(), strict=True)),
        class_shares_origin=findings.share_origin,
        notes=[shares_note(shares, findings.share_origin, pool), *_notes(ranked, estimator)],
        skipped=workspace.skipped,
    )
    if report is not None:
        from transfer_risk.api.report import write_report  # matplotlib is slow to load

        given = {"target": target, "unlabelled": unlabelled} | {
            f"source {k}": v for k, v in named.items()
        }
        request = {key: str(data) for key, data in given.items() if isinstance(data, str | Path)}
        write_report(Path(report).expanduser(), ranking, assessed, workspace, domain, request)
    return ranking
