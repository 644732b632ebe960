"""The graph as an ONNX model."""

import math
from typing import Any

import numpy as np

from quadmimic.base.errors import import_extra
from quadmimic.export.graph import Graph
from quadmimic.maths.tracing import Symbol

OPSET, IR_VERSION = 17, 8
OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "less": "Less", "where": "Where",
    "sqrt": "Sqrt", "sin": "Sin", "cos": "Cos", "exp": "Exp", "log": "Log", "floor": "Floor",
    "tanh": "Tanh", "minimum": "Min", "maximum": "Max", "matmul": "MatMul",
}  # fmt: skip


def convert(graph: Graph) -> bytes:
    onnx = import_extra("onnx", "export")
    nodes: list[Any] = []
    constants: list[Any] = []
    names: dict[Symbol, str] = {symbol: name for name, symbol in graph.inputs.items()}

    def constant(value: Any, kind: type = np.float32) -> str:
        constants.append(onnx.numpy_helper.from_array(np.array(value, kind, ndmin=1), f"c{len(constants)}"))
        return constants[-1].name

    def node(operator: str, *operands: Any, **attributes: Any) -> str:
        inputs = [x if isinstance(x, str) else names[x] if isinstance(x, Symbol) else constant(x) for x in operands]
        nodes.append(onnx.helper.make_node(operator, inputs, [f"v{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def arctan2(y: Symbol, x: Symbol) -> str:
        """ONNX has only the arctangent of one argument."""
        behind, safe = node("Less", x, 0.0), node("Where", node("Equal", x, 0.0), 1e-30, x)
        half_turn = node("Where", node("Less", y, 0.0), -math.pi, math.pi)
        return node("Add", node("Atan", node("Div", y, safe)), node("Where", behind, half_turn, 0.0))

    for symbol in graph.symbols:  # a number is a row of one
        operation, operands = symbol.operation, symbol.operands
        if operation in ("item", "slice"):
            row, start = operands
            names[symbol] = node(
                "Slice", row, constant(start, np.int64), constant(start + (symbol.size or 1), np.int64)
            )
        elif operation in ("stack", "join"):
            names[symbol] = node("Concat", *operands, axis=0)
        else:
            names[symbol] = arctan2(*operands) if operation == "arctan2" else node(OPERATORS[operation], *operands)
    nodes += [onnx.helper.make_node("Identity", [names[symbol]], [name]) for name, symbol in graph.outputs.items()]

    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [row.size]) for name, row in ends.items()]
        for ends in (graph.inputs, graph.outputs)
    )
    model = onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "quadmimic", inputs, outputs, constants),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    onnx.checker.check_model(model)
    return model.SerializeToString()
