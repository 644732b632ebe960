"""The endless supply of flights that fine-tuning learns from, one segment at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.simulation.flight import FlightRecord, resting_at
from quadmimic.simulation.randomisation import Draws, upset_starts
from quadmimic.training.finetuning.settings import Finetuning

STEPS, PATHS, UPSETS = range(3)
RESTART_CHANCE = 0.22  # a segment; so most flights are short and a few are long
HOLD_CHANCE = 0.25  # that a segment brings no new step
STEP_SCALES = (0.1, 0.8)  # m or rad: errors are divided by the step's size, kept within these
PATH_SCALE, PATH_TIME_WEIGHT, PATH_EFFORT = 0.2, 0.15, 0.15
LONGEST_TIME_WEIGHT = 0.8  # s
HARMONICS = 4
SPARE = 0.85  # of the airframe's thrust that a task may count on
CRUISE_SPEED = 2.5  # m/s; under the features' limit, past which all speeds look alike
ASTRAY = 6.0  # m further from the target than at the segment's start


class Segment(NamedTuple):
    """Single-precision arrays, with drones on the last axis."""

    restart: Any  # 1 where a new flight begins
    start: Any  # [13, drones], for those
    draws: Draws
    targets: Any  # [steps, 7, drones]
    periods: Any  # [steps, drones]: the length of each control period, in nominal ones
    time_weights: Any  # [steps, drones], s since the step
    error_scale: Any  # m or rad
    direction: Any  # [4, drones]: of the step, as a unit vector; zero where there is none
    importance: Any  # of the errors
    effort_weight: Any
    lowest: Any  # m: the height below which the drone is sinking
    fastest: Any  # m/s: the speed, beside the target's, above which it is speeding
    seed: Any  # [2] int32, of the sensors' noise


class Episodes:
    """A batch of flights, each restarted now and then with a new task and a new drone."""

    def __init__(self, settings: Finetuning, airframe: Airframe, rate: int, seed: tuple[int, ...]) -> None:
        self._settings, self._airframe, self._rate = settings, airframe, rate
        self.rng = np.random.default_rng(seed)
        self._times = np.arange(max(2, round(settings.segment * rate)))[:, None] / rate
        self._flights: dict[str, np.ndarray] = {}
        self._start_distance = np.zeros(settings.batch)

    def next(self, states: np.ndarray | None, difficulty: float) -> Segment:
        """The segment that follows `states` [13, drones]. `difficulty` runs from 0 to 1."""
        rng, count = self.rng, self._settings.batch
        fresh = self._new_flights(difficulty)
        if states is None:
            restart, flights, states = np.ones(count, bool), fresh, fresh["start"]
        else:
            distance = np.linalg.norm(self._flights["goal"][:3] - states[:3], axis=0)
            restart = (rng.random(count) < RESTART_CHANCE) | ~(distance < self._start_distance + ASTRAY)
            flights = {name: np.where(restart, fresh[name], self._flights[name]) for name in fresh}
            states = np.where(restart, fresh["start"], states)
        self._flights, on_path = flights, flights["task"] == PATHS
        tumbling = restart & (flights["task"] == UPSETS)

        def errors() -> np.ndarray:
            return FlightRecord(self._airframe, self._rate, states[None], flights["goal"][None], states[None]).errors[0]

        arrived = np.linalg.norm(errors(), axis=0) < 0.3
        stepping = ~on_path & ~tumbling & arrived & (rng.random(count) > HOLD_CHANCE)
        flights["goal"] = flights["goal"] + stepping * self._steps(difficulty)
        flights["clock"] = np.where(stepping, 0.0, flights["clock"])
        error = errors()
        size = np.linalg.norm(error, axis=0)
        self._start_distance = size

        periods = self._periods(flights["call_rate"])
        times = flights["clock"] + (np.cumsum(periods, axis=0) - periods) / self._rate
        targets = self._targets(flights, times)
        flights["clock"] = flights["clock"] + periods.sum(axis=0) / self._rate
        scale = np.where(tumbling, STEP_SCALES[1], np.clip(size, *STEP_SCALES))
        # A long way is long whatever the controller does, and would drown what it can do about short ones.
        importance = np.where(on_path, 1.0, np.clip(0.35 / (size + 1e-9), 0.04, 1.0))
        importance = np.where(tumbling, 0.2, importance)
        segment = Segment(
            restart, states, Draws(*(flights[name] for name in Draws._fields)), targets, periods,
            np.where(on_path, PATH_TIME_WEIGHT, np.minimum(times, LONGEST_TIME_WEIGHT)),
            np.where(on_path, PATH_SCALE, scale),
            stepping * error / (size + 1e-9),
            importance,
            np.where(on_path, PATH_EFFORT, np.sqrt(0.2 / scale) * importance),
            np.minimum(states[2], targets[:, 2].min(axis=0)) - np.where(tumbling, 1.5, 0.15),
            np.where(tumbling, 2.0, 1.0) * CRUISE_SPEED,
            None,
        )  # fmt: skip
        single = (Draws(*map(np.float32, x)) if isinstance(x, Draws) else np.float32(x) for x in segment[:-1])
        return Segment._make((*single, rng.integers(2**31, size=2, dtype=np.int32)))

    def _new_flights(self, difficulty: float) -> dict[str, np.ndarray]:
        rng, count, tasks = self.rng, self._settings.batch, self._settings.tasks
        shares = np.array([tasks.steps, tasks.paths, tasks.upsets])
        task = rng.choice(3, count, p=shares / shares.sum())

        level = resting_at(0.0, 0.0, 0.0, np.zeros(count))
        upset = upset_starts(rng, count, max_speed=3.5, max_spin=6.0)
        upset[6] = np.abs(upset[6])
        upset = level + difficulty * (upset - level)
        upset[3:7] /= np.linalg.norm(upset[3:7], axis=0)

        frequency = math.tau * np.exp(rng.uniform(np.log(0.1), np.log(1.3), (HARMONICS, 3, count)))
        # Neither a path nor a payload may ask for more thrust than the airframe has.
        lift = (self._airframe.max_rpm / self._airframe.hover_rpm) ** 2
        reach = min(tasks.path_acceleration, SPARE * GRAVITY * math.sqrt(lift**2 - 1))
        budget = reach * difficulty * rng.uniform(0.1, 1, count) * np.array([[1], [1], [0.3]])
        acceleration = budget * rng.dirichlet(np.ones(HARMONICS), (3, count)).transpose(2, 0, 1)
        amplitude = np.minimum(acceleration / frequency**2, 2.0 / frequency)  # at most 2 m/s each
        randomised = rng.random(count) < tasks.randomised
        uneven = rng.random(count) < tasks.uneven_calls
        draws = self._settings.envelope.draw(rng, self._airframe, randomised * difficulty)
        heaviest = np.maximum(1.0, SPARE**2 * lift * draws.speed_factor**2)
        return {
            "task": task,
            "start": np.where(task == UPSETS, upset, level),
            "goal": np.zeros((4, count)),
            "clock": np.zeros(count),
            "frequency": frequency,
            "amplitude": amplitude * (task == PATHS),
            "phase": rng.uniform(0, math.tau, frequency.shape),
            "call_rate": np.where(uneven, rng.uniform(1.0, 2.0, count) ** 1.5, 1.0),
            **draws._replace(mass_factor=np.minimum(draws.mass_factor, heaviest))._asdict(),
        }

    def _steps(self, difficulty: float) -> np.ndarray:
        """[4, drones]: mostly on one axis and of everyday size, sometimes on all, or far."""
        rng, count = self.rng, self._settings.batch
        axis = rng.choice(4, count, p=[0.35, 0.2, 0.2, 0.25])  # level, vertical, yaw, all
        moved = np.array([axis == 0, axis == 0, axis == 1, axis == 2]) | (axis == 3)
        direction = rng.standard_normal((4, count)) * moved
        everyday = np.exp(rng.uniform(np.log(0.07), np.log(0.5), count))
        far = np.exp(rng.uniform(np.log(0.5), np.log(0.5 + 20 * difficulty**3), count))
        return direction / np.linalg.norm(direction, axis=0) * np.where(rng.random(count) < 0.13, far, everyday)

    def _periods(self, call_rate: np.ndarray) -> np.ndarray:
        """NNControl acts at the first call after a command is due. `call_rate` is in calls a period."""
        due = np.arange(len(self._times) + 1)[:, None]
        return np.diff(np.ceil(due * call_rate) / call_rate, axis=0)

    @staticmethod
    def _targets(flights: dict[str, np.ndarray], times: np.ndarray) -> np.ndarray:
        targets = np.zeros((len(times), 7, times.shape[1]), np.float32)
        targets[:, :4] = flights["goal"]
        moving = flights["task"] == PATHS
        frequency, amplitude, phase = (np.float32(flights[x][..., moving]) for x in ("frequency", "amplitude", "phase"))
        angle = frequency * np.float32(times[:, None, None, moving]) + phase
        targets[:, :3, moving] = (amplitude * (np.sin(angle) - np.sin(phase))).sum(axis=1)
        targets[:, 4:, moving] = (amplitude * frequency * np.cos(angle)).sum(axis=1)
        return targets
