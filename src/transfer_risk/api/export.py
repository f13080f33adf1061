"""Write a model as one ONNX file."""

import json
from pathlib import Path

import numpy as np

from transfer_risk.api.arguments import ModelLike, as_model, files_among
from transfer_risk.api.deciding import with_decision
from transfer_risk.core.errors import SolverError, missing_extra
from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.core.storage import write_bytes
from transfer_risk.data.outputs import output_paths
from transfer_risk.modalities.features import FEATURES
from transfer_risk.modalities.reading import modality_of


def export(
    model: ModelLike,
    path: str | Path,
    *,
    features_only: bool = False,
    settings: SettingsLike = None,
) -> Path:
    """Write the model as one ONNX file, with its normalisation and its class names.

    An image model takes `images`: uint8 RGB pixels shaped (n, 3, size, size), resized bilinearly
    with no crop. A text model takes `input_ids` and `attention_mask` from the `tokenizer` in the
    file's metadata. A table's takes the columns that the metadata lists. Any other, or any with
    `features_only`, takes the float32 `features` that `embed` gives with this model. The outputs
    are `probabilities` and `labels`, or for numbers, `values` and `intervals`.

    Args:
        model: A Model, or its file.
        path: The file to write.
        features_only: Whether to leave the encoders out.
        settings: Any sections of params.yaml, such as other costs under `plan`.
    """
    try:
        import onnx
        import onnxruntime
    except ModuleNotFoundError:
        raise missing_extra("Exporting", "onnx") from None
    [output] = output_paths(files_among([model]), path)
    assert output is not None
    model = with_decision(as_model(model), Settings.of(settings))
    modality = FEATURES if features_only else modality_of(model.encoders)
    graph, features = modality.export(model.reader)
    model.outcome.export(
        graph, model.head.to_onnx(graph, graph.features), model.head, model.decision
    )
    facts = {"classes": json.dumps(model.classes), "size": str(model.size)}
    onnx.helper.set_model_props(graph.model, facts | graph.facts)
    content = graph.model.SerializeToString()
    # The exporter rewrites the network, so run its result before a user does.
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    found = session.run(None, graph.probe)[0]
    wanted = model.outcome.outputs(model.head, features)
    if not np.allclose(found, wanted, rtol=1e-3, atol=0.01 * max(1, np.abs(wanted).max())):
        raise SolverError(
            "The exported model gives other answers than the model, so it was not written. Train "
            "with another encoder."
        )
    write_bytes(output, content)
    return output
