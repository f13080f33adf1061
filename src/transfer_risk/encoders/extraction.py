"""Run a network over many images."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain

import numpy as np
import torch

from transfer_risk.arrays import Rows
from transfer_risk.encoders.fused import FusedResNet, can_fuse
from transfer_risk.encoders.network import Network, load_network
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.encoders.weights import Backbone
from transfer_risk.errors import InputError
from transfer_risk.jobs.cores import map_on_cores
from transfer_risk.jobs.parallel import batches, map_in_threads
from transfer_risk.jobs.progress import progress

_GPU_BATCH = 64

Forward = Callable[[torch.Tensor], torch.Tensor]


def compile_forward(network: Network, runtime: Runtime, early: bool = False) -> Forward:
    """Return the network's fastest form here, up to the last block if `early`."""
    network = network.to(runtime.device).eval()
    if can_fuse(network, runtime):
        return FusedResNet(network, runtime.dtype, early)
    return network.before_last_block if early else network


def stream_outputs(
    forward: Forward, pixels: Rows, rows: np.ndarray, runtime: Runtime
) -> Iterator[np.ndarray]:
    """Yield the float32 output for each of the chosen rows of `pixels`, in order."""

    def run(part: slice) -> np.ndarray:
        with torch.inference_mode(), runtime.autocast():
            images = torch.from_numpy(pixels[rows[part]]).to(runtime.device)
            outputs = forward(images).float().cpu().numpy()
        if not np.isfinite(outputs).all():
            raise InputError("The backbone gave NaN or infinite features. Check its weights.")
        return outputs

    if runtime.device != "cpu":
        return chain.from_iterable(map(run, batches(len(rows), _GPU_BATCH)))
    # One image per core keeps activations in the cache, and makes an image's features
    # independent of the number of cores. fp32 weights are so large that it pays to share a
    # read of them between two images.
    size = 2 if isinstance(forward, FusedResNet) and runtime.precision == "fp32" else 1
    return chain.from_iterable(map_on_cores(run, batches(len(rows), size), map_in_threads))


def stream_features(
    network: Network,
    pixels: Rows,
    runtime: Runtime,
    rows: np.ndarray | None = None,
    before_last_block: bool = False,
) -> Iterable[np.ndarray]:
    rows = np.arange(len(pixels)) if rows is None else rows
    forward = compile_forward(network, runtime, before_last_block)
    return progress(stream_outputs(forward, pixels, rows, runtime), "Features", len(rows))


def extract_features(
    network: Network, pixels: Rows, runtime: Runtime, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return float32 features, shaped (n, d), of uint8 pixels, shaped (n, 3, size, size)."""
    return np.stack(list(stream_features(network, pixels, runtime, rows)))


@lru_cache(maxsize=1)
def _loaded(backbone: Backbone, runtime: Runtime, size: int) -> Forward:
    """Keep the network between jobs. Its weights are packed for one image size."""
    return compile_forward(load_network(backbone), runtime)


def features_job(backbone: Backbone, runtime: Runtime, pixels: np.ndarray) -> np.ndarray:
    forward = _loaded(backbone, runtime, pixels.shape[-1])
    return np.stack(list(stream_outputs(forward, pixels, np.arange(len(pixels)), runtime)))
