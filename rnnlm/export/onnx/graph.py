"""Writing an ONNX graph node by node. Values are known by their names."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from rnnlm.arrays import Floats

PRODUCER = "rnnlm-kit"
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
# Old enough for every sherpa-onnx. It refuses the defaults of a recent onnx package.
_IR_VERSION, _OPSET = 7, 13
_LARGEST_INT8 = 127
_UINT8_ZERO = np.array(128, np.uint8)


def declared(name: str, kind: int, *shape: int | str) -> onnx.ValueInfoProto:
    """An input or output. A size that is a name is dynamic."""
    return helper.make_tensor_value_info(name, kind, shape)


def _quantized(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """[R, C] whole numbers, and [C] what each column of them is multiplied by."""
    scales = np.maximum(np.abs(matrix).max(0) / _LARGEST_INT8, np.finfo(np.float32).tiny)
    return np.rint(matrix / scales).astype(np.int8), scales


class OnnxGraph:
    def __init__(self, int8: bool) -> None:
        """With `int8`, matrices are stored in 8 bits."""
        self._int8 = int8
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._numbers = count()

    def inner(self) -> "OnnxGraph":
        """An empty graph for the body of one of this one's loops."""
        graph = OnnxGraph(self._int8)
        graph._numbers = self._numbers  # Names must be unique in the whole model.
        return graph

    def new_name(self, stem: str) -> str:
        return f"{stem}_{next(self._numbers)}"

    def constant(self, array: NDArray[Any]) -> str:
        name = self.new_name("constant")
        self._constants.append(numpy_helper.from_array(np.asarray(array, order="C"), name))
        return name

    def floats(self, values: Floats | float) -> str:
        return self.constant(np.asarray(values, np.float32))

    def ints(self, values: Sequence[int] | int) -> str:
        return self.constant(np.asarray(values, np.int64))

    def add_with_outputs(self, op: str, inputs: Sequence[str], num_outputs: int, **attributes: Any) -> list[str]:
        outputs = [self.new_name(op) for _ in range(num_outputs)]
        self._nodes.append(helper.make_node(op, inputs, outputs, **attributes))
        return outputs

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.add_with_outputs(op, inputs, 1, **attributes)[0]

    def output(self, value: str, name: str, *shape: int | str) -> onnx.ValueInfoProto:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        return declared(name, FLOAT, *shape)

    def sliced(self, x: str, start: int, end: int, axis: int = -1) -> str:
        return self.add("Slice", x, self.ints([start]), self.ints([end]), self.ints([axis]))

    def product(self, x: str, matrix: Floats) -> str:
        """[..., R] times [R, C]."""
        if not self._int8:
            return self.add("MatMul", x, self.floats(matrix))
        # onnxruntime runs these nodes as one. The weights are unsigned, since signed ones overflow on AVX2.
        numbers, scales = _quantized(matrix)
        weights = self.constant(numbers.astype(np.uint8) + _UINT8_ZERO)
        x_numbers, x_scale, x_zero = self.add_with_outputs("DynamicQuantizeLinear", [x], 3)
        sums = self.add("MatMulInteger", x_numbers, weights, x_zero, self.constant(_UINT8_ZERO))
        return self.add("Mul", self.add("Cast", sums, to=FLOAT), self.add("Mul", x_scale, self.floats(scales)))

    def rows(self, table: Floats, ids: str) -> str:
        """[...] ids -> [..., C] their rows of a [R, C] table."""
        if not self._int8:
            return self.add("Gather", self.floats(table), ids)
        numbers, scales = _quantized(table)
        rows = self.add("Gather", self.constant(numbers), ids)
        return self.add("Mul", self.add("Cast", rows, to=FLOAT), self.floats(scales))

    def finished(self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> onnx.GraphProto:
        return helper.make_graph(self._nodes, self.new_name("graph"), inputs, outputs, self._constants)


def as_model(graph: onnx.GraphProto, metadata: dict[str, str]) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, producer_name=PRODUCER, ir_version=_IR_VERSION, opset_imports=opsets)
    helper.set_model_props(model, metadata)
    return model
