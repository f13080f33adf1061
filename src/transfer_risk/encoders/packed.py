"""Transformer inference on x86, with each linear layer's weights packed once for oneDNN."""

import copy
from typing import Any

import torch
from timm.models.vision_transformer import Block, VisionTransformer
from torch import nn

from transfer_risk.encoders.network import Network

_TYPICAL_ROWS = 400
_ACTIVATIONS = {"Mlp": "act", "SiglipMLP": "activation_fn"}  # where each kind of MLP keeps it
_GELUS = {"GELU": "none", "GELUTanh": "tanh"}


class _PackedLinear(nn.Module):
    """`gelu` is the approximation of a GELU that follows in the same pass, if one does."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype, gelu: str | None) -> None:
        super().__init__()
        self.weight, self.dtype = layer.weight, dtype  # some models read the weight's type
        self.packed = torch.ops.mkldnn._reorder_linear_weight(
            layer.weight.detach().to(dtype), _TYPICAL_ROWS
        )
        self.bias = None if layer.bias is None else layer.bias.detach().to(dtype)
        self.after: tuple[str, list[float], str] = ("gelu", [], gelu) if gelu else ("none", [], "")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        inputs = x.to(self.dtype).contiguous()
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, *self.after)


class _ClassTokenBlock(nn.Module):
    """A last block that spends its MLP on the class token alone, since no other is read."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        block = self.block
        token = x[:, :1] + block.ls1(block.attn(block.norm1(x))[:, :1])
        return token + block.ls2(block.mlp(block.norm2(token)))


def _reads_class_token(body: Any) -> bool:
    return (
        type(body) is VisionTransformer
        and type(body.blocks[-1]) is Block
        and body.global_pool == "token"
    )


def with_packed_layers(network: Network, dtype: torch.dtype) -> Network | None:
    """Return a copy that shares the weights, or None if the network has no linear layer."""
    if not any(type(layer) is nn.Linear for layer in network.modules()):
        return None
    fast = copy.deepcopy(network, {id(value): value for value in network.parameters()})
    for parent in list(fast.modules()):
        activation = _ACTIVATIONS.get(type(parent).__name__, "")
        gelu = _GELUS.get(type(getattr(parent, activation, None)).__name__)
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear:
                setattr(parent, name, _PackedLinear(layer, dtype, gelu if name == "fc1" else None))
        if gelu:
            setattr(parent, activation, nn.Identity())
    if _reads_class_token(fast.body):
        fast.body.blocks[-1] = _ClassTokenBlock(fast.body.blocks[-1])
    return fast
