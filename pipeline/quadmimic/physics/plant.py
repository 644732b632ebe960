"""A drone as it really is, which its controller does not know: its build, aerodynamics and pushes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadmimic.maths import ARRAYS, ZERO, Maths, Number, Rotors, Vector, add, is_zero, multiply, scale, weighted_sum
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.cable import Cable, CableEnd
from quadmimic.physics.rotations import Frame, Quaternion, frame, to_body, to_world, up_axis
from quadmimic.physics.state import State

GROUND_EFFECT = 11.36859
GROUND_EFFECT_NEAREST = math.sqrt(15 * GROUND_EFFECT / 4) / 4  # rotor radii; no stronger below this
DOWNWASH = 2267.18  # N
RPM = math.tau / 60  # rad/s


class Push(NamedTuple):
    """An outside force and torque on the centre of mass."""

    force: Vector = ZERO  # N, world
    torque: Vector = ZERO  # N·m, body

    def plus(self, other: Push) -> Push:
        return Push(add(self.force, other.force), add(self.torque, other.torque))


@dataclass(frozen=True)
class Plant:
    """An airframe, and how each drone of a batch departs from it. None leaves a part out at no cost."""

    airframe: AnyAirframe
    mass_factor: Number = 1.0
    inertia_factor: Vector = (1.0, 1.0, 1.0)
    drag_factor: Number = 1.0  # on the airframe's linear drag
    strengths: Rotors | None = None  # on each rotor's thrust and torque
    twist_factor: Number = 1.0  # on the yaw torque
    speed_factor: Number = 1.0  # on the rotors' top speed
    motor_lag: Number | None = None  # s; None takes the airframe's
    delay: Number | None = None  # whole control steps before a command acts
    max_delay: int = 1
    ground_effect: bool = False
    rotor_drag: bool = False
    floor: bool = True  # in the twin; PyBullet always has its ground
    centre: tuple[Number, Number] | None = None  # m: body x and y of the centre of mass
    rate_loop: RateLoop | None = None  # the autopilot of a drone that takes thrust and body rates
    failure_times: Rotors | None = None  # s at which each rotor stops dead; infinite for never
    cable: Cable | None = None  # to a slung load, or a tether

    @property
    def mass(self) -> Number:
        return self.airframe.mass * self.mass_factor

    @property
    def inertia(self) -> Vector:
        return multiply(self.airframe.inertia, self.inertia_factor)

    @property
    def hover(self) -> Rotors:
        return (self.airframe.hover_rpm,) * len(self.airframe.rotors)

    @property
    def has_linear_drag(self) -> bool:
        return not all(map(is_zero, self.airframe.linear_drag))


def rotor_thrusts(plant: Plant, speeds: Rotors) -> Rotors:
    thrusts = tuple(speed * speed * plant.airframe.thrust_coefficient for speed in speeds)
    if plant.strengths is None:
        return thrusts
    return tuple(thrust * strength for thrust, strength in zip(thrusts, plant.strengths, strict=True))


def rotor_effort(plant: Plant, speeds: Rotors) -> Rotors:
    """Total thrust in N, and the roll, pitch and yaw torques in N·m."""
    thrusts = rotor_thrusts(plant, speeds)
    thrust, roll, pitch, yaw = (weighted_sum(row, thrusts) for row in plant.airframe.allocation)
    if plant.centre is not None:
        roll, pitch = roll - plant.centre[1] * thrust, pitch + plant.centre[0] * thrust
    return thrust, roll, pitch, yaw * plant.twist_factor


def wrench(
    xp: Maths,
    plant: Plant,
    state: State,
    old_quaternion: Quaternion | None,
    speeds: Rotors,
    old_speeds: Rotors,
    effort: Rotors,
) -> Push:
    """What the rotors and the air do to the body over one physics step, as in gym-pybullet-drones.

    There, forces are given in link frames that are one physics step old; ground effect refreshes them
    for itself and for what follows it. `old_quaternion` is that frame; None leaves the quirk out.
    """
    airframe = plant.airframe
    thrust, roll, pitch, yaw = effort
    if old_quaternion is None:
        along, torque = up_axis(state.quaternion), (roll, pitch, yaw)
    else:
        along = up_axis(old_quaternion)
        x, y, z = to_body(frame(state.quaternion), along)
        torque = (roll * z + yaw * x, pitch * z + yaw * y, yaw * z - roll * x - pitch * y)

    force = scale(along, thrust)
    if plant.ground_effect:
        gains = _ground_gains(xp, airframe, state)
        extra = [gain * each for gain, each in zip(gains, rotor_thrusts(plant, speeds), strict=True)]
        lift, roll, pitch = (weighted_sum(row, extra) for row in airframe.allocation[:3])
        force, torque = add(force, scale(up_axis(state.quaternion), lift)), add(torque, (roll, pitch, 0.0))
    if plant.rotor_drag:
        drag = scale(multiply(airframe.rotor_drag, state.velocity), -RPM * sum(old_speeds))
        if old_quaternion is not None and not plant.ground_effect:
            drag = to_world(frame(old_quaternion), to_body(frame(state.quaternion), drag))
        force = add(force, drag)
    if plant.has_linear_drag:
        force = add(force, _linear_drag(plant, frame(state.quaternion), state.velocity))
    return Push(force, torque)


def cable_at_rest(plant: Plant) -> CableEnd | tuple[()]:
    return CableEnd(plant.cable.start) if plant.cable else ()


def with_cable(
    xp: Maths, plant: Plant, end: CableEnd | tuple[()], state: State, push: Push, dt: Number
) -> tuple[CableEnd | tuple[()], Push]:
    """The cable's far end one physics step on, and `push` with the cable's pull added."""
    if not (plant.cable and end):
        return end, push
    end, force, torque = plant.cable.step(xp, end, state, plant.mass, plant.airframe.body_height / 2, dt)
    return end, push.plus(Push(force, torque))


def downwash(xp: Maths, airframe: AnyAirframe, lower: Vector, upper: Vector) -> Number:
    """The force in N with which a drone at `upper` presses on one at `lower`."""
    height = upper[2] - lower[2]
    aside_squared = (upper[0] - lower[0]) ** 2 + (upper[1] - lower[1]) ** 2
    # The published fit is singular at no height and where its width is zero; both are held off.
    strength = DOWNWASH * (airframe.rotor_radius / (4 * xp.maximum(height, airframe.body_height))) ** 2
    width_squared = xp.maximum((0.16 * height - 0.11) ** 2, 1e-12)
    return xp.where(height > 0, strength * xp.exp(-0.5 * aside_squared / width_squared), 0.0)


def wash(plant: Plant, state: State, old_quaternion: Quaternion) -> Vector:
    """The downwash on each drone of a batch of arrays from all the others, in N, in the world."""
    x, y, z = np.reshape(state.position, (3, -1))
    pressed = downwash(ARRAYS, plant.airframe, (x[:, None], y[:, None], z[:, None]), (x, y, z))
    return scale(up_axis(state.quaternion if plant.ground_effect else old_quaternion), -pressed.sum(axis=1))


def _ground_gains(xp: Maths, airframe: AnyAirframe, state: State) -> Rotors:
    forward, left, up = frame(state.quaternion)
    radius = xp.maximum(airframe.rotor_radius, 1e-9)
    heights = (state.position[2] + x * forward[2] + y * left[2] for x, y in airframe.rotors)
    gains = (GROUND_EFFECT / (4 * xp.maximum(h / radius, GROUND_EFFECT_NEAREST)) ** 2 for h in heights)
    return tuple(xp.where(up[2] > 0, gain, 0.0) for gain in gains)


def _linear_drag(plant: Plant, axes: Frame, velocity: Vector) -> Vector:
    deceleration = multiply(plant.airframe.linear_drag, to_body(axes, velocity))
    return scale(to_world(axes, deceleration), -plant.mass * plant.drag_factor)
