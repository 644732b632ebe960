"""The arithmetic of a network, whose values are rows of single-precision units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Rows = Any  # [units] for one drone, or [drones, units]


@dataclass(frozen=True, slots=True)
class Algebra:
    """The array functions that layers need besides `+`, `*` and slices of the last axis."""

    matmul: Callable[[Rows, Any], Rows]
    join: Callable[[Sequence[Rows]], Rows]  # along the last axis
    tanh: Callable[[Rows], Rows]
    maximum: Callable[[Rows, Any], Rows]
    unstack: Callable[[Rows], Sequence]  # into one `Number` a unit
    stack: Callable[[Sequence[Any]], Rows]


def _stack_columns(numbers: Sequence[Any]) -> np.ndarray:
    columns = np.empty((len(numbers), max(getattr(each, "size", 1) for each in numbers)), np.float32)
    for unit, values in enumerate(numbers):
        columns[unit] = values
    return columns.T


ONE_ROW = Algebra(
    np.ndarray.dot, np.concatenate, np.tanh, np.maximum,
    unstack=np.ndarray.tolist,
    stack=lambda numbers: np.array(numbers, np.float32),
)  # fmt: skip
MANY_ROWS = Algebra(
    np.matmul, lambda parts: np.concatenate(parts, axis=-1), np.tanh, np.maximum,
    unstack=lambda rows: tuple(rows.T.astype(float, order="C")),
    stack=_stack_columns,
)  # fmt: skip
