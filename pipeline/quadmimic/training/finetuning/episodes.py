"""The endless supply of flights that fine-tuning learns from, one segment at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths import ARRAYS, Number, wrap_angle
from quadmimic.maths.rows import as_table
from quadmimic.maths.tracing import leaves, with_leaves
from quadmimic.physics.rotations import frame, heading
from quadmimic.physics.state import Reference, State
from quadmimic.simulation.random_airframes import log_uniform
from quadmimic.training.finetuning.flights import HOVERS, PATHS, STEPS, UPSETS, VELOCITIES, Aircraft, Flight, Mission

RESTART_CHANCE = 0.17  # a segment; so most flights are short and a few are long
STEP_INTERVAL, MAX_STEP_CHANCE = 1.7, 0.75  # s between steps, about; and in one segment
STEP_SCALES = (0.1, 0.8)  # m or rad: errors are divided by the step's size, kept within these
PATH_SCALE, PATH_TIME_WEIGHT = 0.1, 0.8
HOVER_IMPORTANCE = 4.0
LONGEST_TIME_WEIGHT = 0.8  # s
CRUISE_SPEED = 3.0  # m/s
ARRIVED, ASTRAY = 0.3, 6.0  # m from the target; and further from it than at the segment's start
DRIFT = np.repeat([0.005, 0.015, 0.04, 0.0], 3)[:, None] * np.sqrt(2)  # amplitudes, as `Moment.sensor_errors`
WEAK_YAW = 10.0  # rad/s²
POOL = 40  # batches of flights that are drawn at once


class Stakes(NamedTuple):
    """What matters to each drone over a segment. Every number is `[drones]`."""

    restart: Number  # 1 where a new flight begins
    follows: Number  # 1 where only velocity is asked for, and the target's position is the drone's own
    error_scale: Number  # m or rad
    direction: tuple[Number, ...]  # of the step in x, y, z and yaw
    importance: Number  # of the errors
    steerable: Number  # from 0 to 1, as the rotors are able to hold the heading
    effort_weight: Number
    calm: Number  # 1 where there is no reason to rock
    still: Number  # 1 where there is none to move at all
    upright: Number  # 1 where there is none to lean far
    lowest: Number  # m: the height below which the drone is sinking
    fastest: Number  # m/s: the speed, beside the target's, above which it is speeding
    period: Number  # s


class Segment(NamedTuple):
    """Single-precision arrays, with drones on the last axis. `Episodes.unpack` names the rows of `table`."""

    table: Any  # [numbers, drones]
    references: Any  # [steps, 16, drones], as the controller is given them
    goals: Any  # [steps, 7, drones], as they are meant
    sensor_errors: Any  # [steps, 12, drones]
    periods: Any  # [steps, drones], s
    time_weights: Any  # [steps, drones], s since the step; negative while the drone is held
    seed: Any  # [2] int32, for a probe's direction


def pack(nest: Any, drones: int) -> np.ndarray:
    """[numbers, drones]. One array crosses into compiled code far faster than a hundred."""
    return as_table(list(leaves(nest)), drones, np.float32)


class Episodes:
    """A batch of flights, each restarted now and then with a new task and a new drone."""

    def __init__(
        self, draw: Callable[[np.random.Generator, int, float], Flight], batch: int, steps: int, seed: tuple[int, ...]
    ) -> None:
        self._draw, self._batch, self._steps, self._rng = draw, batch, steps, np.random.default_rng(seed)
        self._template = draw(self._rng, 1, 0.0)
        self._aircraft_rows = len(list(leaves(self._template.aircraft)))
        self._table, self._pool = pack(self._template, batch), np.empty((0, 0))
        self._start_distance = np.zeros(batch)

    def unpack(self, rows: Any) -> tuple[Aircraft, Stakes]:
        return with_leaves(
            (self._template.aircraft, Stakes._make([0.0] * len(Stakes._fields))._replace(direction=(0.0,) * 4)), rows
        )

    def next(self, states: np.ndarray | None, difficulty: float) -> Segment:
        """The segment that follows `states` [13, drones]. `difficulty` runs from 0 to 1."""
        restart = self._restart(states, difficulty)
        aircraft, mission = with_leaves(self._template, self._table)  # views, so that changes to them are kept
        state = State.of(np.where(restart, aircraft.start.flat(), 0.0 if states is None else states))
        tumbling = restart & (mission.task == UPSETS)
        self._take_steps(mission, state, ~tumbling & ~(restart & (mission.still > 0)), difficulty)

        due = np.arange(self._steps + 1)[:, None]  # a law of one rate acts at the first call after a command is due
        edges = (np.ceil(due * mission.call_rate) / mission.call_rate * mission.period).astype(np.float32)
        times = mission.clock + edges[:-1]
        mission.clock[:] += edges[-1]
        goals = _goals(mission, times)
        size = np.linalg.norm(_errors(mission, goals[0, :4], state), axis=0)
        self._start_distance, self._last_goals = size, goals[-1]

        stakes = _stakes(aircraft, mission, state, goals, size, restart, tumbling)
        weights = np.where(
            mission.task == PATHS,
            PATH_TIME_WEIGHT * np.minimum(times / 2, 1) ** 2,
            np.minimum(times, LONGEST_TIME_WEIGHT),
        )
        return Segment(
            np.vstack([self._table[: self._aircraft_rows], pack(stakes, self._batch)]),
            self._as_given(mission, goals, times), goals[:, :7], self._sensor_errors(aircraft, mission, times),
            np.diff(edges, axis=0),
            np.float32(np.where(times < 0, -1, weights)), self._rng.integers(2**31, size=2, dtype=np.int32),
        )  # fmt: skip

    def _restart(self, states: np.ndarray | None, difficulty: float) -> np.ndarray:
        restart = np.ones(self._batch, bool)
        if states is not None:
            mission = with_leaves(self._template, self._table).mission
            distance = np.linalg.norm(_errors(mission, self._last_goals[:4], State.of(states)), axis=0)
            restart = (self._rng.random(self._batch) < RESTART_CHANCE) | ~(distance < self._start_distance + ASTRAY)
        if not self._pool.size:
            count = POOL * self._batch
            self._pool = pack(self._draw(self._rng, count, difficulty), count)
        # A whole batch is used up each time, so that every controller meets the same flights.
        self._table[:, restart], self._pool = self._pool[:, : self._batch][:, restart], self._pool[:, self._batch :]
        return restart

    def _take_steps(self, mission: Mission, state: State, ready: np.ndarray, difficulty: float) -> None:
        """Mostly on one axis and of everyday size, sometimes on all, or far. A new velocity often reverses the old."""
        rng, count, goal = self._rng, self._batch, np.array(mission.goal)
        axis = rng.choice(4, count, p=[0.35, 0.2, 0.2, 0.25])  # level, vertical, yaw, all
        direction = rng.standard_normal((4, count)) * (
            np.array([axis == 0, axis == 0, axis == 1, axis == 2]) | (axis == 3)
        )
        direction /= np.linalg.norm(direction, axis=0)
        far = log_uniform(rng, (0.5, 0.51 + 20 * difficulty**3), count)
        step = direction * np.where(rng.random(count) < 0.13, far, log_uniform(rng, (0.07, 0.5), count))
        velocity = rng.uniform(-1, 1, (4, count)) * [[1.5], [1.5], [0.4], [0]] * rng.random(count)
        velocity = np.where((rng.random(count) < 0.5) & goal.any(axis=0), -goal, velocity)
        step = np.where(mission.task == VELOCITIES, velocity - goal, step)

        arrived = np.linalg.norm(_errors(mission, goal, state), axis=0) < ARRIVED
        chance = np.minimum(self._steps * mission.period / STEP_INTERVAL, MAX_STEP_CHANCE)
        stepping = ready & arrived & ((rng.random(count) < chance) | (mission.clock < 0))
        stepping &= np.isin(mission.task, (STEPS, UPSETS, VELOCITIES))
        error = _errors(mission, goal + step, state)
        for row, unit, change, along in zip(mission.goal, mission.direction, step, error, strict=True):
            row[stepping] += change[stepping]
            unit[stepping] = (along / (np.linalg.norm(error, axis=0) + 1e-9))[stepping]
        mission.still[stepping] = 0.0
        mission.clock[stepping] = np.minimum(mission.clock[stepping], 0.0)

    def _as_given(self, mission: Mission, goals: np.ndarray, times: np.ndarray) -> np.ndarray:
        given = goals.copy()
        wanted = Reference.of(given.swapaxes(0, 1))
        for order, vector in enumerate((wanted.velocity, wanted.acceleration, wanted.jerk), start=1):
            for component in vector:
                component *= mission.derivatives >= order
        for drone in np.flatnonzero(mission.setpoint_period):
            ticks = np.floor(times[:, drone] / mission.setpoint_period[drone])
            given[..., drone] = given[np.searchsorted(ticks, ticks), :, drone]
        noise = self._rng.standard_normal((3, self._steps + 1, 1), np.float32) * mission.target_noise
        for position, velocity, errors in zip(wanted.position, wanted.velocity, noise, strict=True):
            position += errors[1:]
            velocity += np.diff(errors, axis=0) / mission.period
        return given

    def _sensor_errors(self, aircraft: Aircraft, mission: Mission, times: np.ndarray) -> np.ndarray:
        """White noise, and drifts: slow sinusoids whose frequencies and phases are borrowed from the path's."""
        errors = self._rng.standard_normal((self._steps, len(DRIFT), self._batch), np.float32) * aircraft.draws.noise
        drifting = mission.drift > 0
        frequency, _, phase = (np.array(each)[:3, :, drifting].reshape(len(DRIFT), -1) for each in mission.path)
        errors[..., drifting] += DRIFT * mission.drift[drifting] * np.sin(frequency * times[:, None, drifting] + phase)
        return errors


def _errors(mission: Mission, goal: np.ndarray, state: State) -> np.ndarray:
    """[4, drones]"""
    linear = np.where(
        mission.task == VELOCITIES, np.subtract(mission.goal[:3], state.velocity), goal[:3] - state.position
    )
    return np.array([*linear, wrap_angle(ARRAYS, goal[3] - heading(ARRAYS, frame(state.quaternion)))])


def _goals(mission: Mission, times: np.ndarray) -> np.ndarray:
    """[steps, 16, drones]"""
    frequency, amplitude, phase = map(np.array, mission.path)
    moving = amplitude.any(axis=(0, 1))
    frequency, amplitude, phase = frequency[..., moving], amplitude[..., moving], phase[..., moving]
    angle = frequency * times[:, None, None, moving] + phase
    sine, cosine = amplitude * np.sin(angle), amplitude * frequency * np.cos(angle)
    motion = np.zeros((4, 4, *times.shape), np.float32)  # by derivative, then axis
    terms = (sine - amplitude * np.sin(phase), cosine, -(frequency**2) * sine, -(frequency**2) * cosine)
    motion[..., moving] = np.array([each.sum(axis=1).swapaxes(0, 1) for each in terms])
    follows = mission.task == VELOCITIES
    motion[0] += (np.array(mission.goal) * ~follows)[:, None]
    motion[1] += (np.array(mission.goal) * follows)[:, None]
    motion[0, 3] = wrap_angle(ARRAYS, motion[0, 3] + mission.spin * times)
    motion[1, 3] += mission.spin
    return np.stack(Reference.of_motion(motion).flat(), axis=1)


def _stakes(
    aircraft: Aircraft,
    mission: Mission,
    state: State,
    goals: np.ndarray,
    size: np.ndarray,
    restart: np.ndarray,
    tumbling: np.ndarray,
) -> Stakes:
    on_path, follows = mission.task == PATHS, mission.task == VELOCITIES
    yaw_authority = aircraft.knowledge.allocator.authority[2] * aircraft.draws.twist_factor
    rough = (mission.target_noise > 0) | (mission.setpoint_period > 0)
    scale = np.where(on_path, PATH_SCALE, np.where(tumbling, STEP_SCALES[1], np.clip(size, *STEP_SCALES)))
    # A long way is long whatever the controller does, and would drown what it can do about short ones.
    importance = np.where(on_path, 1.0, np.where(tumbling, 0.2, np.clip(0.35 / (size + 1e-9), 0.04, 1.0)))
    importance *= np.where(mission.setpoint_period > 0, 0.05, np.where(rough | follows | (mission.drift > 0), 0.4, 1.0))
    importance *= np.where((mission.task == HOVERS) & ~rough, HOVER_IMPORTANCE, 1.0)
    lowest = np.minimum(state.position[2], goals[:, 2].min(axis=0)) - np.where(tumbling, 1.5, 0.15)
    return Stakes(
        restart, follows, scale, mission.direction, importance,
        steerable=yaw_authority / (yaw_authority + WEAK_YAW),
        effort_weight=np.where(on_path, 0.15, np.sqrt(0.2 / scale) * importance),
        calm=(mission.task == HOVERS) * np.where(rough, 3.0, 1.0),
        still=mission.still,
        upright=~on_path & ~tumbling,
        lowest=np.where(follows, -1e3, lowest),
        fastest=np.where(tumbling, 2.0, 1.0) * CRUISE_SPEED,
        period=mission.period,
    )  # fmt: skip
