"""The graph as a LiteRT model: one step, built-in operators, no loop."""

import tempfile
from typing import Any

import numpy as np

from quadmimic.base.quiet import silenced
from quadmimic.export.graph import Graph
from quadmimic.maths.tracing import Symbol


def convert(graph: Graph) -> bytes:
    from quadmimic.maths.tensors import tf

    def step(*given: Any) -> dict[str, Any]:
        tensors = {symbol: tf.reshape(row, [1, -1]) for symbol, row in zip(graph.inputs.values(), given, strict=True)}
        for symbol in graph.symbols:  # each is [1, size], and a number [1, 1]
            operation = symbol.operation
            operands = [
                tensors[x] if isinstance(x, Symbol) else np.array(x, np.float32, ndmin=2) for x in symbol.operands
            ]
            if operation in ("item", "slice"):
                tensors[symbol] = tf.slice(operands[0], [0, symbol.operands[1]], [1, symbol.size or 1])
            elif operation in ("stack", "join"):
                tensors[symbol] = tf.concat(operands, axis=1)
            elif operation == "matmul":
                tensors[symbol] = operands[0] @ operands[1]
            else:
                module = tf if operation == "where" else tf.math
                tensors[symbol] = getattr(module, operation.replace("arctan", "atan"))(*operands)
        return {name: tf.reshape(tensors[symbol], [-1]) for name, symbol in graph.outputs.items()}

    signature = [tf.TensorSpec([symbol.size], tf.float32, name) for name, symbol in graph.inputs.items()]
    function = tf.function(step, autograph=False).get_concrete_function(*signature)
    # Only a saved model carries its inputs' and outputs' names through the converter.
    with tempfile.TemporaryDirectory() as folder, silenced():
        tf.saved_model.save(tf.Module(), folder, signatures=function)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        return converter.convert()
