"""The batched twin: Bullet's rigid-body step as pure functions, for NumPy and TensorFlow alike."""

from typing import NamedTuple

from quadmimic.maths import Maths, Number, Rotors, add, cross, length, multiply, scale, subtract
from quadmimic.physics.airframe import GRAVITY, substeps
from quadmimic.physics.plant import Plant, Push, commands_at_rest, motors_under, send_command, wrench
from quadmimic.physics.rotations import Quaternion, normalise, spin
from quadmimic.physics.state import State

DAMPING = 0.04  # Bullet's default, linear and angular
MAX_SPEED = 100.0  # m/s and rad/s; Bullet's clamp on each component


class Drone(NamedTuple):
    state: State
    old_quaternion: Quaternion | tuple[()]  # one physics step ago; empty where that quirk is left out
    speeds: Rotors  # rpm
    waiting: tuple[Rotors, ...]  # delayed commands, newest first


def launch(plant: Plant, state: State, old_frame: bool = True, speeds: Rotors | None = None) -> Drone:
    """A drone at `state`, with its rotors at hover speed unless `speeds` says otherwise."""
    return Drone(state, state.quaternion if old_frame else (), speeds or plant.hover, commands_at_rest(plant))


def step(
    xp: Maths, plant: Plant, drone: Drone, command: Rotors, rate: int, push: Push | None = None, periods: Number = 1.0
) -> Drone:
    """Hold `command` (rpm) for one control period at `rate` Hz, or for `periods` of one."""
    dt = periods / (rate * substeps(rate))
    command, waiting = send_command(xp, plant, drone.waiting, command)
    spin_up = motors_under(xp, plant, command, dt)

    def physics_step(drone: Drone) -> Drone:
        state, old_quaternion = drone.state, drone.old_quaternion
        speeds, effort = spin_up(drone.speeds)
        total = wrench(xp, plant, state, old_quaternion or None, speeds, drone.speeds, effort)
        if push is not None:
            total = Push(add(total.force, push.force), add(total.torque, push.torque))
        return Drone(integrate(xp, plant, state, total, dt), old_quaternion and state.quaternion, speeds, ())

    state, old_quaternion, speeds, _ = xp.repeat(substeps(rate), physics_step, drone._replace(waiting=()))
    # Once a control step is often enough for these, and a third of the work.
    state = state._replace(quaternion=normalise(xp, state.quaternion), body_rates=_clamp(xp, state.body_rates))
    return Drone(_rest_on_floor(xp, plant, state) if plant.floor else state, old_quaternion, speeds, waiting)


def integrate(xp: Maths, plant: Plant, state: State, push: Push, dt: float) -> State:
    """Semi-implicit Euler: velocities first, then the pose with the new velocities."""
    position, quaternion, velocity, rates = state
    kept = 1.0 - DAMPING * dt - DAMPING * dt * length(xp, velocity)
    vx, vy, vz = add(scale(velocity, kept), scale(push.force, dt / plant.mass))
    velocity = (vx, vy, vz - GRAVITY * dt)

    ix, iy, iz = inertia = plant.inertia
    torque = subtract(push.torque, cross(rates, multiply(rates, inertia)))
    kept = 1.0 - DAMPING * dt - DAMPING * dt * length(xp, rates)
    rates = add(scale(rates, kept), multiply(torque, (dt / ix, dt / iy, dt / iz)))
    return State(add(position, scale(velocity, dt)), spin(quaternion, rates, dt), velocity, rates)


def _clamp(xp: Maths, rates: tuple) -> tuple:
    return tuple(xp.clip(rate, -MAX_SPEED, MAX_SPEED) for rate in rates)


def _rest_on_floor(xp: Maths, plant: Plant, state: State) -> State:
    resting_height = plant.airframe.body_height / 2
    x, y, z = state.position
    free = xp.where(z > resting_height, 1.0, 0.0)
    position = (x, y, xp.maximum(z, resting_height))
    return State(position, state.quaternion, scale(state.velocity, free), scale(state.body_rates, free))
