"""One segment of flight in the twin, and the gradient of its objective.

The flight runs as machine code. TensorFlow works out the objective from its log, and holds the student's variables.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths import add, dot, scale
from quadmimic.maths.gradients import GradientTape
from quadmimic.maths.recurrences import Recurrence
from quadmimic.maths.tensors import compiled, tf
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics import twin
from quadmimic.physics.airframe import GRAVITY, MIN_PHYSICS_RATE
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.state import STATE_SIZE, Command, Reference, RotorSpeeds, State
from quadmimic.simulation.sensors import sample_and_hold, state_at, with_errors
from quadmimic.training.finetuning import objective
from quadmimic.training.finetuning.aircraft import SUBSTEPS, Aircraft
from quadmimic.training.finetuning.episodes import Batch, Episodes, Moment, Segment
from quadmimic.training.finetuning.objective import Flown, Term
from quadmimic.training.finetuning.pendulum import Swing
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.students import Student

# On the change in one drone's summed objective per hover speed of command. Every feedback loop passes
# through the command, so this stops one tumbling drone's exploding gradient from drowning the batch.
GRADIENT_LIMIT = 10.0
RATES_UNITS = (2 * GRAVITY, 20.0, 20.0, 20.0)  # the thrust and rates that weigh about as a hover speed does
NOMINAL_RATE = MIN_PHYSICS_RATE / SUBSTEPS  # Hz: every period is stepped as a multiple of this one's
ALOFT = (0.0, 0.0, 3.0)  # m; the flights are about the origin, where the law would expect a floor
PROBE = 0.12  # in the logarithm of a gain


class Carried(NamedTuple):
    """What one step of a flight leaves to the next."""

    drone: twin.Drone
    measured: State  # the last measurement, which a frozen or slow sensor repeats
    swing: Swing
    memory: Any  # the law's


class Result(NamedTuple):
    carried: np.ndarray  # [steps + 1, lines, drones]: a packed `Carried` before each step, and after the last
    terms: dict[str, Any]
    slopes: np.ndarray  # [steps, lines, drones], of the objective on each step's log

    @property
    def end(self) -> np.ndarray:
        """Its first lines are the state."""
        return self.carried[-1]

    @property
    def total(self) -> float:
        return sum(map(float, self.terms.values()))


class Rollout:
    """Its methods take the `end` of the last segment, or None, and the next segment."""

    def __init__(
        self, student: Student, settings: Finetuning, output: str, episodes: Episodes, own_terms: dict[str, Term]
    ) -> None:
        self._student, self._settings, self._output, self._episodes = student, settings, output, episodes
        self._own_terms = own_terms
        self._score, self._chain = compiled(self._objective), compiled(self._gradients_on_variables)
        self._read_weights: Callable = compiled(partial(student.weights, output))
        self._weights = [np.array(each, np.float32) for each in self._read_weights()]
        self._rest = student.rest()
        carried = map_leaves(lambda _: 0.0, self._launch(episodes.batch.aircraft)._replace(memory=None))
        self._flight = Recurrence(
            self._step,
            carried._replace(memory=self._rest),
            episodes.moment,
            episodes.batch,
            self._weights,
            settings.batch,
        )

    def fly(self, end: np.ndarray | None, segment: Segment) -> Result:
        for weights, values in zip(self._weights, self._read_weights(), strict=True):
            weights[...] = values
        aircraft, _, restart = self._episodes.unpack(segment.table)
        start = self._flight.packing.pack(self._launch(aircraft), self._settings.batch, np.float32)
        start = start if end is None else np.where(restart > 0, start, end)
        carried, log = self._flight.run(start, segment.moments, segment.table)
        terms, slopes = self._score(log, segment.table, segment.goals, segment.time_weights)
        return Result(carried, terms, slopes.numpy())

    def learn(self, end: np.ndarray | None, segment: Segment) -> tuple[Result, list]:
        """With the objective's gradients on the student's variables."""
        if not self._student.differentiable:
            return self._probe(end, segment)
        result = self.fly(end, segment)
        with np.errstate(all="ignore"):  # the optimizer passes over a gradient that is not finite
            return result, self._chain(
                self._flight.gradients(result.carried, segment.moments, segment.table, result.slopes)
            )

    def _probe(self, end: np.ndarray | None, segment: Segment) -> tuple[Result, list]:
        """The gradient is estimated from two flights of the segment, either side of the variables."""
        (variable,) = self._student.variables
        centre = variable.numpy()
        direction = np.random.default_rng(segment.seed).choice([-1, 1], centre.shape).astype(np.float32)
        results = []
        for side in (1, -1):
            variable.assign(centre + side * PROBE * direction)
            results.append(self.fly(end, segment))
        variable.assign(centre)
        return results[-1], [direction * np.float32(np.tanh(np.log(results[0].total / results[1].total)))]

    def _objective(self, log: Any, table: Any, goals: Any, time_weights: Any) -> tuple[dict[str, Any], Any]:
        """Its terms, and its slopes on the log."""
        weights = self._episodes.unpack(tf.unstack(table)).weights
        with tf.GradientTape() as tape:
            tape.watch(log)
            *rows, swing = tf.unstack(log, axis=1)
            flown = Flown(
                State.of(rows[:STATE_SIZE]), Reference.of(tf.unstack(goals, axis=1)), tuple(rows[STATE_SIZE:])
            )
            terms = objective.terms(self._settings.objective, weights, time_weights, flown, swing)
            total, terms = objective.total(terms | objective.own_terms(self._own_terms, flown))
        return terms | {"memory": self._memory_term()}, tape.gradient(total, log)

    def _gradients_on_variables(self, on_weights: list) -> list:
        with tf.GradientTape() as tape:
            results = [self._memory_term(), *self._student.weights(self._output)]
        return tape.gradient(results, self._student.variables, [tf.ones(()), *on_weights], unconnected_gradients="zero")

    def _memory_term(self) -> Any:
        return self._settings.objective.memory * self._student.persistence()

    def _plant(self, aircraft: Aircraft) -> Plant:
        airframe = aircraft.airframe
        if not any(self._student.airframe.linear_drag):
            airframe = airframe._replace(linear_drag=(0.0, 0.0, 0.0))  # a constant, so that its work is left out
        rate_loop = RateLoop(aircraft.allocator, *aircraft.rate_loop) if self._output == "rates" else None
        plant = aircraft.draws.plant(airframe, floor=False)
        return replace(plant, max_delay=self._episodes.longest_delay, centre=aircraft.centre, rate_loop=rate_loop)

    def _launch(self, aircraft: Aircraft) -> Carried:
        plant = self._plant(aircraft)
        drone = twin.launch(plant, aircraft.start, speeds=tuple(aircraft.start_speed * rpm for rpm in plant.hover))
        return Carried(drone, state_at(aircraft.start, aircraft.sensor_offset), aircraft.load.start, self._rest)

    def _step(self, tape: GradientTape, before: Carried, moment: Moment, batch: Batch) -> tuple[Carried, tuple]:
        """It logs its first state, at the sensor; the commands over hover speed; and the swing squared."""
        xp, aircraft, plant = tape.maths, batch.aircraft, self._plant(batch.aircraft)
        state, reference = state_at(before.drone.state, aircraft.sensor_offset), Reference.of(moment.reference)
        position = add(reference.position, scale(state.position, batch.weights.velocity_only))
        measured = with_errors(xp, state, moment.sensor_errors)
        measured = sample_and_hold(xp, [each > 0.0 for each in moment.refreshes], measured, before.measured)
        law = self._student.law(xp, self._weights, aircraft.knowledge, self._output)
        seen = measured._replace(position=add(measured.position, ALOFT))
        wanted = reference._replace(position=add(position, ALOFT))
        command, memory = law.step(xp, before.memory, seen, wanted, aircraft.period)

        limit = GRADIENT_LIMIT / (self._episodes.steps * self._settings.batch)
        command = _for_the_true_drone(command, aircraft, lambda value: tape.limit_gradient(value, limit))
        velocity = before.drone.state.velocity
        pulls = add(scale(velocity, -aircraft.extra_drag), aircraft.load.pull(before.swing))
        push = Push(add(moment.force, scale(pulls, plant.mass)))
        plant = replace(plant, strengths=moment.strengths)
        drone = twin.step(xp, plant, before.drone, command, NOMINAL_RATE, push, periods=moment.period * NOMINAL_RATE)
        drone = drone._replace(state=map_leaves(partial(xp.where, moment.held > 0.0), before.drone.state, drone.state))
        rpm = drone.motors.autopilot.rpm if drone.motors.autopilot else command.flat()
        swing = aircraft.load.advanced(before.swing, drone.state.velocity, moment.period)
        logged = (*state.flat(), *(each / plant.airframe.hover_rpm for each in rpm), dot(swing.angle, swing.angle))
        return Carried(drone, measured, swing, memory), logged


def _for_the_true_drone(command: Command, aircraft: Aircraft, in_hover_units: Callable[[Any], Any]) -> Command:
    """Commands pass as throttles, so they change where the controller is not told the true airframe."""
    true, told = aircraft.airframe, aircraft.told
    units: tuple = RATES_UNITS
    factors: tuple = (((true.max_rpm / true.hover_rpm) / (told.max_rpm / told.hover_rpm)) ** 2, 1.0, 1.0, 1.0)
    if isinstance(command, RotorSpeeds):
        units, factors = (true.hover_rpm,) * len(command.rpm), (true.max_rpm / told.max_rpm,) * len(command.rpm)
    parts = zip(command.flat(), factors, units, strict=True)
    return command.of([in_hover_units(value * factor / unit) * unit for value, factor, unit in parts])
