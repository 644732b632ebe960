"""The endless supply of flights that fine-tuning learns from, one segment at a time."""

from typing import Any, NamedTuple

import numpy as np

from quadmimic.control.geometric.schedule import SHORTEST_PERIOD
from quadmimic.maths import ZERO, Number, Vector
from quadmimic.maths.rows import as_table
from quadmimic.maths.tracing import leaves, map_leaves, with_leaves
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.state import REFERENCE_COLUMNS, State
from quadmimic.simulation.randomisation import NOISE
from quadmimic.simulation.sensors import state_at
from quadmimic.training.finetuning import conditions, tasks
from quadmimic.training.finetuning.aircraft import Aircraft, longest_delay
from quadmimic.training.finetuning.flights import Flight, draw_flights
from quadmimic.training.finetuning.sampling import Sampler
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.tasks import AXES, Kind
from quadmimic.training.finetuning.weighting import LossWeights, loss_weights, time_weights

POOL = 40  # batches of flights that are drawn at once
SCORED_COLUMNS = 7  # of a reference: position, yaw and velocity


class Batch(NamedTuple):
    """What stays the same over a segment. Every number is `[drones]`."""

    aircraft: Aircraft
    weights: LossWeights
    restart: Number  # 1 where a new flight begins


class Moment(NamedTuple):
    """What each drone is given, and what happens to it, in one step."""

    strengths: tuple  # on each rotor's thrust and torque
    reference: tuple = (0.0,) * len(REFERENCE_COLUMNS)  # as the controller is given it
    sensor_errors: tuple = (0.0,) * len(NOISE)
    refreshes: tuple = (0.0,) * 3  # 1 where position, velocity, and attitude with rates are new
    force: Vector = ZERO  # N, world
    period: Number = 0.0  # s
    held: Number = 0.0  # 1 while the ground or a hand holds the drone


class Segment(NamedTuple):
    """Single-precision arrays, with drones on the last axis."""

    table: np.ndarray  # [lines, drones]: a `Batch`, which `Episodes.unpack` restores
    moments: np.ndarray  # [steps, lines, drones]: a `Moment` for each step
    goals: np.ndarray  # [steps, 7, drones]: the references as they are meant
    time_weights: np.ndarray  # [steps, drones], s since the step; negative while the drone is held
    seed: int  # for a probe's direction


def pack(nest: Any, drones: int) -> np.ndarray:
    """[numbers, drones]. One array crosses into compiled code far faster than a hundred."""
    return as_table(list(leaves(nest)), drones, np.float32)


class Episodes:
    """A batch of flights, each restarted now and then with a new task and a new drone."""

    def __init__(self, settings: Finetuning, airframe: Airframe, rate: float, seed: tuple[int, ...]) -> None:
        self._settings, self._airframe, self._rate = settings, airframe, rate
        self._draw = Sampler(np.random.default_rng(seed), settings.batch)
        self.steps = max(2, round(settings.segment * rate))
        any_rate = settings.tasks.other_rates or settings.tasks.other_airframes
        self.longest_delay = longest_delay(settings.conditions, min(1 / rate, SHORTEST_PERIOD if any_rate else 1))
        self._template = self._new_flights(1, difficulty=0.0)
        self._table, self._pool = pack(self._template, settings.batch), np.empty((0, 0))
        self._flight: Flight = with_leaves(self._template, self._table)  # views, so that changes to them are kept
        self._start_distance, self._last_target = np.zeros(settings.batch), np.zeros((AXES, settings.batch))
        # These two give the shapes of a segment's tables.
        self.batch = map_leaves(lambda _: 1.0, Batch(self._template.aircraft, LossWeights(), 0.0))
        self.moment = Moment((0.0,) * len(airframe.rotors))

    def unpack(self, rows: Any) -> Batch:
        return with_leaves(self.batch, rows)

    def next(self, states: np.ndarray | None, difficulty: float) -> Segment:
        """The segment that follows `states` [13, drones]. `difficulty` runs from 0 to 1."""
        settings, draw, flight = self._settings, self._draw, self._flight
        aircraft, task = flight.aircraft, flight.task
        restart = self._restart(states, difficulty)
        state = self._sensed(np.where(restart, aircraft.start.flat(), 0.0 if states is None else states))
        tumbling = restart & (task.kind == Kind.UPSET)
        self._take_steps(state, ~tumbling & ~(restart & (task.at_rest > 0)), difficulty)

        due = np.arange(self.steps + 1)[:, None]  # a law of one rate acts at the first call after a command is due
        edges = (np.ceil(due * flight.call_rate) / flight.call_rate * aircraft.period).astype(np.float32)
        since_step, since_start = task.clock + edges[:-1], flight.elapsed + edges[:-1]
        task.clock[:] += edges[-1]
        flight.elapsed[:] += edges[-1]

        goals = tasks.true_references(task, since_step)
        self._start_distance = np.linalg.norm(task.errors(goals[0, :AXES], state), axis=0)
        self._last_target = goals[-1, :AXES]
        refreshes, frozen = conditions.refreshes(
            draw, settings.conditions, flight.conditions, since_start, aircraft.period
        )
        lowest = np.minimum(state.position[2], goals[:, 2].min(axis=0))
        weights = loss_weights(settings.weighting, flight, self._start_distance, lowest, tumbling, frozen)
        timed = time_weights(settings.weighting, task, since_step)
        moments = (  # in the order of a `Moment`'s fields, each [steps, lines, drones]
            conditions.strengths(aircraft, flight.conditions, since_start),
            tasks.given_references(draw.rng, task, goals, since_step, aircraft.period),
            conditions.sensor_errors(draw.rng, flight.conditions, since_start),
            refreshes,
            conditions.forces(aircraft, flight.conditions, since_start),
            np.diff(edges, axis=0)[:, None],
            timed[:, None] < 0,
        )
        return Segment(
            pack(Batch(aircraft, weights, restart), draw.count),
            np.ascontiguousarray(np.concatenate(moments, axis=1, dtype=np.float32)),
            goals[:, :SCORED_COLUMNS].astype(np.float32, order="C"),
            timed.astype(np.float32),
            int(draw.rng.integers(2**31)),
        )

    def _new_flights(self, count: int, difficulty: float) -> Flight:
        return draw_flights(self._draw.rng, count, self._settings, self._airframe, self._rate, difficulty)

    def _sensed(self, states: np.ndarray) -> State:
        return state_at(State.of(states), self._flight.aircraft.sensor_offset)

    def _restart(self, states: np.ndarray | None, difficulty: float) -> np.ndarray:
        batch, ranges = self._draw.count, self._settings.starts
        restart = np.ones(batch, bool)
        if states is not None:
            distance = np.linalg.norm(self._flight.task.errors(self._last_target, self._sensed(states)), axis=0)
            restart = self._draw.chance(ranges.restarts) | ~(distance < self._start_distance + ranges.astray)
        if not self._pool.size:
            self._pool = pack(self._new_flights(POOL * batch, difficulty), POOL * batch)
        # A whole batch is used up each time, so that every controller meets the same flights.
        self._table[:, restart], self._pool = self._pool[:, :batch][:, restart], self._pool[:, batch:]
        return restart

    def _take_steps(self, state: State, ready: np.ndarray, difficulty: float) -> None:
        settings, draw, (aircraft, task, *_) = self._settings, self._draw, self._flight
        chance = np.minimum(self.steps * aircraft.period / settings.steps.interval, settings.steps.greatest_chance)
        due = ready & (draw.chance(chance) | (task.clock < 0))
        tasks.take_steps(draw, settings.steps, task, state, due, draw.chance(settings.steps.far), difficulty)
