"""One segment of flight in the twin and the gradient of its objective, as one compiled function."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths import Number, add, scale
from quadmimic.maths.tensors import TENSORS, compiled, limit_gradient, tf
from quadmimic.maths.tracing import leaves, map_leaves
from quadmimic.physics import twin
from quadmimic.physics.airframe import GRAVITY, MIN_PHYSICS_RATE
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.state import Command, Reference, RotorSpeeds, State
from quadmimic.simulation.loop import Moment, close_loop
from quadmimic.training.finetuning import objective
from quadmimic.training.finetuning.episodes import Segment, Stakes, unpack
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
    carried: Any  # [numbers, drones]: the drones and their memories. The first 13 rows are the state.
    terms: dict[str, Any]
    gradients: list


class Rollout:
    """Call it with what the last segment left, or None, and the next segment."""

    def __init__(
        self,
        student: Student,
        settings: Finetuning,
        output: str,
        names: Callable[[Any], tuple[Aircraft, Stakes]],
        own_terms: dict[str, Term],
        learns: bool = True,
    ) -> None:
        self._student, self._settings, self._output, self._names = student, settings, output, names
        self._own_terms, self._learns = own_terms, learns and student.differentiable
        self._compiled = compiled(self.run)

    def __call__(self, carried: Any, segment: Segment) -> Result:
        if carried is None:  # every flight restarts, so only the shape matters
            aircraft, _ = self._names(segment.table)
            sizes = (np.size(each) if np.ndim(each) else 1 for each in leaves(self._student.rest()))
            rows = len(list(leaves(twin.launch(self._plant(aircraft), State())))) + sum(sizes)
            carried = tf.zeros((rows, segment.table.shape[1]))
        return self._compiled(carried, segment)

    def run(self, carried: Any, segment: Segment) -> Result:
        aircraft, stakes = self._names(tf.unstack(segment.table))
        plant = self._plant(aircraft)
        drone = twin.launch(plant, aircraft.start, speeds=tuple(aircraft.start_speed * rpm for rpm in plant.hover))
        fresh = (drone, self._student.rest())
        carried = tf.where(stakes.restart > 0, _stacked(fresh, carried.shape[1]), carried)
        with tf.GradientTape(watch_accessed_variables=self._learns) as tape:
            after, flown = self._fly(_split(fresh, carried), plant, aircraft, stakes, segment)
            terms = objective.terms(self._settings.objective, self._own_terms, stakes, segment.time_weights, flown)
            total, terms = objective.total(terms)
            terms["memory"] = self._settings.objective.memory * self._student.persistence()
            total += terms["memory"]
        gradients = []
        if self._learns:
            gradients = tape.gradient(total, self._student.variables, unconnected_gradients="zero")
        return Result(_stacked(after, carried.shape[1]), terms, gradients)

    def probe(self, carried: Any, segment: Segment) -> Result:
        """With a gradient estimated from two flights of the segment, either side of the variables."""
        (variable,) = self._student.variables
        centre = variable.numpy()
        direction = np.random.default_rng(segment.seed).choice([-1, 1], centre.shape).astype(np.float32)
        totals = []
        for side in (1, -1):
            variable.assign(centre + side * PROBE * direction)
            result = self(carried, segment)
            totals.append(sum(map(float, result.terms.values())))
        variable.assign(centre)
        return result._replace(gradients=[direction * np.float32(np.tanh(np.log(totals[0] / totals[1])))])

    def _plant(self, aircraft: Aircraft) -> Plant:
        airframe = aircraft.airframe
        if not any(self._student.airframe.linear_drag):
            airframe = airframe._replace(linear_drag=(0.0, 0.0, 0.0))  # a constant, so that its work is left out
        rate_loop = RateLoop(aircraft.knowledge.allocator, *aircraft.rate_loop) if self._output == "rates" else None
        plant = aircraft.draws.plant(airframe, floor=False)
        return replace(plant, max_delay=MAX_DELAY, centre=aircraft.centre, rate_loop=rate_loop)

    def _fly(self, carried: Any, plant: Plant, aircraft: Aircraft, stakes: Stakes, segment: Segment) -> tuple:
        steps, _, batch = segment.references.shape
        law, hover = self._student.law(aircraft.knowledge, self._output, stakes.period), plant.airframe.hover_rpm
        errors = tf.random.stateless_normal((steps, 12, batch), segment.seed) * tf.stack(aircraft.draws.noise)
        errors += segment.drifts
        units = tf.stack([hover] * len(plant.hover)) if self._output == "rpm" else tf.constant(RATES_UNITS)[:, None]

        def one_step(step: Any, carried: Any, log: Any) -> tuple:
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
            moment = Moment(reference, stakes.period, tf.unstack(errors[step]), push=push)
            drone, memory, command = close_loop(TENSORS, law, advance, before, memory, moment)
            rpm = command.rpm if isinstance(command, RotorSpeeds) else drone.motors.autopilot.rpm  # type: ignore[union-attr]
            row = tf.stack([*before.state.flat(), *(each / hover for each in rpm)])
            return step + 1, map_leaves(_shaped_like, carried, (drone, memory)), log.write(step, row)

        log = tf.TensorArray(tf.float32, steps, element_shape=(13 + len(plant.hover), batch))
        _, carried, log = tf.while_loop(lambda *_: True, one_step, (0, carried, log), maximum_iterations=steps)
        rows = tf.unstack(log.stack(), axis=1)
        return carried, Flown(State.of(rows[:13]), Reference.of(tf.unstack(segment.goals, axis=1)), tuple(rows[13:]))


def _shaped_like(old: Any, new: Number) -> Any:
    """A loop must carry tensors of fixed shapes, where a pure step may return a plain number."""
    return tf.broadcast_to(new, old.shape)


def _stacked(nest: Any, batch: int) -> Any:
    """[numbers, drones], from numbers and from a network's rows."""

    def rows(value: Any) -> Any:
        if len(getattr(value, "shape", ())) == 2 or isinstance(value, np.ndarray):
            return tf.transpose(tf.broadcast_to(value, (batch, value.shape[-1])))
        return tf.broadcast_to(tf.cast(value, tf.float32), (1, batch))

    return tf.concat(list(map(rows, leaves(nest))), axis=0)


def _split(template: Any, table: Any) -> Any:
    is_row = [isinstance(each, np.ndarray) for each in leaves(template)]
    sizes = [each.size if row else 1 for each, row in zip(leaves(template), is_row, strict=True)]
    parts = zip(tf.split(table, sizes), is_row, strict=True)
    return unpack(template, (tf.transpose(part) if row else part[0] for part, row in parts))
