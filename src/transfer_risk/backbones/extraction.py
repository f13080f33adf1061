"""Run a network over many images."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from transfer_risk.backbones.fused import FusedResNet, can_fuse
from transfer_risk.backbones.network import Network
from transfer_risk.backbones.runtime import Runtime
from transfer_risk.core.errors import InputError
from transfer_risk.core.parallel import map_in_threads
from transfer_risk.core.progress import progress

_GPU_BATCH = 64


def _batches(
    network: Network, pixels: np.ndarray, rows: np.ndarray, runtime: Runtime, early: bool
) -> Iterator[np.ndarray]:
    network = network.to(runtime.device).eval()
    forward: Callable[[torch.Tensor], torch.Tensor]
    forward = network.before_last_block if early else network
    if can_fuse(network, runtime):
        forward = FusedResNet(network, runtime.dtype, early)

    def run(batch: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), runtime.autocast():
            images = torch.from_numpy(np.asarray(pixels[batch])).to(runtime.device)
            return forward(images).float().cpu().numpy()

    if runtime.device != "cpu":
        yield from map(run, np.split(rows, range(_GPU_BATCH, len(rows), _GPU_BATCH)))
        return
    # One image per core keeps activations in the cache, and makes an image's features
    # independent of its neighbours and of the number of cores.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield run(rows[:1])  # packs the weights before the threads share them
        yield from map_in_threads(run, rows[1:, None], threads, lambda: torch.set_num_threads(1))
    finally:
        torch.set_num_threads(threads)


def stream_features(
    network: Network,
    pixels: np.ndarray,
    runtime: Runtime,
    rows: np.ndarray | None = None,
    before_last_block: bool = False,
) -> Iterator[np.ndarray]:
    """Yield the float32 output for each of the chosen rows of `pixels`, in order."""
    rows = np.arange(len(pixels)) if rows is None else rows
    batches = _batches(network, pixels, rows, runtime, before_last_block)
    for output in progress((row for batch in batches for row in batch), "Features", len(rows)):
        if not np.isfinite(output).all():
            raise InputError(
                f"{network.architecture} gave NaN or infinite features. Check its weights."
            )
        yield output


def extract_features(
    network: Network, pixels: np.ndarray, runtime: Runtime, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return float32 features, shaped (n, d), of uint8 pixels, shaped (n, 3, size, size)."""
    return np.stack(list(stream_features(network, pixels, runtime, rows)))
