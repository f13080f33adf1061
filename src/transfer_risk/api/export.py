"""Write a model as one ONNX file."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from transfer_risk.api.arguments import ModelLike, as_model, files_among, output_paths
from transfer_risk.data.input_transports import ImageTransport, crop_edges
from transfer_risk.data.storage import write_bytes
from transfer_risk.errors import InputError, SolverError, missing_extra
from transfer_risk.methods.model import Model

log = logging.getLogger(__name__)

_PILLOW_UNIT = 2**22  # its resizing weights are whole multiples of one over this


def _cropped(images: torch.Tensor) -> torch.Tensor:
    """Pillow's bilinear resize, which rounds to whole levels after each direction."""
    size = int(images.shape[-1])
    near, far = np.array(crop_edges(size), np.float32)
    pixels = np.arange(size) + 0.5
    centres = float(near) + pixels[:, None] * (float(far - near) / size)
    weights = (1 - np.abs(pixels - centres)).clip(min=0)
    weights = np.floor(weights / weights.sum(1, keepdims=True) * _PILLOW_UNIT + 0.5)
    resize = torch.tensor(weights.T / _PILLOW_UNIT)
    for _ in range(2):
        images = (images.double() @ resize + 0.5).int().transpose(2, 3)
    return images


def _transported(images: torch.Tensor, transport: ImageTransport) -> torch.Tensor:
    """The input transports in torch. They give the very pixels that the model was trained on."""
    name = transport.name
    if name == "flip":
        return images.flip(3)
    if name.startswith("rotate_"):
        for _ in range(int(name.removeprefix("rotate_")) // 90):
            images = images.flip(3).transpose(2, 3)
    elif name == "greyscale":
        grey = 19595 * images[:, :1] + 38470 * images[:, 1:2] + 7471 * images[:, 2:]
        return torch.cat([(grey / 2**16 + 0.5).floor()] * 3, 1)  # Pillow's weights and rounding
    elif name == "colour_match":
        channels = 256 * torch.arange(3).view(3, 1, 1)
        return torch.tensor(transport.levels())[images.long() + channels]
    elif name == "crop":
        return _cropped(images)
    return images


class _Whole(nn.Module):
    """Everything from pixels, or from features, to probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.transport, self.networks = model.input_transport, nn.ModuleList()
        if model.encoders[0].kind == "images":
            from transfer_risk.encoders.network import load_network

            self.networks.extend(map(load_network, model.encoders))
        self.head = model.head if isinstance(model.head, nn.Module) else None
        if self.head is None:
            for name, value in model.head.arrays().items():
                self.register_buffer(name, torch.tensor(value, dtype=torch.float32))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if len(self.networks):
            images = _transported(inputs.float(), self.transport)
            inputs = torch.cat([network(images) for network in self.networks], 1)
        if self.head is not None:
            return self.head(inputs).softmax(1)
        centre, weight, bias = map(self.get_buffer, ("centre", "weight", "bias"))
        return ((inputs - centre) @ weight.T + bias).softmax(1)


def _require_agreement(content: bytes, module: nn.Module, name: str, probe: torch.Tensor) -> None:
    """The exporter rewrites the network, so run its result before a user does."""
    from onnxruntime import InferenceSession

    session = InferenceSession(content, providers=["CPUExecutionProvider"])
    [found] = session.run(["probabilities"], {name: probe.numpy()})
    with torch.inference_mode():
        if not torch.allclose(torch.from_numpy(found), module(probe), atol=0.01):
            raise SolverError(
                "The exported model gives other probabilities than the model, so it was not "
                "written. Train with another encoder."
            )


def export(model: ModelLike, path: str | Path) -> Path:
    """Write the model as one ONNX file, with its normalisation and its class names.

    An image model takes `images`: uint8 RGB pixels shaped (n, 3, size, size), resized bilinearly
    with no crop. Any other model takes float32 `features`, which for text are those of `embed`.
    The outputs are `probabilities` and `labels`. The metadata lists the `classes` as JSON.
    """
    try:
        import onnx
        import onnxruntime  # noqa: F401
        import onnxscript  # noqa: F401 (torch's exporter needs it)
    except ModuleNotFoundError:
        raise missing_extra("Exporting", "onnx") from None
    [output], model = output_paths(files_among([model]), path), as_model(model)
    assert output is not None
    name, example = "features", torch.zeros(2, model.head.width)
    if model.encoders[0].kind == "images":
        name, example = "images", torch.zeros(2, 3, model.size, model.size, dtype=torch.uint8)
    elif model.encoders[0].kind == "text":
        log.warning("The file holds no tokeniser, so it takes the features that `embed` gives.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        try:
            program = torch.onnx.export(
                module := _Whole(model).eval(),
                (example,),
                input_names=[name],
                output_names=["probabilities"],
                dynamic_shapes=({0: torch.export.Dim("n", max=2**20)},),
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise InputError(
                f"torch cannot export this model's encoder ({type(error).__name__}). Upgrade "
                "torch, or train with another encoder."
            ) from None
    assert program is not None
    whole, make, text = program.model_proto, onnx.helper, onnx.TensorProto.STRING
    names = [label.encode(errors="replace") for label in model.classes]
    whole.graph.initializer.append(make.make_tensor("classes", text, [len(names)], names))
    whole.graph.node.append(
        make.make_node("ArgMax", ["probabilities"], ["best"], axis=1, keepdims=0)
    )
    whole.graph.node.append(make.make_node("Gather", ["classes", "best"], ["labels"]))
    whole.graph.output.append(make.make_tensor_value_info("labels", text, [None]))
    for node in whole.graph.node:
        del node.metadata_props[:]  # tracebacks, with this machine's paths
    make.set_model_props(whole, {"classes": json.dumps(model.classes), "size": str(model.size)})
    noise = torch.randint(256, example.shape, generator=torch.Generator().manual_seed(0))
    probe = torch.cat([example[:1], noise.to(example.dtype)])  # a blank input, and two others
    _require_agreement(content := whole.SerializeToString(), module, name, probe)
    write_bytes(output, content)
    return output
