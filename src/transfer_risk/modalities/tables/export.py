"""A table's columns as the first steps of an ONNX graph."""

import json
from collections.abc import Sequence

import numpy as np

from transfer_risk.core.graph import Graph
from transfer_risk.modalities.tables.columns import Column, Date, Number, describe

_DAY = 86_400
_TYPES = {"features": np.float32, "times": np.float64, "categories": object}


def _input_of(column: Column) -> str:
    if isinstance(column, Date) and column.has_hours:
        return "times"
    return "features" if isinstance(column, Number) else "categories"


def _probe(column: Column) -> np.ndarray:
    """Return a few cells as the graph takes them."""
    if not isinstance(column, Number):
        return np.array([column.levels[0], column.levels[-1], "a new value"], object)
    values = np.array([column.mean, column.mean + column.scale, np.nan])
    return (values * _DAY).round() if _input_of(column) == "times" else values.astype(np.float32)


def _probe_features(column: Column) -> np.ndarray:
    if not isinstance(column, Number):
        return column.encode(_probe(column))
    return column.encode(
        _probe(column).astype(float) / (_DAY if _input_of(column) == "times" else 1)
    )


def export_columns(
    columns: Sequence[Column], titles: Sequence[str], text: tuple[Graph, np.ndarray] | None
) -> tuple[Graph, np.ndarray]:
    """Each input has its columns in the order of `titles`.

    `text` is the graph of the table's free text and its probe's features, if it has any.
    """
    ordered = sorted(columns, key=lambda column: titles.index(column.title))
    inputs = {name: [one for one in ordered if _input_of(one) == name] for name in _TYPES}
    inputs = {name: some for name, some in inputs.items() if some}
    graph = text[0] if text else Graph.with_inputs({})
    if text:
        graph.rename_features("text_features")
    for name, some in inputs.items():
        graph.add_inputs({name: np.column_stack(list(map(_probe, some))).astype(_TYPES[name])})
        graph.facts[name] = json.dumps([column.title for column in some])
    graph.facts["kinds"] = json.dumps({one.title: describe(one)["kind"] for one in ordered})
    parts = []
    for column in columns:
        name = _input_of(column)
        values = graph("Gather", name, [inputs[name].index(column)], axis=1)
        if name == "times":
            values = graph("Div", values, graph.exact(_DAY))
        parts += column.to_onnx(graph, values)
    wanted = list(map(_probe_features, columns))
    if text and not columns:  # the blank feature that stands for no column
        parts = [graph("Mul", graph("Gather", graph.features, [0], axis=1), 0.0)]
        wanted = [0 * text[1][:, :1]]
    if text:
        parts, wanted = [*parts, graph.features], [*wanted, text[1]]
    graph.features = graph("Concat", *parts, axis=1)
    return graph, np.hstack(wanted, dtype=np.float32)
