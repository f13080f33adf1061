"""torch's own AdamW, in its functional form. The class would add 1.4 s of imports to each run."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import nn
from torch.optim.adamw import adamw


class AdamW:
    def __init__(
        self, parameters: Iterable[nn.Parameter], learning_rate: float, weight_decay: float = 0.01
    ) -> None:
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        values: list[torch.Tensor] = list(parameters)
        self._state = {
            "value": values,
            "mean": [torch.zeros_like(value) for value in values],
            "square": [torch.zeros_like(value) for value in values],
            "step": [torch.zeros((), device=value.device) for value in values],
        }

    def step(self, loss: torch.Tensor) -> None:
        values, means, squares, steps = self._state.values()
        loss.backward(inputs=values)  # lays each gradient out like its parameter
        with torch.no_grad():
            gradients = [torch.zeros_like(v) if v.grad is None else v.grad for v in values]
            adamw(
                *(values, gradients, means, squares, [], steps),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.learning_rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )
        for value in values:
            value.grad = None

    def arrays(self, with_moments: bool) -> dict[str, np.ndarray]:
        return {
            f"{number}.{kind}": tensor.detach().cpu().numpy()
            for kind, tensors in self._state.items()
            for number, tensor in enumerate(tensors)
            if with_moments or kind == "value"
        }

    @torch.no_grad()
    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            number, kind = name.split(".")
            self._state[kind][int(number)].copy_(torch.tensor(array))
