"""Running a tape as machine code, which llvmlite compiles in a fraction of a second.

A flight is thousands of small operations in a chain. NumPy pays for a call at each one, and XLA compiles a kernel for
nearly each one; here they are one function.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from quadmimic.maths.llvm_text import Function
from quadmimic.maths.packing import Packing
from quadmimic.maths.tracing import Tape, leaves

VECTOR_BYTES = 64  # the widest that processors have; LLVM splits a vector for those with narrower ones
# Optimising a law takes 0.3 s more and saves a third of each step, which a flight repays only with this many drones.
OPTIMISED_FROM = 256


class Kernel:
    """Takes a table for each nest of `inputs`, and fills one for each nest of `outputs`, as `Packing` lays them out.

    It reads the tape's arrays in place if they have its `dtype`, so they may be changed between calls.
    """

    def __init__(
        self, tape: Tape, inputs: Sequence, outputs: Sequence, drones: int, dtype: type = float, optimises: bool = True
    ) -> None:
        lanes = min(VECTOR_BYTES // np.dtype(dtype).itemsize, 1 << drones.bit_length() - 1)
        symbols = [symbol for symbol in tape.needed_for(tuple(outputs)) if symbol.operation != "input"]
        tables = ([list(leaves(nest)) for nest in nests] for nests in (inputs, outputs))
        function = Function(next(tables), next(tables), symbols, drones, lanes, dtype)
        self._arrays: list[np.ndarray] = [np.ascontiguousarray(each, dtype) for each in function.arrays.values()]
        self._addresses = (ctypes.c_void_p * len(self._arrays))(*(each.ctypes.data for each in self._arrays))
        self._engine = _compiled(function.text, optimises)
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * (1 + len(inputs) + len(outputs)))
        self._function = signature(self._engine.get_function_address("kernel"))

    def __call__(self, *tables: np.ndarray) -> None:
        """The tables must be contiguous and writable, and of the right type and size. Nothing checks the last two."""
        self._function(self._addresses, *map(ctypes.addressof, map(ctypes.c_char.from_buffer, tables)))


class TableFunction:
    """`function(xp, *nests)`, which returns a tuple of nests, with a table of doubles for each nest."""

    def __init__(self, function: Callable[..., tuple], arguments: Sequence[Packing], drones: int) -> None:
        tape = Tape()
        inputs = [packing.symbols(tape, f"argument {index}") for index, packing in enumerate(arguments)]
        outputs = function(tape.maths, *inputs)
        self.results = [Packing(nest, row_rank=None) for nest in outputs]
        self._shapes = [(packing.lines, drones) for packing in self.results]
        self._kernel = Kernel(tape, inputs, outputs, drones, optimises=drones >= OPTIMISED_FROM)

    def __call__(self, *tables: np.ndarray) -> list[np.ndarray]:
        results = list(map(np.empty, self._shapes))
        self._kernel(*tables, *results)
        return results


@lru_cache(maxsize=64)
def _compiled(text: str, optimises: bool) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=int(optimises), jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    return engine
