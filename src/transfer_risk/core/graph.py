"""Build an ONNX graph, one operator to a line."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

OPSET = 20
_FILE_VERSION = 10


class Graph:
    """`model` is ONNX's own object, and `probe` is an input on which to try it.

    `features` names the encoders' result, and `facts` become the file's metadata.
    """

    def __init__(self, model: Any, probe: Mapping[str, np.ndarray]) -> None:
        import onnx  # an extra

        self.model = model
        self.probe = dict(probe)
        self.features = "features"
        self.facts: dict[str, str] = {}
        self._helper = onnx.helper
        model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 2))
        self._from_array = onnx.numpy_helper.from_array

    @classmethod
    def with_inputs(cls, probe: Mapping[str, np.ndarray]) -> Self:
        from onnx import helper

        model = helper.make_model(
            helper.make_graph([], "transfer-risk", [], []),
            ir_version=_FILE_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        graph = cls(model, probe)
        graph.add_inputs(probe)
        return graph

    def add_inputs(self, probe: Mapping[str, np.ndarray]) -> None:
        self.probe |= probe
        for name, values in probe.items():
            self.model.graph.input.append(
                self._describe(name, values.dtype, ["n", *values.shape[1:]])
            )

    def rename_features(self, name: str) -> None:
        """Free the usual name, which a table's numbers have as an input."""
        for node in self.model.graph.node:
            node.output[:] = [name if one == self.features else one for one in node.output]
        self.features = name

    def _describe(self, name: str, dtype: Any, shape: list[Any]) -> Any:
        kind = self._helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self._helper.make_tensor_value_info(name, kind, shape)

    def constant(self, value: Any) -> str:
        """A string names an earlier result. Anything else becomes a constant."""
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        return self._stored(array.astype(np.float32) if array.dtype.kind == "f" else array)

    def exact(self, value: Any) -> str:
        """Add a constant of float64."""
        return self._stored(np.asarray(value, np.float64))

    def _stored(self, array: np.ndarray) -> str:
        name = f"constant_{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(self._from_array(array, name))
        return name

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        name = name or f"step_{len(self.model.graph.node)}"
        names = [self.constant(value) for value in inputs]
        self.model.graph.node.append(self._helper.make_node(operator, names, [name], **attributes))
        return name

    def affine(self, rows: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self("Gemm", rows, weight, bias, transB=1)

    def output(self, name: str, value: str, dtype: Any, *widths: int) -> None:
        self("Identity", value, name=name)
        self.model.graph.output.append(self._describe(name, dtype, ["n", *widths]))
