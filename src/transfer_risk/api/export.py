"""Write a model as one ONNX file."""

import json
from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model, files_among, output_paths
from transfer_risk.core.errors import SolverError, missing_extra
from transfer_risk.core.storage import write_bytes


def export(model: ModelLike, path: str | Path) -> Path:
    """Write the model as one ONNX file, with its normalisation and its class names.

    An image model takes `images`: uint8 RGB pixels shaped (n, 3, size, size), resized bilinearly
    with no crop. Any other model takes float32 `features`, which for text are those of `embed`.
    The outputs are `probabilities` and `labels`. The metadata lists the `classes` as JSON.
    """
    try:
        import onnx
        import onnxruntime
    except ModuleNotFoundError:
        raise missing_extra("Exporting", "onnx") from None
    [output] = output_paths(files_among([model]), path)
    assert output is not None
    model = as_model(model)
    graph, features = model.modality.export(model.reader)
    model.outcome.export(graph, model.head.to_onnx(graph, graph.features), model.head)
    facts = {"classes": json.dumps(model.classes), "size": str(model.size)}
    onnx.helper.set_model_props(graph.model, facts | graph.facts)
    content = graph.model.SerializeToString()
    # The exporter rewrites the network, so run its result before a user does.
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    found = session.run(None, graph.probe)[0]
    if not np.allclose(found, model.outcome.outputs(model.head, features), rtol=1e-3, atol=0.01):
        raise SolverError(
            "The exported model gives other answers than the model, so it was not written. Train "
            "with another encoder."
        )
    write_bytes(output, content)
    return output
