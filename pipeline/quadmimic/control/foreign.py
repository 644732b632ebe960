"""A user's object with gym-pybullet-drones' interface, as a law."""

import copy
import inspect
import traceback
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.maths import ARRAYS, Maths
from quadmimic.maths.rows import as_table
from quadmimic.physics.rotations import euler_angles, frame, to_world
from quadmimic.physics.state import LEVELS, Command, Reference, State

# Arguments that a controller gets only if it names them, and the reference's field for each.
OPTIONAL_TARGETS = {"target_rpy_rates": "rates", "target_acc": "acceleration", "target_jerk": "jerk"}


class AnyController(Protocol):
    """What we ask of a controller that we did not write. One with `output = "rates"` returns thrust and body rates."""

    def reset(self) -> None: ...

    def computeControlFromState(self, *args: Any, **kwargs: Any) -> Any: ...


class Foreign:
    """Its memory is a copy of the object for each drone, and the last commands."""

    def __init__(self, controller: AnyController, rotors: int) -> None:
        self._controller, self._rotors = controller, rotors
        self.output = "rates" if str(getattr(controller, "output", None)) == "rates" else "rpm"
        self._named = [name for name in OPTIONAL_TARGETS if takes(controller.computeControlFromState, name)]

    def rest(self) -> None:
        """The copies are made at the first step, when the number of drones is known."""

    def step(self, xp: Maths, memory: Any, state: State, reference: Reference, dt: float) -> tuple[Command, Any]:
        drones, name = len(state.position[0]), type(self._controller).__name__
        copies, last_rpm = memory or (self._copies(drones), np.zeros((drones, self._rotors)))

        def rows(vector: tuple) -> np.ndarray:
            return as_table(vector, drones).T.copy()

        targets = map(rows, (reference.position, (0.0, 0.0, reference.yaw), reference.velocity))
        optional = {each: rows(getattr(reference, OPTIONAL_TARGETS[each])) for each in self._named}
        commands = np.empty((drones, self._rotors if self.output == "rpm" else 4))
        for drone, (each, *given) in enumerate(zip(copies, aviary_rows(state, last_rpm.T), *targets, strict=True)):
            with blamed_on(name):
                result = each.computeControlFromState(dt, *given, **{key: its[drone] for key, its in optional.items()})
            if not isinstance(result, tuple | list) or np.shape(result[0]) != commands[drone].shape:
                raise QuadmimicError(
                    f"{name} must return ({self.output}, position error, yaw error), "
                    f"with {commands.shape[1]} values of {self.output}."
                )
            commands[drone] = result[0]
        return LEVELS[self.output].of(commands.T), (copies, commands if self.output == "rpm" else last_rpm)

    def _copies(self, drones: int) -> list[AnyController]:
        with blamed_on(type(self._controller).__name__):
            copies = [copy.deepcopy(self._controller) for _ in range(drones)]
            for each in copies:
                each.reset()
        return copies


def takes(function: Callable, argument: str) -> bool:
    return argument in signature_of(function).parameters


def signature_of(function: Callable) -> inspect.Signature:
    """A user's annotations may name types that are imported for the type checker alone."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Say that an error in the block is in the user's own code, and where."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[2:]  # past this function and its caller
        theirs = [each for each in frames if "site-packages" not in each.filename and "<" not in each.filename]
        where = "".join(f" at {each.filename}, line {each.lineno}" for each in (theirs or frames)[-1:])
        raise QuadmimicError(f"Your {name} raised {type(error).__name__}{where}: {error}") from error


def aviary_rows(state: State, last_rpm: np.ndarray) -> np.ndarray:
    """[drones, 20]: the state as gym-pybullet-drones writes it."""
    axes = frame(state.quaternion)
    return np.column_stack([
        *state.position, *state.quaternion, *euler_angles(ARRAYS, axes), *state.velocity,
        *to_world(axes, state.body_rates), *last_rpm,
    ])  # fmt: skip
