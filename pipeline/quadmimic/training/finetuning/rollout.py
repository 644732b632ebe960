"""One segment of flight in the twin and the gradient of its objective, as one compiled function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from quadmimic.maths.tensors import TENSORS, as_tensors, compiled, limit_gradient, tf
from quadmimic.physics import twin
from quadmimic.physics.state import Reference, State
from quadmimic.simulation.flight import measure
from quadmimic.training.finetuning import objective
from quadmimic.training.finetuning.episodes import Segment
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.students import Student

# On the change in one drone's summed objective per hover speed of command. Every feedback loop passes
# through the command, so this stops one tumbling drone's exploding gradient from drowning the batch.
GRADIENT_LIMIT = 10.0
PROBE = 0.12  # in the logarithm of a gain


def at_rest(student: Student, segment: Segment) -> tuple[twin.Drone, Any]:
    batch = segment.start.shape[1]
    start = State.of(tf.unstack(segment.start))
    # The one-step-old frame is left out: it costs a third more, and moves a closed loop by microns.
    drone = twin.launch(segment.draws.plant(student.airframe), start, old_frame=False)
    return as_tensors(drone, batch), student.rest(start, batch)


def compile_rollout(student: Student, settings: Finetuning) -> Callable[[Any, Segment], tuple]:
    """`(carried, segment) -> (carried, final states, terms, gradients)`."""
    hover = student.airframe.hover_rpm

    def fly(carried: Any, segment: Segment) -> tuple[Any, Any, Any]:
        steps, _, batch = segment.targets.shape
        plant, pilot = segment.draws.plant(student.airframe, floor=False), student.pilot()
        noise = tf.random.stateless_normal((steps, 12, batch), segment.seed) * segment.draws.noise

        def advance(step: Any, carried: Any, states: Any, commands: Any) -> tuple:
            drone, memory = carried
            seen = measure(TENSORS, drone.state, tf.unstack(noise[step]))
            rpm, memory = pilot(memory, seen, Reference.of(tf.unstack(segment.targets[step])))
            command = limit_gradient(tf.stack(rpm) / hover, GRADIENT_LIMIT / (steps * batch))
            states, commands = (states.write(step, tf.stack(drone.state.flat())), commands.write(step, command - 1))
            rpm = tuple(tf.unstack(command * hover))
            drone = twin.step(TENSORS, plant, drone, rpm, student.rate, segment.draws.push, segment.periods[step])
            return step + 1, (drone, _like(carried[1], memory)), states, commands

        logs = (tf.TensorArray(tf.float32, steps, element_shape=(n, batch)) for n in (13, len(plant.hover)))
        _, carried, states, commands = tf.while_loop(
            lambda *_: True, advance, (0, carried, *logs), maximum_iterations=steps
        )
        return carried, states.stack(), commands.stack()

    def rollout(carried: Any, segment: Segment) -> tuple:
        def restarted(fresh: Any, old: Any) -> Any:
            return tf.where(tf.reshape(segment.restart > 0, [-1] + [1] * (len(old.shape) - 1)), fresh, old)

        carried = tf.nest.map_structure(restarted, at_rest(student, segment), carried)
        with tf.GradientTape() as tape:
            carried, states, commands = fly(carried, segment)
            terms = objective.terms(settings.objective, segment, states, commands)
            terms["memory"] = settings.objective.memory * student.persistence()
            total = tf.add_n(list(terms.values()))
        gradients = tape.gradient(total, student.variables) if student.differentiable else []
        return carried, tf.stack(carried[0].state.flat()), terms, gradients

    return compiled(rollout)


def probe(student: Student, rollout: Callable, carried: Any, segment: Segment) -> tuple:
    """A rollout whose gradient is estimated from two flights of the segment, either side of the variables."""
    (variable,) = student.variables
    centre = variable.numpy()
    direction = np.random.default_rng(segment.seed).choice([-1, 1], centre.shape).astype(np.float32)
    totals = []
    for side in (1, -1):
        variable.assign(centre + side * PROBE * direction)
        after, final, terms, _ = rollout(carried, segment)
        totals.append(sum(map(float, terms.values())))
    variable.assign(centre)
    return after, final, terms, [direction * np.float32(np.tanh(np.log(totals[0] / totals[1])))]


def _like(template: Any, values: Any) -> Any:
    """A loop must carry tensors of fixed shapes, where a pure step may return a plain number."""
    return tf.nest.map_structure(lambda old, new: tf.broadcast_to(new, old.shape), template, values)
