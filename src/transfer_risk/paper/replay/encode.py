"""Encode domains of text, tables or features, which have no pixels to resize first."""

from dataclasses import asdict

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import write_arrays
from transfer_risk.data.examples import short_digests, split_keys
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.links import group_numbers
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.layout import locate
from transfer_risk.pipeline.params import Params


def _split_keys(workspace: Workspace, params: Params, name: str) -> list[int]:
    """The domain is loaded alone, as the plan loads it, so that no other one moves its split."""
    [data] = workspace.load([workspace.read(name, locate(params.domains[name]))])
    return list(split_keys(data.digests, data.is_distinctive, group_numbers(data)).tolist())


def write_all_features(params: Params) -> None:
    """One stage takes every domain, since a table's columns are fitted on them all."""
    depths = {params.source_model.depth, params.transfer.depth}
    if params.input_transports != ["identity"] or depths != {"head"}:
        raise InputError("input_transports and depth are for images. Set them back in params.yaml.")
    workspace, (first, *others) = Workspace(params.settings()), params.domains
    domains = [like := workspace.read(first, locate(params.domains[first]))]
    for name in others:
        domain = workspace.read(name, locate(params.domains[name]), like=like)
        domains.append(like.modality.conform(domain, like))
    for place, data in enumerate(workspace.load(domains)):
        encoder, digests = data.decoding.encoders()[0], short_digests(data.digests).tolist()
        features = data.features(encoder)
        if not data.is_distinctive:  # equal rows are different examples
            ranks = np.argsort(np.argsort(data.digests, kind="stable"))
            digests = (ranks + (place << 32)).tolist()
        runtime = workspace.extractor.runtime if encoder.backbone.sha256 else Runtime("cpu", "fp32")
        header = {
            "size": params.resize.size,
            "labels": data.answers,
            "digests": [f"{digest:016x}" for digest in digests],
            "split_keys": _split_keys(workspace, params, data.name),
            "backbone": encoder.backbone.describe(),
            "runtime": asdict(runtime),
        }
        write_arrays(layout.features(data.name), layout.FEATURES, {"features": features}, header)
        print(f"{data.name}: {len(data)} examples of {features.shape[1]} features")
