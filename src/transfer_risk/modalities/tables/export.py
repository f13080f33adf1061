"""A table's columns as an ONNX graph, from raw values to features."""

import json
from collections.abc import Sequence

import numpy as np

from transfer_risk.core.graph import Graph
from transfer_risk.modalities.tables.columns import Column, Number


def _probe(column: Column) -> np.ndarray:
    if isinstance(column, Number):
        values = [column.mean, column.mean + column.scale, np.nan]
        return np.array(values, np.float32).astype(float)
    return np.array([column.levels[0], column.levels[-1], "a new value"], object)


def export_columns(
    columns: Sequence[Column], titles: Sequence[str], text: tuple[Graph, np.ndarray] | None
) -> tuple[Graph, np.ndarray]:
    """Numbers and dates are `features`, and the rest `categories`, in the order of `titles`.

    `text` is the graph of the table's free text and its probe's features, if it has any.
    """
    ordered = sorted(columns, key=lambda column: titles.index(column.title))
    inputs: dict[str, list[Column]] = {
        "features": [column for column in ordered if isinstance(column, Number)],
        "categories": [column for column in ordered if not isinstance(column, Number)],
    }
    inputs = {name: some for name, some in inputs.items() if some}
    probes = {name: np.column_stack(list(map(_probe, some))) for name, some in inputs.items()}
    if "features" in probes:
        probes["features"] = probes["features"].astype(np.float32)
    graph = text[0] if text else Graph.with_inputs({})
    if text:
        graph.rename_features("text_features")
    graph.add_inputs(probes)
    parts = []
    for column in columns:
        name = "features" if isinstance(column, Number) else "categories"
        values = graph("Gather", name, [inputs[name].index(column)], axis=1)
        parts += column.to_onnx(graph, values)
    wanted = [column.encode(_probe(column)) for column in columns]
    if text and not columns:  # the blank feature that stands for no column
        parts = [graph("Mul", graph("Gather", graph.features, [0], axis=1), 0.0)]
        wanted = [0 * text[1][:, :1]]
    if text:
        parts, wanted = [*parts, graph.features], [*wanted, text[1]]
    graph.features = graph("Concat", *parts, axis=1)
    for name, some in inputs.items():
        graph.facts[name] = json.dumps([column.title for column in some])
    return graph, np.hstack(wanted, dtype=np.float32)
