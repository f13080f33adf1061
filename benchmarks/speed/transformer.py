"""The default transformer's features against eager torch, ONNX Runtime, torch.compile and the
limit, in fp32."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed import rivals
from transfer_risk.encoders.encoder import find_image_encoder
from transfer_risk.encoders.extraction import features_job
from transfer_risk.encoders.network import load_network
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.modalities.images.modality import STANDARD_ENCODERS
from transfer_risk.modalities.images.pixels import read_pixels
from transfer_risk.pipeline import layout

BATCH = 8


def measure() -> dict:
    import onnxruntime

    encoder = find_image_encoder(STANDARD_ENCODERS[0], 0)
    pixels = read_pixels(layout.pixels("webcam"))[:16]
    network, example = load_network(encoder), torch.tensor(pixels[:BATCH])

    def in_batches(forward) -> rivals.Route:
        @torch.no_grad()
        def route(images: np.ndarray) -> np.ndarray:
            return np.concatenate([forward(part) for part in torch.tensor(images).split(BATCH)])

        return route

    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(
            network, (example,), Path(folder, "n.onnx"), input_names=["x"], verbose=False
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(Path(folder, "n.onnx"), options)
    routes = {
        "eager": in_batches(network),
        "onnx_runtime": in_batches(lambda part: session.run(None, {"x": part.numpy()})[0]),
        "compile": in_batches(torch.compile(network, options={"freezing": True})),
    }
    rates = {name: rivals.rate(route, pixels)[0] for name, route in routes.items()}
    with (
        FlopCounterMode(display=False) as counter,
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
    ):
        network(example[:1])
    rates["limit"] = rivals.operations_per_second(torch.float32) / counter.get_total_flops()
    ours = rivals.rate(partial(features_job, encoder, Runtime("cpu", "fp32")), pixels)[0]
    return {"images_per_second": ours} | {
        f"over_{name}": ours / rate for name, rate in rates.items()
    }
