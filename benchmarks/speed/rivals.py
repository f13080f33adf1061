"""The plain and the compiled ways to run ResNet50, and the limit on any of them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchvision
from safetensors.torch import load_file
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.support import fastest
from transfer_risk.core.arrays import batches
from transfer_risk.core.settings import FeatureSettings
from transfer_risk.encoders.encoder import Encoder, find_backbone

Route = Callable[[np.ndarray], np.ndarray]
SHAPE = (3, 244, 244)


def encoder() -> Encoder:
    return Encoder(find_backbone(FeatureSettings().weights))


def plain_network() -> torch.nn.Module:
    network = torchvision.models.resnet50()
    network.load_state_dict(load_file(encoder().backbone.locate()))
    network.fc = torch.nn.Identity()
    return network.eval()


def normalised(pixels: np.ndarray, device: str = "cpu") -> torch.Tensor:
    scale = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    return scale(torch.tensor(pixels, device=device) / 255)


def in_batches(forward: Callable, size: int, device: str = "cpu") -> Route:
    @torch.no_grad()
    def route(pixels: np.ndarray) -> np.ndarray:
        parts = (forward(normalised(pixels[rows], device)) for rows in batches(len(pixels), size))
        return torch.cat([torch.as_tensor(part).float().cpu() for part in parts]).numpy()

    return route


def eager(device: str = "cpu") -> Route:
    return in_batches(plain_network().to(device), 32, device)


def compiled(precision: str) -> Route:
    network = plain_network().to(memory_format=torch.channels_last)
    fast = torch.compile(network, options={"freezing": True})

    def forward(images: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=precision == "bf16"):
            return fast(images.contiguous(memory_format=torch.channels_last))

    return in_batches(forward, 8)


def export(path: Path) -> Path:
    example = (torch.zeros(1, *SHAPE),)
    torch.onnx.export(plain_network(), example, path, input_names=["images"], verbose=False)
    return path


def onnx_runtime(path: Path) -> Route:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return in_batches(lambda images: session.run(None, {"images": images.numpy()})[0], 1)


def rate(route: Route, pixels: np.ndarray) -> tuple[float, np.ndarray]:
    """Return images a second once the route is warm, and the features."""
    route(pixels[:8])
    seconds, features = fastest(lambda: route(pixels))
    return len(pixels) / seconds, features


def least_cosine(features: np.ndarray, reference: np.ndarray) -> float:
    return float(torch.cosine_similarity(torch.tensor(features), torch.tensor(reference)).min())


def operations_per_second(dtype: torch.dtype) -> float:
    """Return the best throughput of a square matrix product."""
    multiply, rates = torch._int_mm if dtype == torch.int8 else torch.mm, []
    for side in (1024, 2048):
        a, b = torch.randint(-100, 100, (2, side, side)).to(dtype)
        rates.append(2 * side**3 / fastest(lambda a=a, b=b: multiply(a, b.T), 10)[0])
    if dtype != torch.int8:
        # torch.mm is slow on some processors. A 1×1 convolution is the same product, in oneDNN.
        x = torch.randn(2, 1024, 32, 32).to(dtype, memory_format=torch.channels_last)
        weight, geometry = torch.randn(1024, 1024, 1, 1).to(dtype), ([0, 0], [1, 1], [1, 1], 1)
        packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, list(x.shape))
        convolve = partial(torch.ops.mkldnn._convolution_pointwise, x, packed, None, *geometry)
        rates.append(2 * x.numel() * 1024 / fastest(lambda: convolve("none", [], ""), 100)[0])
    return max(rates)


def images_limit(dtype: torch.dtype) -> float:
    with FlopCounterMode(display=False) as counter:
        plain_network()(torch.zeros(1, *SHAPE))
    return operations_per_second(dtype) / counter.get_total_flops()
