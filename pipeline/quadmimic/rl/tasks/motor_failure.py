"""An octocopter holds its place while motors fail. It is not told which, or when."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from quadmimic.maths import Maths, Number, Rotors, Vector, add, length, limit_length, multiply, scale
from quadmimic.physics import twin
from quadmimic.physics.airframe import GRAVITY, load_airframe
from quadmimic.physics.plant import Plant, Push, rotor_effort
from quadmimic.physics.rotations import frame, from_euler, to_body, up_axis
from quadmimic.physics.state import State
from quadmimic.rl.task import FINISHED, Sizes, Task, Transition, flag, spread

MAX_DISTANCE, MIN_UPRIGHT = 1.0, 0.5  # m, and the cosine of 60°
SURVIVAL_STEPS, TRAINING_STEPS = 1000, 300  # after the failure
TRAINING_LOAD = 0.7  # of the mass, at most
TRAINING_TORQUE = (0.35, 0.35, 0.025)  # N·m, at most
LATEST_FAILURE = 100  # steps
HOVER_PHASE, SINGLE_PHASE = 0.04, 0.15  # of the training
WEIGHTS = {"alive": 1.0, "distance": 0.4, "yaw_rate": 0.35, "wobble": 0.02, "effort": 0.02}


class FailureEpisode(NamedTuple):
    drone: twin.Drone
    failing: Rotors  # 1 for each rotor that will fail
    until_failure: Number  # steps
    steps_after: Number  # that the episode lasts
    mass_factor: Number
    torque: Vector  # N·m, steady
    residual: tuple  # thrust and three torques: what was measured, less what healthy motors would have given


class MotorFailure(Task):
    name, airframe, rate = "motor-failure", load_airframe("octocopter"), 100
    observations, draws = 16, 17
    sizes = Sizes(
        iterations=1000, environments=512, horizon=64, hidden=(64, 64), discount=0.98, exploration=(0.35, 0.15)
    )
    plant = Plant(airframe, floor=False)

    def reset(self, xp: Maths, draws: Sequence[Number], progress: Number) -> FailureEpisode:
        first = xp.floor(8 * draws[0])
        second = first + 1 + xp.floor(7 * draws[1])
        second = second - 8 * xp.floor(second / 8)
        one = flag(xp, progress > HOVER_PHASE)
        two = flag(xp, progress > SINGLE_PHASE) * flag(xp, draws[2] < 0.85)
        failing = tuple(one * flag(xp, abs(first - i) < 0.5) + two * flag(xp, abs(second - i) < 0.5) for i in range(8))
        roll, pitch = spread(draws[10:12], 0.1)
        start = State(
            spread(draws[4:7], 0.15),
            from_euler(xp, roll, pitch, 0.0),
            spread(draws[7:10], 0.2),
            (0.0, 0.0, spread(draws[12:13], 0.2)[0]),
        )
        steps = xp.where(progress < FINISHED, float(TRAINING_STEPS), float(SURVIVAL_STEPS))
        # A lopsided load in training leaves as little thrust to spare as a third failure would.
        training = flag(xp, progress < FINISHED)
        load, torque = (
            1.0 + TRAINING_LOAD * draws[13] * training,
            multiply(spread(draws[14:], training), TRAINING_TORQUE),
        )
        drone = twin.launch(self.plant, start, old_frame=False)
        return FailureEpisode(drone, failing, xp.floor(LATEST_FAILURE * draws[3]), steps, load, torque, (0.0,) * 4)

    def step(self, xp: Maths, world: FailureEpisode, action: Rotors, noise: Sequence[Number]) -> Transition:
        has_failed = flag(xp, world.until_failure < 0.5)
        plant = replace(
            self.plant,
            mass_factor=world.mass_factor,
            strengths=tuple(1.0 - has_failed * each for each in world.failing),
        )
        drone = twin.step(xp, plant, world.drone, self.rpm(action), self.rate, Push(torque=world.torque))
        state = drone.state
        # An accelerometer and a gyro would measure the first effort, and a model of the motors would give the second.
        measured, expected = rotor_effort(plant, drone.motors.speeds), rotor_effort(self.plant, drone.motors.speeds)
        thrust, roll, pitch, yaw = (a - b for a, b in zip(measured, expected, strict=True))
        residual = (thrust, *add((roll, pitch, yaw), world.torque))

        distance, (p, q, r) = length(xp, state.position), state.body_rates
        terms = {
            "alive": 1.0,
            "distance": -distance,
            "yaw_rate": -xp.log(1.0 + 3.0 * abs(r)) / 2,
            "wobble": -(p * p + q * q),
            "effort": -sum(each * each for each in action) / len(action),
        }
        upright = up_axis(state.quaternion)[2]
        return Transition(
            world._replace(drone=drone, until_failure=world.until_failure - 1.0, residual=residual),
            {name: WEIGHTS[name] * value for name, value in terms.items()},
            failed=xp.maximum(flag(xp, distance > MAX_DISTANCE), flag(xp, upright < MIN_UPRIGHT)),
            out_of_time=flag(xp, world.until_failure + world.steps_after < 1.5),
        )

    def sense(self, xp: Maths, world: FailureEpisode) -> tuple[Number, ...]:
        state = world.drone.state
        axes, (thrust, *torque) = frame(state.quaternion), world.residual
        p, q, r = state.body_rates
        return (
            *scale(to_body(axes, limit_length(xp, state.position, 0.5)), 3.0),
            *scale(to_body(axes, state.velocity), 1.5),
            4.0 * axes[0][2], 4.0 * axes[1][2], 4.0 * (axes[2][2] - 1.0),
            0.7 * p, 0.7 * q, 3.0 * r / xp.sqrt(1.0 + abs(r)),
            3.0 * thrust / (self.airframe.mass * GRAVITY),
            *multiply((torque[0], torque[1], torque[2]), (2.0, 2.0, 20.0)),
        )  # fmt: skip
