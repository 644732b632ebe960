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
    exp: Callable[[Rows], Rows]
    maximum: Callable[[Rows, Any], Rows]
    unstack: Callable[[Rows], Sequence]  # into one `Number` a unit
    stack: Callable[[Sequence[Any]], Rows]


def as_table(numbers: Sequence[Any], drones: int, dtype: type = float) -> np.ndarray:
    """[numbers, drones], from floats and `[drones]` arrays."""
    table: np.ndarray = np.empty((len(numbers), drones), dtype)
    for line, values in enumerate(numbers):
        table[line] = values
    return table


def _stack_columns(numbers: Sequence[Any]) -> np.ndarray:
    return as_table(numbers, max(getattr(each, "size", 1) for each in numbers), np.float32).T


ONE_ROW = Algebra(
    np.ndarray.dot, np.concatenate, np.tanh, np.exp, np.maximum,
    unstack=np.ndarray.tolist,
    stack=lambda numbers: np.array(numbers, np.float32),
)  # fmt: skip
MANY_ROWS = Algebra(
    np.ndarray.dot, lambda parts: np.concatenate(parts, axis=-1), np.tanh, np.exp, np.maximum,
    unstack=lambda rows: tuple(rows.T.astype(float, order="C")),
    stack=_stack_columns,
)  # fmt: skip
