"""The controllers whose commands become labels."""

import importlib
import inspect
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.control.dslpid import Gains, Pid, PidMemory
from quadmimic.control.dslpid_control import DSLPIDControl
from quadmimic.control.interface import AnyController, Controller
from quadmimic.control.tracking import Limits, track_position
from quadmimic.maths import ARRAYS, Maths, Rotors, add, scale, subtract
from quadmimic.maths.replay import Replayed
from quadmimic.physics import twin
from quadmimic.physics.airframe import Airframe, substeps
from quadmimic.physics.plant import Plant, rotor_effort, wrench
from quadmimic.physics.rotations import euler_angles, frame, spin
from quadmimic.physics.state import Reference, State


class SmoothTeacher(Controller):
    """DSLPID without its chatter: what it applies at the physics rate over the next control period.

    It limits errors as the features do, so that a label depends on nothing that the student cannot see,
    and it stays upright in a fast descent.
    """

    def __init__(self, airframe: Airframe, rate: int, limits: Limits) -> None:
        self.rate: int = rate
        self._pid, self._limits = Pid.for_airframe(airframe, Gains(), limits), limits
        self._plant = Plant(replace(airframe, motor_lag=0.0))  # rotor speeds are not in the state
        super().__init__(airframe, None)

    def reset(self) -> None:
        super().reset()
        self._memory = PidMemory()
        self._swarm_step = Replayed(self._step)

    def act(self, xp: Maths, dt: float, state: State, target: Reference) -> Rotors:
        step = self._swarm_step if xp is ARRAYS else partial(self._step, xp)
        rpm, self._memory = step(self._memory, state, target)
        return rpm

    def _step(self, xp: Maths, memory: PidMemory, state: State, target: Reference) -> tuple[Rotors, PidMemory]:
        dt, count = 1 / self.rate, substeps(self.rate)
        tick, plant = dt / count, self._plant
        error = subtract(target.position, state.position)
        _, integral = track_position(xp, self._limits, error, memory.position_integral, dt)
        just_before = euler_angles(xp, frame(spin(state.quaternion, state.body_rates, -tick)))
        memory = memory._replace(angles=just_before)

        commands = []
        for remaining in reversed(range(count)):
            rpm, memory = self._pid.step(xp, memory, state, target, tick)
            commands.append(rpm)
            if remaining:
                push = wrench(xp, plant, state, None, rpm, rpm, rotor_effort(plant, rpm))
                state = twin.integrate(xp, plant, state, push, tick)
                target = target._replace(position=add(target.position, scale(target.velocity, tick)))
        # The root mean square keeps the mean thrust.
        label = tuple(xp.sqrt(sum(rpm * rpm for rpm in rotor) / count) for rotor in zip(*commands, strict=True))
        return label, memory._replace(position_integral=integral)


def make_teacher(name: str, airframe: Airframe, rate: int, limits: Limits) -> AnyController:
    """By name, or as package.module:Class. A class is given `airframe` and `rate` if it names them."""
    if name.lower() == "smooth":
        return SmoothTeacher(airframe, rate, limits)
    if name.lower() == "dslpid":
        return DSLPIDControl(airframe)
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        raise unknown("teacher", name, ("smooth", "dslpid", "package.module:Class"))
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # as `python -m` would, for a teacher beside the recipe
    try:
        make = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, TypeError) as error:
        raise QuadmimicError(f"Cannot load the teacher {name!r}: {error}.") from None
    if not all(hasattr(make, method) for method in ("reset", "computeControlFromState")):
        raise QuadmimicError(f"The teacher {name!r} needs the methods reset and computeControlFromState.")
    if not inspect.isclass(make):
        return make
    offered = {"airframe": airframe, "rate": rate, "drone_model": _drone_model(make, airframe)}
    signature = inspect.signature(make)
    arguments = {key: value for key, value in offered.items() if key in signature.parameters}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise QuadmimicError(f"Cannot make the teacher {name!r}: {error}. Give it a default.") from None
    return cast(AnyController, make(**arguments))


def _drone_model(make: type, airframe: Airframe) -> object:
    """Upstream's controllers want their own enum, which their annotation names."""
    parameter = inspect.signature(make).parameters.get("drone_model")
    members = getattr(parameter and parameter.annotation, "__members__", {}).values()
    return next((member for member in members if member.value == airframe.name), airframe.name)
