"""One segment of flight in the twin, and the gradient of its objective, as two compiled functions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths import add, scale
from quadmimic.maths.recurrences import Packing, Recurrence
from quadmimic.maths.tensors import TENSORS, compiled, limit_gradient, tf
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics import twin
from quadmimic.physics.airframe import GRAVITY, MIN_PHYSICS_RATE
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.state import STATE_SIZE, Reference, State
from quadmimic.simulation.sensors import sample_and_hold, state_at, with_errors
from quadmimic.training.finetuning import objective
from quadmimic.training.finetuning.aircraft import SUBSTEPS, Aircraft
from quadmimic.training.finetuning.episodes import Batch, Segment
from quadmimic.training.finetuning.objective import Flown, Term
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.students import Student

# On the change in one drone's summed objective per hover speed of command. Every feedback loop passes
# through the command, so this stops one tumbling drone's exploding gradient from drowning the batch.
GRADIENT_LIMIT = 10.0
RATES_UNITS = (2 * GRAVITY, 20.0, 20.0, 20.0)  # the thrust and rates that weigh about as a hover speed does
NOMINAL_RATE = MIN_PHYSICS_RATE / SUBSTEPS  # Hz: every period is stepped as a multiple of this one's
PROBE = 0.12  # in the logarithm of a gain


class Carried(NamedTuple):
    """What one step of a flight leaves to the next."""

    drone: twin.Drone
    measured: State  # the last measurement, which a frozen or slow sensor repeats
    commands: Any  # [drones, longest delay × command]: those that may still act, newest first
    memory: Any  # the law's


class Result(NamedTuple):
    carried: Any  # [numbers, drones]: a packed `Carried`, whose first rows are the state
    terms: dict[str, Any]
    starts: Any  # [steps, numbers, drones]: `carried` before each step
    slopes: Any  # [steps, state and rotors, drones], of the objective

    @property
    def total(self) -> float:
        return sum(map(float, self.terms.values()))


class Rollout:
    """Its methods take what the last segment left, or None, and the next segment."""

    def __init__(
        self,
        student: Student,
        settings: Finetuning,
        output: str,
        unpack: Callable[[Any], Batch],
        own_terms: dict[str, Term],
    ) -> None:
        self._student, self._settings, self._output, self._unpack = student, settings, output, unpack
        self._own_terms, self._forwards, self._backwards = own_terms, compiled(self._run), compiled(self._gradients)

    def fly(self, carried: Any, segment: Segment) -> Result:
        if carried is None:  # every flight restarts, so only the shape matters
            carried = tf.zeros(self._packing(self._plant(self._unpack(segment.table).aircraft), segment).shape)
        return self._forwards(carried, segment)

    def learn(self, carried: Any, segment: Segment) -> tuple[Result, list]:
        """With the objective's gradients on the student's variables."""
        if not self._student.differentiable:
            return self._probe(carried, segment)
        result = self.fly(carried, segment)
        return result, self._backwards(result.starts, result.slopes, segment)

    def _probe(self, carried: Any, segment: Segment) -> tuple[Result, list]:
        """The gradient is estimated from two flights of the segment, either side of the variables."""
        (variable,) = self._student.variables
        centre = variable.numpy()
        direction = np.random.default_rng(segment.seed).choice([-1, 1], centre.shape).astype(np.float32)
        results = []
        for side in (1, -1):
            variable.assign(centre + side * PROBE * direction)
            results.append(self.fly(carried, segment))
        variable.assign(centre)
        return results[-1], [direction * np.float32(np.tanh(np.log(results[0].total / results[1].total)))]

    def _run(self, carried: Any, segment: Segment) -> Result:
        aircraft, weights, restart = batch = self._unpack(tf.unstack(segment.table))
        plant, flight = self._plant(aircraft), self._flight(batch, segment)
        drone = twin.launch(plant, aircraft.start, speeds=tuple(aircraft.start_speed * rpm for rpm in plant.hover))
        hover = tf.constant(self._hover(plant) * (segment.delay_taps.shape[0] - 1))
        fresh = Carried(drone, state_at(aircraft.start, aircraft.sensor_offset), hover, self._student.rest())
        carried = tf.where(restart > 0, flight.packing.pack(flight.packing.tensors(fresh)), carried)
        carried, starts, log = flight.run(carried, STATE_SIZE + len(plant.hover))
        with tf.GradientTape() as tape:
            tape.watch(log)
            rows, goals = tf.unstack(log, axis=1), tf.unstack(segment.goals, axis=1)
            flown = Flown(State.of(rows[:STATE_SIZE]), Reference.of(goals), tuple(rows[STATE_SIZE:]))
            terms = objective.terms(self._settings.objective, weights, aircraft.limits, segment.time_weights, flown)
            total, terms = objective.total(terms | objective.own_terms(self._own_terms, flown))
        return Result(carried, terms | {"memory": self._memory_term()}, starts, tape.gradient(total, log))

    def _gradients(self, starts: Any, slopes: Any, segment: Segment) -> list:
        variables, flight = self._student.variables, self._flight(self._unpack(tf.unstack(segment.table)), segment)
        with tf.GradientTape() as tape:
            memory_term = self._memory_term()
        of_memory = tape.gradient(memory_term, variables, unconnected_gradients="zero")
        return list(map(tf.add, flight.gradients(starts, slopes, variables), of_memory, strict=True))

    def _memory_term(self) -> Any:
        return self._settings.objective.memory * self._student.persistence()

    def _plant(self, aircraft: Aircraft) -> Plant:
        airframe = aircraft.airframe
        if not any(self._student.airframe.linear_drag):
            airframe = airframe._replace(linear_drag=(0.0, 0.0, 0.0))  # a constant, so that its work is left out
        rate_loop = RateLoop(aircraft.allocator, *aircraft.rate_loop) if self._output == "rates" else None
        # `_delay_line` stands in for the twin's own delay.
        plant = aircraft.draws.plant(airframe, floor=False)
        return replace(plant, delay=None, centre=aircraft.centre, rate_loop=rate_loop)

    def _hover(self, plant: Plant) -> list[float]:
        """The command of a hover, in the units of `_units`."""
        return [1.0] * len(plant.hover) if self._output == "rpm" else [GRAVITY / RATES_UNITS[0], 0.0, 0.0, 0.0]

    def _units(self, aircraft: Aircraft) -> tuple[Any, Any]:
        """Two `[command, drones]`: the law's command over the first, times the second, is the true drone's.

        Commands pass as throttles, so the two differ where the controller is not told the true airframe.
        """
        true, told = aircraft.airframe, aircraft.told
        if self._output == "rpm":
            units = tf.stack([true.hover_rpm] * len(true.rotors))
            return units * (told.max_rpm / true.max_rpm), units
        lift = (told.max_rpm / told.hover_rpm) ** 2 / (true.max_rpm / true.hover_rpm) ** 2
        units = tf.constant(RATES_UNITS)[:, None]
        return units * tf.stack([lift, *[tf.ones_like(lift)] * 3]), units

    def _packing(self, plant: Plant, segment: Segment) -> Packing:
        drone = map_leaves(lambda _: 0.0, twin.launch(plant, State()))
        commands = np.array(self._hover(plant) * (segment.delay_taps.shape[0] - 1))
        return Packing(Carried(drone, State(), commands, self._student.rest()), self._settings.batch)

    def _flight(self, batch: Batch, segment: Segment) -> Recurrence:
        """Each step gives the state that it started from, at the sensor, and the rotors' commands over hover speed."""
        (aircraft, weights, _), (steps, _, drones) = batch, segment.references.shape
        plant, (told_units, true_units) = self._plant(aircraft), self._units(aircraft)

        def one_step(step: Any, before: Carried) -> tuple:
            state = state_at(before.drone.state, aircraft.sensor_offset)
            reference = Reference.of(tf.unstack(segment.references[step]))
            reference = reference._replace(
                position=add(reference.position, scale(state.position, weights.velocity_only))
            )
            measured = with_errors(TENSORS, state, tf.unstack(segment.sensor_errors[step]))
            measured = sample_and_hold(TENSORS, tf.unstack(segment.refreshes[step] > 0), measured, before.measured)
            # The law is built inside the step, so that the gradient's tape sees it read the variables.
            law = self._student.law(aircraft.knowledge, self._output, aircraft.period)
            command, memory = law.step(TENSORS, before.memory, measured, reference, aircraft.period)

            sent = limit_gradient(tf.stack(command.flat()) / told_units, GRADIENT_LIMIT / (steps * drones))
            arriving, commands = _delay_line(before.commands, sent, segment.delay_taps)
            drag = scale(before.drone.state.velocity, -aircraft.extra_drag * plant.mass)
            drone = twin.step(
                TENSORS,
                replace(plant, strengths=tuple(tf.unstack(segment.strengths[step]))),
                before.drone,
                command.of(tf.unstack(arriving * true_units)),
                NOMINAL_RATE,
                Push(add(tuple(tf.unstack(segment.forces[step])), drag)),
                periods=segment.periods[step] * NOMINAL_RATE,
            )
            is_held = segment.time_weights[step] < 0
            drone = drone._replace(state=map_leaves(partial(tf.where, is_held), before.drone.state, drone.state))
            autopilot = drone.motors.autopilot
            speeds = [rpm / plant.airframe.hover_rpm for rpm in autopilot.rpm] if autopilot else tf.unstack(sent)
            return Carried(drone, measured, commands, memory), (*state.flat(), *speeds)

        return Recurrence(one_step, self._packing(plant, segment), steps)


def _delay_line(earlier: Any, sent: Any, taps: Any) -> tuple[Any, Any]:
    """The command that acts now, `[command, drones]` as `sent` is, and the next value of `Carried.commands`.

    The line is one tensor, as XLA would compile a kernel for each of forty separate numbers.
    """
    size, drones = sent.shape
    line = tf.concat([sent, tf.transpose(earlier)], axis=0)
    return tf.reduce_sum(tf.reshape(line, (-1, size, drones)) * taps[:, None], axis=0), tf.transpose(line[:-size])
