"""Body-rate control of a racer on a ball joint, from its gyro alone."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from quadmimic.maths import Maths, Number, Rotors, Vector, add, dot, multiply, scale, subtract
from quadmimic.physics import twin
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import DEGREE
from quadmimic.physics.state import State
from quadmimic.rl.task import FINISHED, Sizes, Task, Transition, flag

GYRO_BIAS = scale((-0.071, 0.64, 0.29), DEGREE)  # rad/s, the paper's
GYRO_NOISE = scale((0.14, 0.14, 0.13), DEGREE)
STEP_SPREAD = 100 * DEGREE
WAIT, HOLD, TRAINING_HOLD = 20, 2000, 200  # steps; a short hold packs more transients into a rollout
WEIGHTS = {"track": 0.5, "smooth": 0.002, "min_command": 0.01, "overactuation": 0.002, "lazy": 0.5}


class RateEpisode(NamedTuple):
    rates: Vector  # rad/s, true
    speeds: Rotors
    goal: Vector
    hold: Number
    steps: Number
    end: Number
    error: Vector  # as the gyro has it
    error_change: Vector
    action: Rotors


class Rate(Task):
    name, airframe, rate = "rate", load_airframe("racer"), 1000
    observations, draws, noises = 6, 7, 3
    sizes = Sizes(
        iterations=700,
        environments=256,
        horizon=128,
        hidden=(32, 32),
        discount=0.97,
        exploration=(0.8, 0.2),
        gae_lambda=0.98,
    )
    plant = Plant(airframe, floor=False)

    def reset(self, xp: Maths, draws: Sequence[Number], progress: Number) -> RateEpisode:
        # Box and Muller's transform, from uniform draws to normal ones.
        x, y, z = (
            xp.sqrt(-2.0 * xp.log(1.0 - u)) * xp.cos(math.tau * v) for u, v in zip(draws[:3], draws[3:6], strict=True)
        )
        goal = scale((x, y, z), STEP_SPREAD)
        # A training episode is one step, out or back. A second, unforeseeable step would add noise to the values.
        training = flag(xp, progress < FINISHED)
        back = training * flag(xp, draws[6] < 0.5)
        steps = training * WAIT + back * HOLD
        end = xp.where(training > 0.5, steps + TRAINING_HOLD, float(WAIT + 2 * HOLD))
        error = scale(goal, training - 2.0 * back)
        return RateEpisode(scale(goal, back), self.plant.hover, goal, float(HOLD), steps, end, error, error, (0.0,) * 4)

    def target(self, xp: Maths, world: RateEpisode) -> Vector:
        return scale(world.goal, flag(xp, world.steps > WAIT - 0.5) * flag(xp, world.steps < WAIT + world.hold - 0.5))

    def step(self, xp: Maths, world: RateEpisode, action: Rotors, noise: Sequence[Number]) -> Transition:
        still = 0.0 * world.steps
        joint = State((still,) * 3, (still, still, still, still + 1.0), (still,) * 3, world.rates)
        drone = twin.launch(self.plant, joint, old_frame=False, speeds=world.speeds)
        drone = twin.step(xp, self.plant, drone, self.rpm(action), self.rate)  # the joint takes the forces
        rates, aim = drone.state.body_rates, self.target(xp, world)
        after = world._replace(rates=rates, speeds=drone.motors.speeds, steps=world.steps + 1.0, action=action)
        gyro = add(add(rates, GYRO_BIAS), multiply(GYRO_NOISE, (noise[0], noise[1], noise[2])))
        error = subtract(self.target(xp, after), gyro)

        highest = reduce(xp.maximum, action)
        terms = {
            # Squared error as in the paper near zero, and its root beyond 0.3 °/s: the square alone is too
            # flat there to learn the last degree a second from.
            "track": -sum(xp.sqrt(each * each + (0.3 * DEGREE) ** 2) for each in subtract(aim, rates)),
            "smooth": -reduce(xp.maximum, (abs(a - b) / 2 for a, b in zip(action, world.action, strict=True))),
            "min_command": 0.5 - sum(action) / 8,
            "overactuation": -flag(xp, highest > 0.999),
            "lazy": -flag(xp, highest < -0.98) * flag(xp, dot(aim, aim) > 0.0),
        }
        return Transition(
            after._replace(error=error, error_change=subtract(error, world.error)),
            {name: WEIGHTS[name] * value for name, value in terms.items()},
            failed=0.0,
            out_of_time=flag(xp, after.steps > world.end - 0.5),
        )

    def sense(self, xp: Maths, world: RateEpisode) -> tuple[Number, ...]:
        # Yaw accelerates ten times slower than roll and pitch.
        return (*multiply(world.error, (1.5, 1.5, 4.0)), *multiply(world.error_change, (12.0, 12.0, 50.0)))
