"""Train part or all of the backbone together with the head."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torchvision.transforms.v2 import RandomResizedCrop

from transfer_risk.core.arrays import Rows, Subset
from transfer_risk.core.settings import Depth, TrainingSettings
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.examples import Examples
from transfer_risk.encoders.extraction import extract_features, stream_features
from transfer_risk.encoders.network import Network
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.methods.head import Head
from transfer_risk.methods.training import (
    Checkpoint,
    History,
    has_converged,
    in_batches,
    run_epochs,
)

# The names that a checkpoint gives to the parts of AdamW's state.
_MOMENTS = {"mean": "exp_avg", "square": "exp_avg_sq", "step": "step"}
_SMALLEST_CROP = 0.5  # of the area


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


class Tuner:
    """Trains and runs the free part of networks on one set of images.

    At the depth `last_block`, the frozen part's activations are kept in a temporary file, and
    are reused for as long as the networks given have the same frozen part.
    """

    def __init__(
        self, pixels: Rows, depth: Depth, runtime: Runtime, checkpoints: Path | None = None
    ) -> None:
        self.pixels = pixels
        self.depth = depth
        self.runtime = runtime
        self.checkpoints = checkpoints
        self._written: list[Path] = []
        self._frozen_key, self._activations = "", np.empty(0)

    def _inputs(self, network: Network) -> Rows:
        if self.depth == "all":
            return self.pixels
        blocks, body = network.residual_blocks(), network.body
        frozen = nn.ModuleList([body.conv1, body.bn1, *blocks[:-1]])
        key = fingerprint(*(value.cpu().numpy() for value in frozen.state_dict().values()))
        if key != self._frozen_key:
            outputs = stream_features(network, self.pixels, self.runtime, early=True)
            with tempfile.TemporaryFile() as file:
                for output in outputs:
                    file.write(output.astype(np.float16).tobytes())
                file.flush()
                shape = (len(self.pixels), *output.shape)
                self._activations = np.memmap(file, np.float16, "r", shape=shape)
            self._frozen_key = key
        return self._activations

    def _batch(self, inputs: Rows, rows: np.ndarray) -> torch.Tensor:
        batch = torch.from_numpy(np.asarray(inputs[rows])).to(self.runtime.device)
        return batch.to(torch.float32, memory_format=torch.channels_last)

    def features(self, network: Network, rows: np.ndarray | None = None) -> np.ndarray:
        rows = np.arange(len(self.pixels)) if rows is None else rows
        if self.depth == "all":
            return extract_features(network, Subset(self.pixels, rows), self.runtime)
        inputs, block = self._inputs(network), network.last_block().to(self.runtime.device)
        with torch.no_grad(), self.runtime.autocast():
            batches = np.split(rows, range(32, len(rows), 32))
            return torch.cat([block(self._batch(inputs, b)).float().cpu() for b in batches]).numpy()

    def tune(
        self,
        network: Network,
        head: Head,
        examples: Examples,
        rows: np.ndarray,
        settings: TrainingSettings,
        seed: int,
    ) -> History:
        """Train `network` and `head` in place on the given rows.

        Batch norm keeps its pretrained statistics, since few images estimate them badly.
        """
        checkpoint = None
        if self.checkpoints is not None:
            start = [*network.arrays().values(), *head.arrays().values()]
            data = [examples.digests[rows], examples.labels[rows]]
            key = fingerprint(settings.model_dump(), asdict(self.runtime), seed, *start, *data)
            checkpoint = self.checkpoints / f"{key}.safetensors"
            self._written.append(checkpoint)
        inputs = self._inputs(network)
        free = network if self.depth == "all" else network.last_block()
        free.to(self.runtime.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        classifier = head_module(head).to(self.runtime.device)
        rate = settings.backbone_learning_rate
        trainer = Trainer([free, classifier], rate, settings.weight_decay)
        # There are no flips, which would change digits and text.
        crop = RandomResizedCrop(self.pixels.shape[-1], (_SMALLEST_CROP, 1))

        def step(batch: np.ndarray, rng: np.random.Generator) -> float:
            images = self._batch(inputs, rows[batch])
            if self.depth == "all":
                images = augmented(images, crop, rng)
            with self.runtime.autocast():
                features = free(images)
            return trainer.step(classifier(features.float()), examples.labels[rows[batch]])

        history = run_epochs(
            in_batches(step, len(rows), settings.batch_size),
            settings.backbone_epochs,
            seed,
            partial(has_converged, settings=settings),
            trainer.checkpoint(checkpoint) if checkpoint else None,
        )
        head.weights = {name: v.cpu().numpy() for name, v in classifier.state_dict().items()}
        return history

    def discard_checkpoints(self) -> None:
        for checkpoint in self._written:
            checkpoint.unlink(missing_ok=True)
