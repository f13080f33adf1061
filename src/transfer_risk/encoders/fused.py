"""ResNet inference on x86 with one oneDNN call per convolution.

Batch norm is folded into the weights, which are packed once. The ReLU and the residual sum
happen inside the convolution, so that each activation is written once. The operators are the
ones that torch.compile emits, without its half minute of compiling.
"""

from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from transfer_risk.encoders.network import Network
from transfer_risk.encoders.runtime import Runtime, cpu_has

_PLAIN_LAYERS = (
    nn.Conv2d,
    nn.BatchNorm2d,
    nn.ReLU,
    nn.Identity,
    nn.MaxPool2d,
    nn.AdaptiveAvgPool2d,
    nn.Flatten,
)
_PLAIN_BLOCKS = ("BasicBlock", "Bottleneck")
# These are private to torch, so the plain network is used wherever one is missing or differs.
_OPERATORS = (
    "_convolution_pointwise",
    "_convolution_pointwise_",
    "_reorder_convolution_weight",
    "_linear_pointwise",
    "_reorder_linear_weight",
    "_is_mkldnn_bf16_supported",
)


def has_operators(runtime: Runtime) -> bool:
    return (
        runtime.device == "cpu"
        and torch.backends.mkldnn.is_available()
        and cpu_has("avx2")
        and all(hasattr(torch.ops.mkldnn, name) for name in _OPERATORS)
        and (runtime.precision == "fp32" or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def is_plain_resnet(network: Network) -> bool:
    if not network.is_resnet:
        return False
    blocks: list[Any] = network.residual_blocks()
    leaves = [layer for layer in network.body.modules() if not list(layer.children())]
    return (
        all(type(block).__name__ in _PLAIN_BLOCKS for block in blocks)
        and all(type(layer) in _PLAIN_LAYERS for layer in leaves)
        and isinstance(network.body.conv1, nn.Conv2d)
        and all(block.downsample is None or len(block.downsample) == 2 for block in blocks)
    )


class _Convolution:
    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d, dtype: torch.dtype) -> None:
        folded = fuse_conv_bn_eval(convolution, norm)
        assert folded.bias is not None
        self.weight = folded.weight.detach().to(dtype, memory_format=torch.channels_last)
        self.packed: torch.Tensor | None = None
        self.bias = folded.bias.detach().to(dtype)
        self.geometry = (folded.padding, folded.stride, folded.dilation, folded.groups)

    def __call__(
        self, x: torch.Tensor, activation: str = "relu", add_to: torch.Tensor | None = None
    ) -> torch.Tensor:
        operators = torch.ops.mkldnn
        # The best layout depends on the input's shape. Threads may both pack, which is harmless.
        if self.packed is None:
            self.packed = operators._reorder_convolution_weight(
                self.weight, *self.geometry, list(x.shape)
            )
        layer = (self.packed, self.bias, *self.geometry)
        if add_to is None:
            return operators._convolution_pointwise(x, *layer, activation, [], "")
        return operators._convolution_pointwise_.binary(
            add_to, x, *layer, "add", 1.0, activation, [], ""
        )


class _Block:
    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        self.path = [
            _Convolution(getattr(block, f"conv{n}"), getattr(block, f"bn{n}"), dtype)
            for n in (1, 2, 3)
            if hasattr(block, f"conv{n}")
        ]
        down = block.downsample
        self.shortcut = None if down is None else _Convolution(down[0], down[1], dtype)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        shortcut = x if self.shortcut is None else self.shortcut(x, "none")
        for convolution in self.path[:-1]:
            x = convolution(x)
        return self.path[-1](x, add_to=shortcut)


def _max_pool(x: torch.Tensor) -> torch.Tensor:
    """MaxPool2d(3, 2, 1) after a ReLU, without the indices that torch's also computes."""
    # Non-negative floats order like their bits, and integer maxima are faster.
    bits = x.view(torch.int16 if x.dtype == torch.bfloat16 else torch.int32)
    bits = nn.functional.pad(bits.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    bits = bits[:, :-2:2].maximum(bits[:, 1:-1:2]).maximum(bits[:, 2::2])
    bits = bits[:, :, :-2:2].maximum(bits[:, :, 1:-1:2]).maximum(bits[:, :, 2::2])
    return bits.permute(0, 3, 1, 2).view(x.dtype)


class FusedResNet:
    """Computes `network(pixels)`, or `network.before_last_block(pixels)`."""

    def __init__(self, network: Network, dtype: torch.dtype, before_last_block: bool) -> None:
        blocks = network.residual_blocks()[: -1 if before_last_block else None]
        self.prepare, self.dtype = network.prepare, dtype
        self.pool = nn.Identity() if before_last_block else network.pool
        self.stem = _Convolution(network.body.conv1, network.body.bn1, dtype)
        self.blocks = [_Block(block, dtype) for block in blocks]

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        x = _max_pool(self.stem(self.prepare(pixels).to(self.dtype)))
        for block in self.blocks:
            x = block(x)
        return self.pool(x)
