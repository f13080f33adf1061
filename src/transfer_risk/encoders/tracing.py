"""Turn a torch module into an ONNX graph."""

import logging
import warnings
from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import OPSET, Graph

log = logging.getLogger(__name__)

_LARGEST_FILE = 2**31 - 2**27  # protobuf's limit, less room for the classifier


def trace(module: nn.Module, probe: Mapping[str, np.ndarray]) -> tuple[Graph, np.ndarray]:
    """Return the graph, which ends in `features`, and the module's own features of the probe.

    The first axis of each input may have any length, and so may the second of token numbers.
    A module with several inputs must take them as `*arguments`.
    """
    size = sum(value.nbytes for value in module.state_dict().values())
    if size > _LARGEST_FILE:
        raise InputError(
            f"The encoders take {size / 1e9:.1f} GB, and one ONNX file holds 2 GB. Train with a "
            "smaller encoder."
        )
    inputs = tuple(torch.from_numpy(values) for values in probe.values())
    free = torch.export.Dim.DYNAMIC
    shapes = tuple({0: free, 1: free} if one.ndim == 2 else {0: free} for one in inputs)
    log.info("Tracing the encoders, which can take a minute.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval(),
                inputs,
                input_names=list(probe),
                output_names=["features"],
                opset_version=OPSET,
                dynamic_shapes=(shapes,) if len(inputs) > 1 else shapes,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"torch cannot export this model's encoder ({type(error).__name__}). Upgrade torch, "
            "or train with another encoder."
        ) from None
    assert program is not None
    model = program.model_proto
    del model.graph.output[:]
    for node in model.graph.node:
        del node.metadata_props[:]  # tracebacks, with this machine's paths
    with torch.inference_mode():
        return Graph(model, probe), module(*inputs).numpy()
