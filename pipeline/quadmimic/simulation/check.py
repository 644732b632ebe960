"""Finding out how someone else's simulator writes things, by pulsing its motors. Needs NumPy alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.control.model import load_model
from quadmimic.maths import ARRAYS
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.physics.plant import RPM
from quadmimic.physics.rotations import body_rates_from, up_axis
from quadmimic.physics.state import State

Reading = Sequence[Any]  # position, quaternion, velocity and angular velocity, as the simulator has them
SETTLE_SECONDS = 0.5  # several times any motor's lag
PULSE_ACCELERATION = 0.5  # rad/s², small enough to leave the drone level
MAX_STEPS = 100_000


@dataclass(frozen=True)
class SimulatorReport:
    conventions: Conventions  # to give to NNControl
    mass_factor: float  # weight over the thrust at the model's hover speed
    torque_factors: tuple[float, ...]  # angular acceleration in roll, pitch and yaw, over the model's
    motor_lag: float  # s, with any delay

    @property
    def matched_conventions(self) -> Conventions:
        """The conventions, with commands scaled so that the model's hover is the simulator's."""
        return replace(self.conventions, motor_scale=math.sqrt(self.mass_factor))

    def __str__(self) -> str:
        roll, pitch, yaw = self.torque_factors
        lines = [
            repr(self.conventions),
            f"Mass, for the thrust, is {self.mass_factor:.2f} times the model's.",
            f"Torque per inertia is {roll:.2f}, {pitch:.2f} and {yaw:.2f} times the model's in roll, pitch and yaw.",
            f"Motors lag by {1000 * self.motor_lag:.0f} ms.",
        ]
        if yaw < 0:
            lines.append(
                "The rotors spin the other way round, so this model cannot fly it: train one with those spins."
            )
        return "\n".join(lines)


def check_simulator(
    reset: Callable[[], Reading],
    step: Callable[[np.ndarray], Reading],
    timestep: float,
    model: str | Path | Airframe = "robust",
) -> SimulatorReport:
    """Compare a simulator with a model's airframe.

    `reset()` puts the drone level and still, at least 10 m from the ground, and `step(commands)` advances
    it by `timestep` seconds. Both return its position, quaternion, velocity and angular velocity.
    """
    if not SETTLE_SECONDS / MAX_STEPS <= timestep <= 0.05:
        raise QuadmimicError(f"timestep must be in seconds, and at most 0.05, not {timestep}.")
    airframe = model if isinstance(model, Airframe) else load_model(model).design.airframe
    bench = _Bench(reset, step, timestep, airframe)
    conventions, mass_factor = bench.find_thrust()
    conventions = bench.find_attitude(conventions)

    accelerations, lags = zip(*(bench.pulse(conventions, motor) for motor in range(len(airframe.rotors))), strict=True)
    measured = np.array(accelerations)  # [motors, 3], per unit of thrust on one rotor
    expected = np.array(airframe.allocation[1:]).T * airframe.mass * GRAVITY / len(airframe.rotors) / airframe.inertia
    bearings = [each[:, :2] / np.linalg.norm(each[:, :2], axis=1, keepdims=True) for each in (measured, expected)]
    likeness = bearings[0] @ bearings[1].T
    order = likeness.argmax(axis=1)
    if len(set(order)) < len(order) or likeness.max(axis=1).min() < 0.9:
        raise QuadmimicError(
            f"The simulator's rotors do not lie as those of {airframe.name} do; it may be a plus for an X. "
            "Train a model for its airframe."
        )
    factors = (measured * expected[order]).sum(axis=0) / np.square(expected).sum(axis=0) / mass_factor
    in_order = tuple(order.tolist()) if (order != np.arange(len(order))).any() else ()
    return SimulatorReport(
        replace(conventions, motor_order=in_order), mass_factor, tuple(factors.tolist()), max(0.0, float(np.mean(lags)))
    )


class _Bench:
    def __init__(self, reset: Callable, step: Callable, timestep: float, airframe: Airframe) -> None:
        self._reset, self._step, self._dt, self._airframe = reset, step, timestep, airframe
        self._steps = round(SETTLE_SECONDS / timestep)
        self._hover = np.full(len(airframe.rotors), airframe.hover_rpm)  # in the simulator's unit, once known
        # The extra share of one rotor's thrust that gives the pulse's acceleration.
        self._nudge = 4 * PULSE_ACCELERATION / (airframe.agility[:2].max() * airframe.hover_rpm)

    def fly(self, *commands: np.ndarray) -> np.ndarray:
        """[13, steps]: the readings while each command is held for the settling time."""
        self._reset()
        rows = []
        for command in commands:
            for _ in range(self._steps):
                parts = [np.array(part, float).ravel() for part in self._step(command.copy())]
                if [len(part) for part in parts] != [3, 4, 3, 3] or not np.isfinite(np.concatenate(parts)).all():
                    raise QuadmimicError(
                        "step must return a finite position (3), quaternion (4), velocity (3) and angular velocity (3)."
                    )
                rows.append(np.concatenate(parts))
        return np.array(rows).T

    def climb(self, command: np.ndarray) -> float:
        """The acceleration along the simulator's z, once the motors have settled."""
        return float(np.diff(self.fly(command)[9, -self._steps // 4 :]).mean() / self._dt)

    def find_thrust(self) -> tuple[Conventions, float]:
        fall = self.climb(0 * self._hover)
        if abs(fall) < 1:
            raise QuadmimicError(
                "With its motors off, the drone does not fall. reset must put it well above the ground."
            )
        up = -math.copysign(1.0, fall)
        # The smaller unit is tried first: a number of rpm, read as rad/s, would be far past any motor's limit.
        in_radians = up * (self.climb(self._hover * RPM) - fall) > 0.15 * GRAVITY
        self._hover = nominal = self._hover * (RPM if in_radians else 1.0)
        for _ in range(3):  # towards a true hover, where drag and the thrust curve's shape do not mislead
            thrust = 1 + up * self.climb(self._hover) / GRAVITY
            if not 0.1 < thrust < 10:
                raise QuadmimicError("The simulator's commands are neither rpm nor rad/s of a drone like the model's.")
            self._hover = self._hover / math.sqrt(thrust)
        conventions = Conventions(z_axis="up" if up > 0 else "down", motor_unit="rad/s" if in_radians else "rpm")
        return conventions, float((self._hover[0] / nominal[0]) ** 2)

    def find_attitude(self, conventions: Conventions) -> Conventions:
        """The reading of a turn about two axes in which the rates are the change of an upright attitude."""
        readings = self.fly(self._pushed(0, 3), self._pushed(0, -3), self._pushed(1, 3))
        times = self._dt * np.arange(readings.shape[1])

        def misfit(candidate: Conventions) -> float:
            state = self._state(candidate, readings)
            turned = body_rates_from(np.array(state.quaternion), times)
            return float(
                np.linalg.norm(turned - state.body_rates) / np.linalg.norm(turned) + 1 - up_axis(state.quaternion)[2][0]
            )

        options = product(("xyzw", "wxyz"), ("world", "body"))
        best = min(
            (replace(conventions, quaternion=order, angular_velocity=axes) for order, axes in options), key=misfit
        )
        if not misfit(best) < 0.3:
            raise QuadmimicError(
                "The angular velocity is not the change of the quaternion. Give rad/s, and check timestep."
            )
        return best

    def pulse(self, conventions: Conventions, motor: int) -> tuple[np.ndarray, float]:
        """One motor's angular acceleration per unit of its hover thrust, and its lag."""
        pushed, level = (
            np.array(self._state(conventions, self.fly(self._hover, command)).body_rates)[:, self._steps :]
            for command in (self._pushed(motor, 0.3), self._hover)
        )
        times, late = self._dt * np.arange(1, self._steps + 1), slice(self._steps * 2 // 3, None)
        slopes, offsets = np.polyfit(times[late], (pushed - level)[:, late].T, 1)
        return slopes / (0.3 * self._nudge), float(-offsets[:2] @ slopes[:2] / (slopes[:2] @ slopes[:2] + 1e-30))

    def _pushed(self, motor: int, nudges: float) -> np.ndarray:
        return self._hover * np.sqrt(np.maximum(1 + nudges * self._nudge * (np.arange(len(self._hover)) == motor), 0))

    @staticmethod
    def _state(conventions: Conventions, readings: np.ndarray) -> State:
        return conventions.state(ARRAYS, *State.of(readings))
