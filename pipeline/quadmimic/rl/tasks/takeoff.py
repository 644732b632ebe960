"""The Skydio X2 learns to hover at 1 m, and then to take off to there."""

from collections.abc import Sequence
from typing import NamedTuple

from quadmimic.maths import Maths, Number, Rotors, dot, length, multiply, scale, subtract
from quadmimic.physics import twin
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import euler_angles, frame, from_euler, up_axis
from quadmimic.physics.state import State
from quadmimic.rl.task import FINISHED, Sizes, Task, Transition, flag, spread

GOAL = (0.0, 0.0, 1.0)  # m
HOVER_PHASE = 0.04  # of the training
EPISODE_STEPS, TRAINING_STEPS = 600, 300
WEIGHTS = {"alive": 1.0, "distance": 1.0, "nearness": 0.5, "yaw": 0.2, "spin": 0.01, "effort": 0.1}


class TakeoffEpisode(NamedTuple):
    drone: twin.Drone
    steps_left: Number


class Takeoff(Task):
    name, airframe, rate = "takeoff", load_airframe("x2"), 100
    observations, draws = 12, 6
    sizes = Sizes(iterations=2500, environments=64, horizon=32, hidden=(64, 64), discount=0.98, exploration=(0.4, 0.2))
    plant = Plant(airframe)

    def reset(self, xp: Maths, draws: Sequence[Number], progress: Number) -> TakeoffEpisode:
        aloft = flag(xp, progress < HOVER_PHASE)
        x, y, z = spread(draws[:3], 0.25)
        roll, pitch = spread(draws[3:5], 0.2 * aloft)
        height = xp.where(aloft > 0.5, GOAL[2] + z, self.airframe.body_height / 2)
        start = State((x, y, height), from_euler(xp, roll, pitch, *spread(draws[5:], 0.3)))
        steps = xp.where(progress < FINISHED, float(TRAINING_STEPS), float(EPISODE_STEPS))
        return TakeoffEpisode(twin.launch(self.plant, start, old_frame=False), steps)

    def step(self, xp: Maths, world: TakeoffEpisode, action: Rotors, noise: Sequence[Number]) -> Transition:
        drone = twin.step(xp, self.plant, world.drone, self.rpm(action), self.rate)
        state = drone.state
        distance = length(xp, subtract(GOAL, state.position))
        terms = {
            "alive": 1.0,
            "distance": -distance,
            "nearness": xp.exp(-distance / 0.1),
            "yaw": -2 * abs(state.quaternion[2]),
            "spin": -dot(state.body_rates, state.body_rates),
            "effort": -sum(each * each for each in action) / len(action),
        }
        return Transition(
            TakeoffEpisode(drone, world.steps_left - 1.0),
            {name: WEIGHTS[name] * value for name, value in terms.items()},
            failed=xp.maximum(flag(xp, distance > 2.0), flag(xp, up_axis(state.quaternion)[2] < 0.5)),
            out_of_time=flag(xp, world.steps_left < 1.5),
        )

    def sense(self, xp: Maths, world: TakeoffEpisode) -> tuple[Number, ...]:
        state = world.drone.state
        return (
            *scale(subtract(GOAL, state.position), 3.0),
            *multiply(euler_angles(xp, frame(state.quaternion)), (4.0, 4.0, 2.0)),
            *scale(state.velocity, 1.5),
            *scale(state.body_rates, 0.7),
        )
