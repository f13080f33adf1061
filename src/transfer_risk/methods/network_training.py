"""Train a torch network together with a head."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from transfer_risk.methods.fitting import Checkpoint
from transfer_risk.methods.head import Head

# The names that a checkpoint gives to the parts of AdamW's state.
_MOMENTS = {"mean": "exp_avg", "square": "exp_avg_sq", "step": "step"}


def head_module(head: Head) -> nn.Sequential:
    """Return the head's layers. On the processor they share its arrays."""
    module = nn.Sequential()
    for name in ("hidden", "output") if head.has_hidden_layer else ("output",):
        layer = nn.Linear(1, 1, device="meta")
        layer.weight = nn.Parameter(torch.from_numpy(head.weights[f"{name}.weight"]))
        layer.bias = nn.Parameter(torch.from_numpy(head.weights[f"{name}.bias"]))
        module.add_module(name, layer)
        if name == "hidden":
            module.add_module("relu", nn.ReLU())
    return module


def augmented(
    images: torch.Tensor, augment: Callable[[torch.Tensor], torch.Tensor], rng: np.random.Generator
) -> torch.Tensor:
    """torchvision draws from the global generator, which is seeded here and then put back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**32)))
        return torch.stack([augment(image) for image in images])


class Trainer:
    """AdamW over some modules, whose whole state a checkpoint can keep."""

    def __init__(self, modules: list[nn.Module], rate: float, weight_decay: float = 0.01) -> None:
        together = nn.ModuleList(modules)
        self._parameters = list(together.parameters())
        self._buffers = list(together.buffers())
        self.optimizer = torch.optim.AdamW(
            self._parameters, rate, weight_decay=weight_decay, fused=True
        )

    def step(self, logits: torch.Tensor, labels: np.ndarray, smoothing: float = 0.0) -> float:
        wanted = torch.tensor(labels, device=logits.device)
        loss = nn.functional.cross_entropy(logits, wanted, label_smoothing=smoothing)
        loss.backward(inputs=self._parameters)  # lays each gradient out like its parameter
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item()

    def _state(self) -> dict[str, np.ndarray]:
        tensors = {f"{number}.buffer": buffer for number, buffer in enumerate(self._buffers)}
        for number, parameter in enumerate(self._parameters):
            tensors[f"{number}.value"] = parameter
            if moments := self.optimizer.state.get(parameter):
                tensors |= {f"{number}.{ours}": moments[own] for ours, own in _MOMENTS.items()}
        return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}

    @torch.no_grad()
    def _restore(self, arrays: dict[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            number, kind = name.split(".")
            tensor = (self._buffers if kind == "buffer" else self._parameters)[int(number)]
            stored = torch.tensor(array, device=tensor.device)
            if kind in _MOMENTS:
                moment = stored if kind == "step" else torch.empty_like(tensor).copy_(stored)
                self.optimizer.state[tensor][_MOMENTS[kind]] = moment
            else:
                tensor.copy_(stored)

    def checkpoint(self, path: Path) -> Checkpoint:
        return Checkpoint(path, self._state, self._restore)
