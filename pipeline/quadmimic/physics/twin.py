"""The batched twin: Bullet's rigid-body step as pure functions, for NumPy and TensorFlow alike."""

from typing import NamedTuple

from quadmimic.maths import Maths, Number, Rotors, add, clamp, cross, length, multiply, scale, subtract
from quadmimic.physics.airframe import GRAVITY, substeps
from quadmimic.physics.cable import CableEnd
from quadmimic.physics.ground import supported
from quadmimic.physics.motors import Motors, commands_at_rest, motors_at_rest, motors_under, send_command
from quadmimic.physics.plant import Plant, Push, cable_at_rest, wash, with_cable, wrench
from quadmimic.physics.rotations import Quaternion, normalise, spin
from quadmimic.physics.state import Command, State

DAMPING = 0.04  # Bullet's default, linear and angular
MAX_SPEED = 100.0  # m/s and rad/s; Bullet's clamp on each component


class Drone(NamedTuple):
    state: State
    old_quaternion: Quaternion | tuple[()]  # one physics step ago; empty where that quirk is left out
    motors: Motors
    waiting: tuple[Command, ...]  # delayed commands, newest first
    cable_end: CableEnd | tuple[()] = ()


def launch(plant: Plant, state: State, old_frame: bool = True, speeds: Rotors | None = None) -> Drone:
    """A drone at `state`, with its rotors at hover speed unless `speeds` says otherwise."""
    old_quaternion = state.quaternion if old_frame else ()
    motors, waiting = motors_at_rest(plant, state, speeds), commands_at_rest(plant, speeds)
    return Drone(state, old_quaternion, motors, waiting, cable_at_rest(plant))


def step(
    xp: Maths,
    plant: Plant,
    drone: Drone,
    command: Command,
    rate: float,
    push: Push | None = None,
    periods: Number = 1.0,
    downwash: bool = False,
) -> Drone:
    """Hold `command` for one control period at `rate` Hz, or for `periods` of one. Only ARRAYS has `downwash`."""
    dt = periods / (rate * substeps(rate))
    command, waiting = send_command(xp, plant, drone.waiting, command)
    drive = motors_under(xp, plant, command, dt)

    def physics_step(drone: Drone) -> Drone:
        state, old_quaternion = drone.state, drone.old_quaternion
        motors, effort = drive(drone.motors, state)
        total = wrench(xp, plant, state, old_quaternion or None, motors.speeds, drone.motors.speeds, effort)
        if downwash:
            total = total.plus(Push(wash(plant, state, old_quaternion or state.quaternion)))
        cable_end, total = with_cable(xp, plant, drone.cable_end, state, total.plus(push) if push else total, dt)
        return Drone(integrate(xp, plant, state, total, dt), old_quaternion and state.quaternion, motors, (), cable_end)

    drone = xp.repeat(substeps(rate), physics_step, drone._replace(waiting=()))
    # Once a control step is often enough for these, and a third of the work.
    quaternion, rates = normalise(xp, drone.state.quaternion), clamp(xp, drone.state.body_rates, (MAX_SPEED,) * 3)
    return drone._replace(state=drone.state._replace(quaternion=quaternion, body_rates=rates), waiting=waiting)


def integrate(xp: Maths, plant: Plant, state: State, push: Push, dt: Number) -> State:
    """Semi-implicit Euler: velocities first, then the pose with the new velocities."""
    position, quaternion, velocity, rates = state
    kept = 1.0 - DAMPING * dt - DAMPING * dt * length(xp, velocity)
    vx, vy, vz = add(scale(velocity, kept), scale(push.force, dt / plant.mass))
    velocity = (vx, vy, vz - GRAVITY * dt)

    ix, iy, iz = inertia = plant.inertia
    torque = subtract(push.torque, cross(rates, multiply(rates, inertia)))
    kept = 1.0 - DAMPING * dt - DAMPING * dt * length(xp, rates)
    rates = add(scale(rates, kept), multiply(torque, (dt / ix, dt / iy, dt / iz)))
    if plant.floor:
        position, _, velocity, rates = supported(xp, plant, State(position, quaternion, velocity, rates), dt)
    return State(add(position, scale(velocity, dt)), spin(quaternion, rates, dt), velocity, rates)
