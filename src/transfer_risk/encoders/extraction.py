"""Run a network over many images."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain

import numpy as np
import torch

from transfer_risk.core.arrays import Rows, batches
from transfer_risk.core.errors import InputError
from transfer_risk.core.jobs import map_in_threads, progress
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.encoders.fused import FusedResNet, has_operators, is_plain_resnet
from transfer_risk.encoders.network import Network, load_network
from transfer_risk.encoders.packed import with_packed_layers
from transfer_risk.encoders.runtime import Runtime

_GPU_BATCH = 64

Forward = Callable[[torch.Tensor], torch.Tensor]


def _agrees(fast: Forward, plain: Forward, probe: torch.Tensor, runtime: Runtime) -> bool:
    with torch.inference_mode():
        try:
            with runtime.autocast():
                found = fast(probe).float()
        except (RuntimeError, TypeError, AttributeError):
            return False
        wanted = plain(probe)
    tolerance = 1e-3 if runtime.precision == "fp32" else 0.2
    return found.shape == wanted.shape and bool(
        (found - wanted).norm() <= tolerance * wanted.norm()
    )


def _batch_size(network: Network, runtime: Runtime, size: int) -> int:
    """Few images per core keep activations in the processor's cache, while several share one
    read of the weights."""
    if runtime.device != "cpu":
        return _GPU_BATCH
    if network.is_resnet and (network.side or size) > 160:
        return 2 if runtime.precision == "fp32" else 1
    return max(1, min(16, 300**2 // (network.side or size) ** 2))


def compile_forward(
    network: Network, runtime: Runtime, size: int, early: bool = False
) -> tuple[Forward, int]:
    """Return the network's fastest form here, up to the last block if `early`, and its batch.

    A tuned form is used only if it gives what the plain network gives.
    """
    network = network.to(runtime.device).eval()
    plain = network.before_last_block if early else network
    batch = _batch_size(network, runtime, size)
    fast: Forward | None = None
    if has_operators(runtime) and is_plain_resnet(network):
        fast = FusedResNet(network, runtime.dtype, early)
    elif has_operators(runtime) and not early:
        fast = with_packed_layers(network, runtime.dtype)
    probe = np.random.default_rng(0).integers(0, 256, (batch, 3, size, size), np.uint8)
    try:
        agrees = fast is not None and _agrees(fast, plain, torch.from_numpy(probe), runtime)
    except RuntimeError as error:
        raise _too_small(error, size) from None
    if not agrees and not network.is_resnet and runtime.device == "cpu":
        _require_repeatable(plain, torch.from_numpy(probe[:1]))
    return fast if fast is not None and agrees else plain, batch


def _require_repeatable(forward: Forward, probe: torch.Tensor) -> None:
    with torch.inference_mode():
        try:
            first, second = forward(probe), forward(probe)
        except RuntimeError as error:
            raise _too_small(error, probe.shape[-1]) from None
    if (first - second).norm() > 1e-3 * first.norm():
        raise InputError("The encoder gives other features on each call. Choose another.")


def _too_small(error: RuntimeError, size: int) -> InputError:
    return InputError(
        f"The encoder cannot run on images of {size} pixels ({str(error).splitlines()[0]:.150}). "
        "Give another --size (resize.size in params.yaml), such as 224."
    )


def stream_outputs(
    forward: Forward, batch: int, pixels: Rows, runtime: Runtime
) -> Iterator[np.ndarray]:
    """Yield the float32 output for each image, in order."""

    def run(part: slice) -> np.ndarray:
        images = torch.from_numpy(np.array(pixels[part], order="C")).to(runtime.device)
        with torch.inference_mode(), runtime.autocast():
            try:
                outputs = forward(images).float().cpu().numpy()
            except RuntimeError as error:
                raise _too_small(error, images.shape[-1]) from None
        if not np.isfinite(outputs).all():
            raise InputError("The backbone gave NaN or infinite features. Check its weights.")
        return outputs

    parts = batches(len(pixels), batch)
    if runtime.device != "cpu" or len(pixels) == 1:
        return chain.from_iterable(map(run, parts))
    return chain.from_iterable(_on_each_core(run, parts))


def _on_each_core(run: Callable[[slice], np.ndarray], parts: list[slice]) -> Iterator[np.ndarray]:
    """A batch on each core makes an image's features independent of the number of cores."""

    def on_one_core(part: slice) -> np.ndarray:
        torch.set_num_threads(1)
        return run(part)

    threads = torch.get_num_threads()
    try:
        yield from map_in_threads(on_one_core, parts, threads)
    finally:
        torch.set_num_threads(threads)


def stream_features(
    network: Network, pixels: Rows, runtime: Runtime, early: bool = False
) -> Iterable[np.ndarray]:
    """Yield the features of each image or, if `early`, the input of the network's last block."""
    compiled = compile_forward(network, runtime, pixels.shape[-1], early)
    return progress(stream_outputs(*compiled, pixels, runtime), "Features", len(pixels))


def extract_features(network: Network, pixels: Rows, runtime: Runtime) -> np.ndarray:
    """Return float32 features, shaped (n, d), of uint8 pixels, shaped (n, 3, size, size)."""
    return np.stack(list(stream_features(network, pixels, runtime)))


@lru_cache(maxsize=6)
def _loaded(encoder: Encoder, runtime: Runtime, size: int) -> tuple[Forward, int]:
    """Keep the network between jobs. Its weights are packed for one image size."""
    return compile_forward(load_network(encoder), runtime, size)


def features_job(encoder: Encoder, runtime: Runtime, pixels: np.ndarray) -> np.ndarray:
    compiled = _loaded(encoder, runtime, pixels.shape[-1])
    return np.stack(list(stream_outputs(*compiled, pixels, runtime)))
