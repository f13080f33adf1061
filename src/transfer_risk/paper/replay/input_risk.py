"""The distance between the examples of each pair, under each input transport."""

from dataclasses import asdict
from typing import Any

from transfer_risk.core.arrays import Rows
from transfer_risk.core.jobs import map_jobs
from transfer_risk.core.settings import InputRiskSettings
from transfer_risk.core.storage import read_arrays
from transfer_risk.modalities.images.pixels import read_pixels
from transfer_risk.modalities.images.transports import IDENTITY, ImageTransport, fit_transport
from transfer_risk.paper.risk.input import InputRisk, input_risk, settings_for
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params

Job = tuple[str, str, ImageTransport, InputRiskSettings]


def _inputs(domain: str) -> Rows:
    """Return the pixels of images, and the features of anything else."""
    if layout.has_pixels(domain):
        return read_pixels(layout.pixels(domain))
    return read_arrays(layout.features(domain))["features"]


def measure(job: Job) -> InputRisk:
    source, target, transport, settings = job
    theirs, ours = map(_inputs, (source, target))
    return input_risk(theirs, transport(ours), settings)


@layout.timed("input_risk")
def write_input_risks(params: Params) -> None:
    pixels = {name: _inputs(name) for name in params.domains}
    jobs: dict[tuple[str, str, str], Job] = {}
    for target, sources in params.sources_by_target().items():
        sizes = (len(pixels[source]) for source in sources)
        settings = settings_for(params.input_risk, len(pixels[target]), sizes)
        for source in sources:
            for name in params.input_transports:
                transport = fit_transport(name, pixels[target], pixels[source])
                swap = transport == IDENTITY and target < source  # each unordered pair once
                first, second = (target, source) if swap else (source, target)
                jobs[source, target, name] = (first, second, transport, settings)
    distinct, risks = list(dict.fromkeys(jobs.values())), {}
    for job, risk in zip(distinct, map_jobs(measure, distinct, workers=1), strict=True):
        print(f"{job[0]}, {job[1]} ({job[2].name}): {risk.value:.6f}, {risk.method}")
        risks[job] = risk
    rows: list[dict[str, Any]] = [
        {"source": source, "target": target, "transport": asdict(job[2])}
        | asdict(risks[job] if job[0] == source else risks[job].swapped())
        for (source, target, _), job in jobs.items()
    ]
    layout.write_results("input_risk", rows)
