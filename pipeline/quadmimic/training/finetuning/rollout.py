"""One segment of flight in the twin, and the gradient of its objective, as two compiled functions."""

from collections.abc import Callable
from dataclasses import replace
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
from quadmimic.physics.state import STATE_SIZE, Command, Reference, RotorSpeeds, State
from quadmimic.simulation.loop import Moment, close_loop
from quadmimic.training.finetuning import objective
from quadmimic.training.finetuning.episodes import Segment, Stakes
from quadmimic.training.finetuning.flights import MAX_DELAY, SUBSTEPS, Aircraft
from quadmimic.training.finetuning.objective import Flown, Term
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.students import Student

# On the change in one drone's summed objective per hover speed of command. Every feedback loop passes
# through the command, so this stops one tumbling drone's exploding gradient from drowning the batch.
GRADIENT_LIMIT = 10.0
RATES_UNITS = (2 * GRAVITY, 20.0, 20.0, 20.0)  # the thrust and rates that weigh about as a hover speed does
NOMINAL_RATE = MIN_PHYSICS_RATE / SUBSTEPS  # Hz: every period is stepped as a multiple of this one's
PROBE = 0.12  # in the logarithm of a gain


class Result(NamedTuple):
    carried: Any  # [numbers, drones]: the drones and their memories. The first rows are the state.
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
        names: Callable[[Any], tuple[Aircraft, Stakes]],
        own_terms: dict[str, Term],
    ) -> None:
        self._student, self._settings, self._output, self._names = student, settings, output, names
        self._own_terms, self._forwards, self._backwards = own_terms, compiled(self._run), compiled(self._gradients)

    def fly(self, carried: Any, segment: Segment) -> Result:
        if carried is None:  # every flight restarts, so only the shape matters
            carried = tf.zeros(self._packing(self._plant(self._names(segment.table)[0])).shape)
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
        aircraft, stakes = self._names(tf.unstack(segment.table))
        plant, flight = self._plant(aircraft), self._flight(aircraft, stakes, segment)
        drone = twin.launch(plant, aircraft.start, speeds=tuple(aircraft.start_speed * rpm for rpm in plant.hover))
        fresh = flight.packing.pack(flight.packing.tensors((drone, self._student.rest())))
        carried, starts, log = flight.run(tf.where(stakes.restart > 0, fresh, carried), STATE_SIZE + len(plant.hover))
        with tf.GradientTape() as tape:
            tape.watch(log)
            rows, goals = tf.unstack(log, axis=1), tf.unstack(segment.goals, axis=1)
            flown = Flown(State.of(rows[:STATE_SIZE]), Reference.of(goals), tuple(rows[STATE_SIZE:]))
            terms = objective.terms(self._settings.objective, self._own_terms, stakes, segment.time_weights, flown)
            total, terms = objective.total(terms)
        return Result(carried, terms | {"memory": self._memory_term()}, starts, tape.gradient(total, log))

    def _gradients(self, starts: Any, slopes: Any, segment: Segment) -> list:
        variables, flight = self._student.variables, self._flight(*self._names(tf.unstack(segment.table)), segment)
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
        rate_loop = RateLoop(aircraft.knowledge.allocator, *aircraft.rate_loop) if self._output == "rates" else None
        plant = aircraft.draws.plant(airframe, floor=False)
        return replace(plant, max_delay=MAX_DELAY, centre=aircraft.centre, rate_loop=rate_loop)

    def _packing(self, plant: Plant) -> Packing:
        drone = map_leaves(lambda _: 0.0, twin.launch(plant, State()))
        return Packing((drone, self._student.rest()), self._settings.batch)

    def _flight(self, aircraft: Aircraft, stakes: Stakes, segment: Segment) -> Recurrence:
        """Each step gives the state that it started from, and the rotors' commands over hover speed."""
        (steps, _, batch), plant = segment.references.shape, self._plant(aircraft)
        hover = plant.airframe.hover_rpm
        units = tf.stack([hover] * len(plant.hover)) if self._output == "rpm" else tf.constant(RATES_UNITS)[:, None]

        def one_step(step: Any, carried: Any) -> tuple:
            before, memory = carried
            is_held = segment.time_weights[step] < 0

            def advance(drone: twin.Drone, command: Command, moment: Moment) -> twin.Drone:
                values = limit_gradient(tf.stack(command.flat()) / units, GRADIENT_LIMIT / (steps * batch)) * units
                periods = segment.periods[step] * NOMINAL_RATE
                drone = twin.step(
                    TENSORS, plant, drone, command.of(tf.unstack(values)), NOMINAL_RATE, moment.push, periods
                )
                return drone._replace(
                    state=map_leaves(lambda *pair: tf.where(is_held, *pair), before.state, drone.state)
                )

            reference = Reference.of(tf.unstack(segment.references[step]))
            reference = reference._replace(
                position=add(reference.position, scale(before.state.position, stakes.follows))
            )
            push = Push(add(aircraft.draws.push.force, scale(before.state.velocity, -aircraft.extra_drag * plant.mass)))
            moment = Moment(reference, stakes.period, tf.unstack(segment.sensor_errors[step]), push=push)
            law = self._student.law(aircraft.knowledge, self._output, stakes.period)  # here, to read the variables
            drone, memory, command = close_loop(TENSORS, law, advance, before, memory, moment)
            rpm = command.rpm if isinstance(command, RotorSpeeds) else drone.motors.autopilot.rpm  # type: ignore[union-attr]
            return (drone, memory), (*before.state.flat(), *(each / hover for each in rpm))

        return Recurrence(one_step, self._packing(plant), steps)
