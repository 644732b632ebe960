"""Between a nest of numbers and one `[lines, drones]` table, which is how machine code takes and gives them."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from quadmimic.maths.tracing import Symbol, Tape, leaves, with_leaves


class Packing:
    """A number takes one line. A network's row takes a line for each unit."""

    def __init__(self, template: Any, row_rank: int | None = 1) -> None:
        """In the `template`, a row is a symbol that has a size, or an array with `row_rank` axes."""

        def size(leaf: Any) -> int | None:
            if isinstance(leaf, Symbol):
                return leaf.size
            return leaf.shape[-1] if getattr(leaf, "ndim", 0) == row_rank else None

        self._template, self._sizes = template, list(map(size, leaves(template)))
        edges = list(accumulate((each or 1 for each in self._sizes), initial=0))
        self._places = [
            slice(*pair) if size else pair[0] for size, pair in zip(self._sizes, pairwise(edges), strict=True)
        ]
        self.lines = edges[-1]

    def pack(self, nest: Any, drones: int, dtype: type = float) -> np.ndarray:
        table: np.ndarray = np.empty((self.lines, drones), dtype)
        for place, leaf in zip(self._places, leaves(nest), strict=True):
            table[place] = np.atleast_2d(leaf).T if type(place) is slice else leaf
        return table

    def unpack(self, table: np.ndarray) -> Any:
        """Views of the table, with drones first. From a table with no second axis, one drone's numbers."""
        return with_leaves(self._template, (table[place].T for place in self._places))

    def symbols(self, tape: Tape, name: str) -> Any:
        """The same nest, of new inputs of the tape."""
        return with_leaves(self._template, (tape.input(name, i, size=size) for i, size in enumerate(self._sizes)))
