"""Short open-loop flights in a simulator of which nothing is known, and what they show of how it writes things."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product, takewhile
from typing import Any, NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.maths import ARRAYS
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import body_rates_from, up_axis
from quadmimic.physics.state import State

Reading = Sequence[Any]  # position, quaternion, velocity and angular velocity, as the simulator has them
MOTOR_COUNTS = range(4, 17)
SAMPLE_PERIOD = 0.01  # s, or the nearest whole number of the simulator's steps
FLIGHT_SECONDS, STAIR_SECONDS = 0.8, 0.1
LONGEST_DROP = 7.0  # m, of the 10 that reset must leave
FASTEST_SPIN, FASTEST_TUMBLE = 8.0, 30.0  # rad/s that end a flight: one that is fitted, and one that seeks the hover
LADDER = 3.0 ** np.arange(-5, 12)  # commands among which the hover is sought, in any unit
PULSE_SECONDS = 0.3
PULSE_SPEED, PULSE_SPIN, CLEARLY_MORE = 0.5, 2.0, 1.04  # m/s, rad/s and a ratio that noise does not reach
LARGEST_LIFT = 12.0  # weights; stands for the limit of motors that have none
LARGEST_DITHER = 0.25  # of the hover's command
REFUSALS = (ValueError, LookupError, TypeError, AssertionError, RuntimeError)  # by which `step` may reject commands


class Probe(NamedTuple):
    commands: np.ndarray  # [samples, motors]
    readings: np.ndarray  # [13, samples + 1], from the reset on

    def state(self, conventions: Conventions) -> State:
        return conventions.state(ARRAYS, *State.of(self.readings))

    def drift(self, conventions: Conventions, period: float) -> float:
        """m²: how far the path strays from the integral of the velocity, when both are read in this way."""
        state = self.state(conventions)
        position, velocity = np.array(state.position), np.array(state.velocity)
        return np.square((np.diff(position) - period * (velocity[:, 1:] + velocity[:, :-1]) / 2).cumsum(axis=1)).sum()


class Gain(NamedTuple):
    """What a pulse of the motors adds to a free fall."""

    speed: float  # m/s
    spin: float  # rad/s


class Bench:
    def __init__(self, reset: Callable[[], Reading], step: Callable, timestep: float, motors: int | None) -> None:
        self._reset, self._step, self._stride = reset, step, max(1, round(SAMPLE_PERIOD / timestep))
        self.period = self._stride * timestep
        self.motors = motors or self._count_motors()
        self._samples = round(FLIGHT_SECONDS / self.period)
        fall = self._hold(0.0).readings[9, -1]
        if abs(fall) < 0.5:
            raise QuadmimicError(
                "With its motors off, the drone does not fall. reset must put it well above the ground."
            )
        self.z_axis, self._gravity = "up" if fall < 0 else "down", np.array([0, 0, math.copysign(GRAVITY, fall)])
        if self.motors == 4:
            self._refuse_collective_thrust()
        self.hover = self._find_hover()  # roughly

    def excite(self, top: float) -> list[Probe]:
        """Flights that move the motors apart a little, and together from zero to the command `top`."""
        rng, probes, dither = np.random.default_rng(0), [], LARGEST_DITHER / 4
        stair = np.arange(self._samples) // max(1, round(STAIR_SECONDS / self.period))
        for _ in range(2 * self.motors):
            signs = rng.choice([-1.0, 1.0], (stair[-1] + 1, self.motors))
            probes.append(self._fly_afresh(np.minimum(self.hover * (1 + dither * signs[stair]), top)))
            ended_early = len(probes[-1].commands) < self._samples
            dither = max(dither / 2, LARGEST_DITHER / 16) if ended_early else min(1.5 * dither, LARGEST_DITHER)
        levels = np.append(np.arange(3) / 3 * self.hover, np.geomspace(self.hover, top, 5))
        for first in range(len(levels)):  # each level comes first once, as a lopsided drone soon tumbles
            order = np.roll(levels[[0, 5, 1, 4, 7, 2, 3, 6]], -first)
            probes.append(self._fly_afresh(np.outer(order[stair % len(levels)], np.ones(self.motors))))
        return probes

    def find_conventions(self, probes: Sequence[Probe]) -> Conventions:
        """The reading in which the drone starts upright, and its rates add up to the change of its attitude."""

        def misfit(candidate: Conventions) -> float:
            missed = whole = tilt = 0.0
            for probe in probes:
                state = probe.state(candidate)
                turned = body_rates_from(np.array(state.quaternion), self.period * np.arange(len(probe.commands) + 1))
                missed += np.square((turned - state.body_rates).cumsum(axis=1)).sum()
                whole += np.square(turned.cumsum(axis=1)).sum()
                tilt = max(tilt, 1 - up_axis(state.quaternion)[2][0])
            return math.sqrt(missed / whole) + tilt if whole else math.inf

        options = product(("world", "body"), ("xyzw", "wxyz"))
        best = min((Conventions(axes, order, self.z_axis) for axes, order in options), key=misfit)
        if not misfit(best) < 0.3:
            raise QuadmimicError(
                "The angular velocity is not the change of the quaternion. "
                "Give rad/s, check timestep, and have reset leave the drone level."
            )
        frames = (replace(best, velocity=frame) for frame in ("world", "body"))
        return min(frames, key=lambda candidate: sum(probe.drift(candidate, self.period) for probe in probes))

    def stops_at_one(self) -> bool:
        """Whether thrust grows no further than a command of 1, as a throttle's does."""
        try:
            at, above = self._pulses(1.0, 2.0)
        except REFUSALS:
            return True
        return above.speed < CLEARLY_MORE * at.speed

    def _count_motors(self) -> int:
        """The fewest commands that `step` takes."""
        errors = []
        for count in MOTOR_COUNTS:
            self._reset()
            try:
                self._step(np.zeros(count))
            except REFUSALS as error:
                errors.append(error)
            else:
                return count
        raise QuadmimicError(
            f"step takes no array of 4 to 16 commands. With 4, it raised {type(errors[0]).__name__}: {errors[0]}"
        ) from errors[0]

    def _refuse_collective_thrust(self) -> None:
        """A rotor on its own always turns the drone. A command that lifts it without turning it is no rotor's."""
        for index, alone in enumerate(np.eye(self.motors)):
            for level in LADDER[1::2]:
                ((speed, spin),) = self._pulses(level * alone)
                if speed > PULSE_SPEED and spin < 0.1 * speed:
                    raise QuadmimicError(
                        f"Command {index} lifts the drone without turning it, so step takes a thrust and three "
                        "moments or body rates. Make it take one command for each rotor."
                    )
                if spin > PULSE_SPIN:
                    break

    def _find_hover(self) -> float:
        """From a command of 1, so that a simulator of throttles is given nothing larger."""
        if self._lifts(1.0):
            high = min([1.0, *takewhile(self._lifts, LADDER[LADDER < 1][::-1])])
        elif not (high := next(filter(self._lifts, LADDER[LADDER > 1]), 0.0)):
            raise QuadmimicError(
                f"No command to {self.motors} motors lifts the drone. step must take rpm, rad/s, newtons or "
                "throttles from 0 to 1; give motors= if there are more."
            )
        low = high / 3
        for _ in range(5):
            middle = (low + high) / 2
            low, high = (low, middle) if self._lifts(middle) else (middle, high)
        return (low + high) / 2

    def _lifts(self, command: float) -> bool:
        """Whether thrust ends above the weight. Its size needs no attitude, and drag alone never reaches it."""
        apart = max(1, round(0.03 / self.period))  # samples, so that noise adds little
        probe = self._hold(command)
        readings = (Conventions(), Conventions(velocity="body"), Conventions(velocity="body", quaternion="wxyz"))
        state = probe.state(min(readings, key=lambda each: probe.drift(each, self.period)))
        velocity = np.array(state.velocity)[:, -3 * apart - 1 :]
        force = (velocity[:, apart:] - velocity[:, :-apart]).T / (apart * self.period) - self._gravity
        return bool(np.linalg.norm(force, axis=1).mean() > GRAVITY)

    def _pulses(self, *commands: float | np.ndarray) -> list[Gain]:
        flights = [self._hold(each, PULSE_SECONDS).readings for each in (0.0, *commands)]
        last = min(each.shape[1] for each in flights) - 1
        gained = (State.of(each[:, last] - flights[0][:, last]) for each in flights[1:])
        return [Gain(math.hypot(*each.velocity), math.hypot(*each.body_rates)) for each in gained]

    def _hold(self, command: float | np.ndarray, seconds: float = FLIGHT_SECONDS) -> Probe:
        return self._fly(np.full((round(seconds / self.period), self.motors), command), FASTEST_TUMBLE)

    def _fly_afresh(self, commands: np.ndarray) -> Probe:
        self._hold(self.hover, FLIGHT_SECONDS / 2)  # so that flights start alike, even if reset leaves the rotors be
        return self._fly(commands, FASTEST_SPIN)

    def _fly(self, commands: np.ndarray, fastest_spin: float) -> Probe:
        rows = [_checked(self._reset(), "reset")]
        for command in commands:
            for _ in range(self._stride):
                reading = self._step(command.copy())
            rows.append(_checked(reading, "step"))
            is_past_limits = abs(rows[-1][2] - rows[0][2]) > LONGEST_DROP or math.hypot(*rows[-1][10:]) > fastest_spin
            if is_past_limits and len(rows) > 4:
                break
        return Probe(commands[: len(rows) - 1], np.array(rows).T)


def _checked(reading: Reading, source: str) -> np.ndarray:
    try:
        parts = [np.array(part, float).ravel() for part in reading]
    except TypeError, ValueError:
        parts = []
    if [len(part) for part in parts] != [3, 4, 3, 3] or not np.isfinite(row := np.concatenate(parts)).all():
        raise QuadmimicError(
            f"{source} must return a finite position (3), quaternion (4), velocity (3) and angular velocity (3)."
        )
    if not row[3:7].any():
        raise QuadmimicError(f"{source} returned a zero quaternion, which is no attitude.")
    return row
