"""Reverse-mode differentiation of a tape. The gradient is recorded on the same tape, as more operations."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths.tracing import Symbol, Tape


class WeightGradient(NamedTuple):
    """The gradient on a matrix is the outer product of these two rows, and that on a bias is `slope` itself."""

    weights: np.ndarray
    row: Symbol | None
    slope: Symbol


class GradientTape(Tape):
    def __init__(self) -> None:
        super().__init__()
        self.maths = replace(self.maths, stop_gradient=self.stop_gradient)

    def stop_gradient(self, value: Any) -> Any:
        """`value` itself, through which no gradient flows back."""
        return self._marked("stop_gradient", value)

    def limit_gradient(self, value: Any, limit: float) -> Any:
        """`value` itself, through which no gradient larger than `limit` flows back."""
        return self._marked("limit_gradient", value, limit)

    def gradients(
        self, seeds: Iterable[tuple[Any, Any]], inputs: Sequence[Symbol], weights: Sequence[np.ndarray]
    ) -> tuple[list[Symbol | None], list[WeightGradient]]:
        """From results and a loss's slopes on them, to its slopes on the `inputs` and the `weights`. None is zero."""
        seeds = [(value, slope) for value, slope in seeds if isinstance(value, Symbol)]
        symbols, learnt = self.needed_for(tuple(value for value, _ in seeds)), set(map(id, weights))
        varying = set(inputs)
        for symbol in symbols:
            if symbol.operation not in ("stop_gradient", "less", "floor") and any(
                each in varying if isinstance(each, Symbol) else id(each) in learnt for each in symbol.operands
            ):
                varying.add(symbol)

        slopes: dict[Symbol, Any] = {}
        units: defaultdict[Symbol, dict[int, Any]] = defaultdict(dict)  # slopes on single units of rows
        found: list[WeightGradient] = []

        def total(symbol: Symbol) -> Any:
            if its := units.pop(symbol, None):
                add(symbol, self.maths.rows.stack([its.get(unit, 0.0) for unit in range(symbol.shape[0])]))
            return slopes.get(symbol)

        def add(symbol: Symbol, slope: Any) -> None:
            slopes[symbol] = slopes[symbol] + slope if symbol in slopes else slope

        for value, slope in seeds:
            add(value, slope)
        for symbol in reversed(symbols):
            if symbol not in varying or symbol.operation == "input" or (slope := total(symbol)) is None:
                continue
            if symbol.operation == "item":
                units[symbol.operands[0]][symbol.operands[1]] = slope
                continue
            for place, operand in enumerate(symbol.operands):
                if id(operand) in learnt:
                    found.append(
                        WeightGradient(operand, symbol.operands[0] if symbol.operation == "matmul" else None, slope)
                    )
                elif isinstance(operand, Symbol) and operand in varying:
                    add(operand, self._slope_on(symbol, place, slope))
        return list(map(total, inputs)), found

    def _marked(self, operation: str, value: Any, *settings: float) -> Any:
        return self.record(operation, value, *settings) if isinstance(value, Symbol) else value

    def _slope_on(self, result: Symbol, place: int, slope: Any) -> Any:
        """The slope on the operand at this `place`, given the `slope` on the `result`."""
        xp, operands = self.maths, result.operands
        a, b = operands[0], operands[-1]
        match result.operation:
            case "add":
                return slope
            case "subtract":
                return -slope if place else slope
            case "multiply":
                return slope * operands[1 - place]
            case "divide":
                return -(slope / b * result) if place else slope / b
            case "sqrt":
                return 0.5 * slope / result
            case "sin":
                return slope * xp.cos(a)
            case "cos":
                return -(slope * xp.sin(a))
            case "exp":
                return slope * result
            case "log":
                return slope / a
            case "tanh":
                return slope * (1.0 - result * result)
            case "arctan2":
                return slope * (-a if place else b) / (a * a + b * b)
            case "minimum" | "maximum":
                takes_second = self.record("less", *((b, a) if result.operation == "minimum" else (a, b)))
                return xp.where(takes_second, slope, 0.0) if place else xp.where(takes_second, 0.0, slope)
            case "where":
                return xp.where(a, slope, 0.0) if place == 1 else xp.where(a, 0.0, slope)
            case "limit_gradient":
                return xp.clip(slope, -b, b)
            case "matmul":
                return self.record("matmul_transposed", slope, b, size=a.size)
            case "stack":
                return self.record("item", slope, place)
            case "join":
                start = sum(row.size for row in operands[:place])
                return slope[..., start : start + operands[place].size]
            case "slice":
                before, after = ([xp.rows.stack([0.0] * n)] * (n > 0) for n in (b, a.size - b - slope.size))
                return xp.rows.join([*before, slope, *after])
        raise NotImplementedError(result.operation)
