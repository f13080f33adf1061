"""A trial of static int8 quantisation in ONNX Runtime, which the product does not use."""

import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks import office
from benchmarks.speed import rivals
from transfer_risk.data.examples import Examples
from transfer_risk.data.pixels import read_pixels
from transfer_risk.methods.fitting import tuned_head
from transfer_risk.study import layout


def quantised(calibration: np.ndarray) -> rivals.Route:
    from onnxruntime import quantization

    feeds = ({"images": rivals.normalised(image[None]).numpy()} for image in calibration)
    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            rivals.export(Path(folder, "float.onnx")),
            Path(folder, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
        )
        return rivals.onnx_runtime(Path(folder, "int8.onnx"))


def accuracies(domains: dict[str, Examples]) -> np.ndarray:
    """Return each pair's accuracy before and after the transfer, averaged over seeds."""
    heads, rows = {name: office.source_head(data) for name, data in domains.items()}, []
    for source, target in office.PARAMS.pairs():
        data, runs = domains[target], []
        for seed, split in office.splits(data).items():
            tuned = tuned_head(heads[source], data.take(split.labelled), office.PARAMS, seed)
            runs.append([head.accuracy(data.take(split.test)) for head in (heads[source], tuned)])
        rows.append(np.mean(runs, 0))
    return 100 * np.array(rows)


def measure() -> dict:
    usual = office.domains()
    pixels = {name: read_pixels(layout.pixels(name))[:] for name in usual}
    route, timed = quantised(pixels["amazon"][::44]), pixels["webcam"][:64]
    speed, eager = rivals.rate(route, timed)[0], rivals.rate(rivals.eager(), timed)[0]
    rough = {name: replace(usual[name], features=route(pixels[name])) for name in usual}
    before, after = accuracies(usual), accuracies(rough)
    changes = np.abs(after - before).max(0)
    best = [table[:, 1].reshape(len(usual), -1).argmax(1).tolist() for table in (before, after)]
    return {
        "images_per_second": speed,
        "over_eager_fp32": speed / eager,
        "least_cosine": min(
            rivals.least_cosine(rough[n].features, usual[n].features) for n in usual
        ),
        "largest_change_in_points.source_only": float(changes[0]),
        "largest_change_in_points.transfer": float(changes[1]),
        "same_best_sources": best[0] == best[1],
    }
