"""Finding out how someone else's simulator writes things, and what drone it holds. Needs NumPy alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.polynomial import Polynomial

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import TOML, check_output, write_output
from quadmimic.base.recipes import to_comments, to_toml
from quadmimic.control.conventions import Conventions
from quadmimic.control.neural.model import Model, load_model
from quadmimic.identification.motors import Motors
from quadmimic.identification.simulator.probing import LARGEST_LIFT, MOTOR_COUNTS, Bench, Reading
from quadmimic.identification.simulator.response import STRAIGHT, Response, fit_response
from quadmimic.maths import FLOATS
from quadmimic.physics.airframe import GRAVITY, SQUARE_LAW, Airframe, load_airframe, throttle_for
from quadmimic.physics.plant import RPM

TIMESTEP_RANGE = (5e-6, 0.05)  # s
LARGEST_MISFIT = 0.5
NEARLY_STRAIGHT, NEARER_STRAIGHT = 0.08, 0.25  # from the slope of a straight curve of thrust; a square one is 0.5 away
MASS_WITHIN = 0.15  # the share by which a given mass may differ from what the newtons lift
ALIGNED = 0.9  # the cosine between two rotors' bearings
# Motion shows only accelerations. These are typical of multirotors, and no command in flight depends on them.
GYRATION = 0.5  # roll inertia, over the mass times the rotors' mean square distance from the roll axis
DENSITY = 20.0  # kg per square metre of arm
HOVER_SPEED = 100.0  # m/s: a rotor's rad/s at hover times the arm. In rpm it would be ten times as much.


@dataclass(frozen=True)
class SimulatorReport:
    """The factors compare the drone with the model's, and are None where their rotors lie differently."""

    conventions: Conventions  # to give to NNControl
    airframe: Airframe  # likewise
    mass_factor: float | None = None  # weight over the thrust at the model's hover speed
    torque_factors: tuple[float, ...] | None = None  # angular acceleration in roll, pitch and yaw, over the model's

    @property
    def motor_lag(self) -> float:
        """In s, with any delay: the mean of rising and falling."""
        return (self.airframe.motor_lag + self.airframe.slowing_lag) / 2

    @property
    def matched_conventions(self) -> Conventions:
        """For the model's own airframe: the conventions, with commands scaled so that its hover is the simulator's."""
        if self.mass_factor is None:
            raise QuadmimicError(_UNLIKE.format("the model's"))
        return replace(self.conventions, motor_scale=math.sqrt(self.mass_factor))

    def save(self, path: str | Path) -> Path:
        """Write the airframe as TOML, with this report as its comments."""
        notes = to_comments(["From `check_simulator`.", *str(self).splitlines()])
        return write_output(check_output(path, suffixes=TOML), notes + to_toml(self.airframe.as_table()))

    def __str__(self) -> str:
        airframe = self.airframe
        falling = f" rising and {1000 * airframe.falling_lag:.0f} ms falling" if airframe.falling_lag else ""
        lines = [
            repr(self.conventions),
            f"{len(airframe.rotors)} rotors lift {(airframe.max_rpm / airframe.hover_rpm) ** 2:.2f} times the weight.",
            f"Motors lag by {1000 * airframe.motor_lag:.0f} ms{falling}.",
        ]
        if self.torque_factors is None:
            lines.append(_UNLIKE.format("the model's"))
        else:
            roll, pitch, yaw = self.torque_factors
            lines += [
                f"Mass, for the thrust, is {self.mass_factor:.2f} times the model's.",
                f"Torque per inertia is {roll:.2f}, {pitch:.2f} and {yaw:.2f} times the model's "
                "in roll, pitch and yaw.",
            ]
            if yaw < 0:
                lines.append(f"The rotors spin the other way round from the model's. {_REMEDY}")
        return "\n".join(lines)


_REMEDY = "Fly it with NNControl(airframe=report.airframe, conventions=report.conventions)."
_UNLIKE = "The simulator's rotors do not lie as {} do. " + _REMEDY


def check_simulator(
    reset: Callable[[], Reading],
    step: Callable[[np.ndarray], Reading],
    timestep: float,
    model: str | Path | Model | Airframe | None = None,
    *,
    motors: int | None = None,
    mass: float | None = None,
) -> SimulatorReport:
    """Measure a simulator's conventions and its drone, by pulsing the motors.

    `reset()` puts the drone level and still, at least 10 m from the ground, and `step(commands)` advances
    it by `timestep` seconds. Both return its position, quaternion, velocity and angular velocity.

    `motors` is by default the fewest commands that `step` takes. `mass`, in kg, shows only if they are newtons, and
    matters only for `thrust_unit="N"`. A `model` made for one airframe must have the simulator's layout.
    """
    if not (isinstance(timestep, float | np.floating) and TIMESTEP_RANGE[0] <= timestep <= TIMESTEP_RANGE[1]):
        raise QuadmimicError(f"timestep must be in seconds, and at most {TIMESTEP_RANGE[1]}, not {timestep!r}.")
    if motors is not None and motors not in MOTOR_COUNTS:
        raise QuadmimicError(f"motors must be from 4 to 16, not {motors!r}.")
    if mass is not None and not (isinstance(mass, float | int | np.number) and 1e-3 <= mass <= 1e3):
        raise QuadmimicError(f"mass must be from 0.001 to 1,000 kg, not {mass!r}.")
    required = _only_airframe_of(model)
    bench = Bench(reset, step, timestep, int(motors) if motors else len(required.rotors) if required else None)
    conventions, response = _measure(bench, 1.0 if bench.hover < 1 else math.sqrt(LARGEST_LIFT) * bench.hover)
    if is_force := _takes_forces(bench, response.motors):
        _, response = _measure(bench, LARGEST_LIFT * bench.hover, is_force)
    airframe, unit = _airframe_from(response, is_force, mass, required)
    report = SimulatorReport(replace(conventions, motor_unit=unit), airframe)
    compared = _compared(report, required or load_airframe("cf2x"))
    if required and not compared:
        raise QuadmimicError(
            f"The simulator's rotors do not lie as those of {required.name} do; it may be a plus for an X. "
            "Leave the model out, and give the report's airframe to `universal`."
        )
    return compared or report


def _only_airframe_of(model: str | Path | Model | Airframe | None) -> Airframe | None:
    if model is None or isinstance(model, Airframe):
        return model
    design = (model if isinstance(model, Model) else load_model(model)).design
    return None if design.any_airframe else design.airframe


def _measure(bench: Bench, top: float, is_force: bool = False) -> tuple[Conventions, Response]:
    probes = bench.excite(top)
    conventions = bench.find_conventions(probes)
    states = [each.state(conventions) for each in probes]
    response = fit_response([each.commands for each in probes], states, bench.period, bench.hover, is_force)
    if not response.misfit < LARGEST_MISFIT:
        raise QuadmimicError(
            f"The motors explain too little of the motion: {response.misfit:.0%} of it is left. Give the velocity "
            "in m/s, turn noise and wind off, and have reset start every flight alike."
        )
    return conventions, response


def _takes_forces(bench: Bench, motors: Motors) -> bool:
    """Commands to which thrust is proportional are forces, unless they are throttles, which span 0 to 1."""
    apart = abs(motors.slope - STRAIGHT[0])
    if bench.hover > 1 or motors.top < 0.9:
        return apart < NEARER_STRAIGHT
    return apart < NEARLY_STRAIGHT and not bench.stops_at_one()


def _airframe_from(
    response: Response, is_force: bool, mass: float | None, like: Airframe | None
) -> tuple[Airframe, str]:
    """An airframe with the measured accelerations, and the unit of the simulator's commands."""
    motors, count, top = response.motors, response.effects.shape[1], response.motors.top
    lift = motors.curve * response.effects[0].sum() / GRAVITY  # weights, by command
    grid = np.linspace(0, top, 1000)
    hover = float(np.interp(1.0, np.maximum.accumulate(motors.steady(grid)) * lift(motors.usual), grid))
    if is_force and mass and abs(count * hover / (mass * GRAVITY) - 1) > MASS_WITHIN:
        if hover > 1:
            raise QuadmimicError(
                f"Thrust is proportional to the commands, but in newtons they would lift {count * hover / GRAVITY:.3g} "
                f"kg, not {mass:g}. Correct the mass, or make step take newtons."
            )
        is_force = False
    is_throttle = hover < 1 and not is_force
    # Speeds are taken to give thrust as their square, so any other slope at hover goes into the inertia.
    steepness = 1.0 if is_throttle or is_force else lift.deriv()(hover) * hover / 2
    roll, pitch, yaw = response.effects[1:] / response.effects[0].mean() * steepness  # rad/s² per m/s² of a rotor's

    gyration = 1 / (GYRATION * np.mean([roll**2, pitch**2], axis=1))  # m², inertia over mass
    rotors = np.column_stack([-pitch * gyration[1], roll * gyration[0]])
    arm = math.sqrt(np.square(rotors).sum(axis=1).mean())
    mass = count * hover / GRAVITY if is_force else float(mass or np.clip(DENSITY * arm**2, 1e-2, 1e2))
    typical_rpm = like.hover_rpm if like else HOVER_SPEED / arm / RPM
    if is_throttle:
        unit, hover_rpm, max_rpm = "throttle", typical_rpm, typical_rpm * math.sqrt(max(lift(1.0), 1e-6))
    elif is_force:
        unit, hover_rpm, max_rpm = "N", typical_rpm, typical_rpm * math.sqrt(top / hover)
    else:
        unit, per_rpm = min((("rpm", 1.0), ("rad/s", RPM)), key=lambda it: abs(math.log(hover / it[1] / typical_rpm)))
        hover_rpm, max_rpm = hover / per_rpm, top / per_rpm
    thrust_coefficient = mass * GRAVITY / count / hover_rpm**2
    rising, falling = (round(motors.lag * ratio + motors.delay, 3) for ratio in (1, motors.falling_ratio))
    try:
        return Airframe(
            name="measured",
            mass=mass,
            inertia=(mass * np.append(gyration, gyration.sum())).tolist(),
            rotors=rotors.tolist(),
            spins=np.where(yaw > 0, 1, -1).tolist(),
            thrust_coefficient=thrust_coefficient,
            torque_coefficient=thrust_coefficient * np.abs(yaw).mean() * gyration.sum(),
            max_rpm=max_rpm,
            motor_lag=rising,
            falling_lag=0.0 if math.isclose(rising, falling, rel_tol=0.05, abs_tol=0.002) else max(falling, 1e-3),
            thrust_curve=lift.coef.tolist() if is_throttle else SQUARE_LAW,
            linear_drag=(round(response.drag, 2), round(response.drag, 2), 0.0),
            body_radius=min(1.5 * arm, 10.0),
            body_height=0.6 * arm,
        ), unit
    except QuadmimicError as error:
        raise QuadmimicError(
            f"What was measured of {count} motors cannot fly; give motors= if there are more. {error}"
        ) from None


def _compared(report: SimulatorReport, model: Airframe) -> SimulatorReport | None:
    """The report with its rotors in the model's order, so that its conventions suit both airframes."""
    airframe = report.airframe
    if len(airframe.rotors) != len(model.rotors):
        return None
    # [rotors, 3]: rad/s² of each rotor, at its hover thrust.
    measured, expected = (np.array(each.allocation[1:]).T * each.mass / each.inertia for each in (airframe, model))
    bearings = [each[:, :2] / np.linalg.norm(each[:, :2], axis=1, keepdims=True) for each in (measured, expected)]
    likeness = bearings[0] @ bearings[1].T
    order = (likeness + 1e-3 * np.outer(airframe.spins, model.spins)).argmax(axis=1)  # spins part a coaxial pair
    if len(set(order)) < len(order) or likeness.max(axis=1).min() < ALIGNED:
        return None

    mass_factor = (airframe.hover_rpm / model.hover_rpm) ** 2
    if report.conventions.motor_unit == "N":
        mass_factor = airframe.mass / model.mass
    elif report.conventions.motor_unit == "throttle":
        hover = throttle_for(FLOATS, airframe, (airframe.hover_rpm / airframe.max_rpm) ** 2)
        curve = Polynomial(model.thrust_curve)
        mass_factor = float(curve(hover) / curve(1.0)) * (model.max_rpm / model.hover_rpm) ** 2
    factors = (measured * expected[order]).sum(axis=0) / np.square(expected).sum(axis=0) / mass_factor
    motors = np.argsort(order)
    return SimulatorReport(
        replace(report.conventions, motor_order=tuple(order.tolist()) if (np.diff(order) != 1).any() else ()),
        replace(
            airframe, rotors=tuple(airframe.rotors[i] for i in motors), spins=tuple(airframe.spins[i] for i in motors)
        ),
        mass_factor,
        tuple(factors.tolist()),
    )
