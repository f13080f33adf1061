"""Each candidate's risks on a target, under the input transport that suits it best."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from transfer_risk.api.distance import cached_input_risk
from transfer_risk.data.classes import UNLABELLED, class_keys, encode_labels, same_classes
from transfer_risk.data.examples import Examples, require_classes
from transfer_risk.data.input_transports import ImageTransport, fit_transport
from transfer_risk.engine.shares import Shares, given_shares
from transfer_risk.engine.workspace import Domain, Source, Workspace
from transfer_risk.errors import InputError
from transfer_risk.forecast.evidence import Findings, gather
from transfer_risk.methods.descent import OutputRisk, output_risk, require_enough_images
from transfer_risk.methods.head import Head
from transfer_risk.risk.combination import combination, lowest
from transfer_risk.risk.input import InputRisk, input_risk, settings_for
from transfer_risk.settings import InputRiskSettings


@dataclass(frozen=True)
class Option:
    """A source under one input transport, with the target's pool as it then sees it."""

    source: Source
    transport: ImageTransport
    head: Head
    pool: Examples


@dataclass(frozen=True)
class Assessed:
    option: Option
    input_risk: InputRisk | None
    output_risk: OutputRisk


def _classes_without_labels(target: str, sources: list[Source], shares: Shares) -> tuple[str, ...]:
    """A target with no labels has the classes that the shares name, or else the sources'."""
    named = isinstance(shares, Mapping)
    classes = sources[0].model.head.classes
    if isinstance(shares, Mapping):
        classes = encode_labels([str(name) for name in shares])[1]
        require_classes("The list of shares", classes)
    for source in sources:
        own = source.model.head.classes
        fits = (
            set(class_keys(classes)) <= set(class_keys(own))
            if named
            else same_classes(own, classes)
        )
        if not (own and fits):
            raise InputError(
                f"{target} has no labels, so every source must have its classes, and {source.name} "
                f"has {'different ones' if own else 'none'}. Put a few images of each class in "
                "class folders, or name classes that all sources know with --shares."
            )
    return classes


def _fresh_rows(examples: Examples) -> np.ndarray:
    """Leave out unlabelled copies of labelled images, which would be scored in sample.

    The rest come in an order that file names do not affect.
    """
    labelled, order = examples.labels != UNLABELLED, np.argsort(examples.digests, kind="stable")
    return order[(labelled | ~np.isin(examples.digests, examples.digests[labelled]))[order]]


def _transports(workspace: Workspace, target: Domain, source: Source) -> list[ImageTransport]:
    names = workspace.settings.input_transports
    if not target.listings and names != ["identity"]:
        raise InputError("Input transports need images. With features, leave them out.")
    found = [source.model.input_transport] if "identity" in names else []
    for name in names:
        if name == "colour_match" and source.domain:
            found.append(fit_transport(name, *map(workspace.pixels, (target, source.domain))))
        elif name not in ("identity", "colour_match"):
            found.append(ImageTransport(name))
    if not found:
        raise InputError(f"colour_match needs the images of {source.name}. Add identity to it.")
    return list(dict.fromkeys(found))


def _input_risk(
    workspace: Workspace, target: Domain, option: Option, settings: InputRiskSettings
) -> InputRisk | None:
    domain = option.source.domain
    if domain is None:
        return None
    if domain.features is not None and target.features is not None:
        return input_risk(domain.features, target.features, settings)
    theirs, ours = workspace.pixels(domain), workspace.pixels(target)
    return cached_input_risk(theirs, ours, settings, workspace.cache, option.transport)


def _options(
    workspace: Workspace, target: Domain, sources: list[Source], shares: Shares
) -> list[list[Option]]:
    options, labelled = [], bool(target.classes())
    classes = None if labelled else _classes_without_labels(target.name, sources, shares)
    for source in sources:
        head = source.model.head.restricted_to(classes) if classes else source.model.head
        own = []
        for transport in _transports(workspace, target, source):
            pool = workspace.examples(target, replace(source.model, input_transport=transport))
            pool = replace(pool.take(_fresh_rows(pool)), classes=classes or pool.classes)
            own.append(Option(source, transport, head, pool))
        options.append(own)
    return options


def _untuned_risk(one: Assessed) -> float:
    """The output risk before any descent, raised to what the labels show where it is lower."""
    head, labelled = one.option.head, one.option.pool.labelled()
    risk = one.output_risk.curve[0] or 0.0
    if len(labelled) and set(class_keys(labelled.classes)) <= set(class_keys(head.classes)):
        probabilities = head.restricted_to(labelled.classes).probabilities(labelled.features)
        risk = max(risk, 1 - probabilities[np.arange(len(labelled)), labelled.labels].mean())
    return risk


def assess(
    workspace: Workspace,
    target: Domain,
    sources: list[Source],
    shares: Shares = None,
    paper: bool = False,
) -> tuple[list[Assessed], Findings]:
    """Return each source under its best transport, and the evidence on those winners.

    The paper compares transports after the descent. Otherwise they are compared before it,
    since a few steps let a head adapt to a wrong orientation, and so hide it.
    """
    settings, options = workspace.settings, _options(workspace, target, sources, shares)
    reference = options[0][0].pool
    require_classes(target.name, reference.classes)
    if len(reference) < len(reference.classes):
        raise InputError(
            f"{target.name} has {len(reference)} image(s) for {len(reference.classes)} classes, "
            "too few for a sound score. Add images, or name its classes with --shares."
        )
    if reference.class_counts().any() and (target.listings or sources[0].domain):
        reference = workspace.examples(target).take(_fresh_rows(workspace.examples(target)))
    remap = not all(same_classes(own[0].head.classes, reference.classes) for own in options)
    require_enough_images(reference, remap)
    law = given_shares(shares, reference)

    def evidence(entrants: list[Option]) -> Findings:
        return gather([(o.head, o.pool) for o in entrants], reference, settings, law)

    everything = [option for own in options for option in own]
    findings = evidence(everything)
    sizes = [len(source.examples) for source in sources if source.examples]
    method = settings_for(settings.input_risk, len(reference), sizes)
    winners = []
    for own in options:
        tried = [
            Assessed(
                option,
                _input_risk(workspace, target, option, method),
                output_risk(option.head, option.pool, findings.shares, settings.output_risk, remap),
            )
            for option in own
        ]
        risks = [
            (
                one.input_risk.value if one.input_risk else 0.0,
                one.output_risk.value if paper else _untuned_risk(one),
                str(number),
                "",
            )
            for number, one in enumerate(tried)
        ]
        best = lowest(risks, combination(settings.transfer_risk))
        winners.append(tried[int(best.input_transport)])
    if len(everything) > len(winners):  # the losing transports must have no say in the consensus
        findings = replace(evidence([one.option for one in winners]), shares=findings.shares)
    return winners, findings
