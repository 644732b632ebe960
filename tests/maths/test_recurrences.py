"""The gradient that is recorded on a tape must be TensorFlow's, and the slope of the function itself."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic.maths import ARRAYS
from quadmimic.maths.gradients import GradientTape
from quadmimic.maths.native import Kernel
from quadmimic.maths.recurrences import Recurrence
from quadmimic.maths.tensors import TENSORS, tf

STEPS, DRONES, UNITS = 6, 21, 3
MATRIX = np.array([[0.5, -1.0, 0.25], [2.0, 0.125, -0.75]])

OPERATIONS = {
    "add": lambda xp, a, b: a + b + a,
    "subtract": lambda xp, a, b: (1.0 - a) - b,
    "multiply": lambda xp, a, b: a * b * a,
    "divide": lambda xp, a, b: a / (2.0 + b * b) + 1.0 / (1.0 + a * a),
    "abs": lambda xp, a, b: abs(a) * -b,
    "sqrt": lambda xp, a, b: xp.sqrt(1.0 + a * a) + (1.0 + b * b) ** -1.5,
    "sin and cos": lambda xp, a, b: xp.sin(a) + xp.cos(b),
    "exp and log": lambda xp, a, b: xp.exp(a) + xp.log(1.0 + b * b),
    "floor": lambda xp, a, b: xp.floor(a) * b + a,
    "arctan2": lambda xp, a, b: xp.arctan2(a, b),
    "minimum": lambda xp, a, b: xp.minimum(a, b) + xp.minimum(0.5, a),
    "maximum": lambda xp, a, b: xp.maximum(a, b) + xp.maximum(b, 0.5),
    "where": lambda xp, a, b: xp.where(a < b, a * a, b) + xp.where(a > 0.0, 1.0, b),
    "matmul and tanh": lambda xp, a, b: sum(
        xp.rows.unstack(xp.rows.tanh(xp.rows.matmul(xp.rows.stack((a, b)), MATRIX)))
    ),
    "join and slice": lambda xp, a, b: sum(
        xp.rows.unstack(xp.rows.exp(xp.rows.join((xp.rows.stack((a, b)), xp.rows.stack((a * b, b))))[..., 1:3]))
    ),
}  # fmt: skip
DOUBLES = replace(ARRAYS, rows=replace(ARRAYS.rows, stack=lambda numbers: np.stack(numbers, axis=-1)))


def recorded_slopes(function, point):
    """[2, drones]: the slopes of `function(tape, a, b)` on both, as machine code works them out."""
    tape, slopes = GradientTape(), np.empty_like(point)
    inputs = (tape.input("a"), tape.input("b"))
    found, _ = tape.gradients([(function(tape, *inputs), tape.input("one"))], inputs, [])
    outputs = tuple(0.0 if each is None else each for each in found)
    Kernel(tape, [inputs, (tape.input("one"),)], [outputs], DRONES)(point, np.ones(DRONES), slopes)
    return slopes


@pytest.fixture
def point():
    return np.random.default_rng(0).normal(size=(2, DRONES))


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operations_slopes_are_tensorflows_and_those_of_finite_differences(point, name):
    function = OPERATIONS[name]
    slopes = recorded_slopes(lambda tape, a, b: function(tape.maths, a, b), point)
    nudges = 1e-6 * np.eye(2)[..., None]
    differences = [function(DOUBLES, *(point + each)) - function(DOUBLES, *(point - each)) for each in nudges]
    assert_allclose(slopes, np.divide(differences, 2e-6), rtol=1e-6, atol=1e-8)
    with tf.GradientTape() as tape:
        tape.watch(given := tf.constant(point, tf.float32))
        result = function(TENSORS, *tf.unstack(given))
    assert_allclose(slopes, tape.gradient(result, given), rtol=1e-4, atol=1e-5)


def test_a_gradient_can_be_stopped_or_limited(point):
    slopes = recorded_slopes(lambda tape, a, b: tape.maths.stop_gradient(a) * tape.limit_gradient(b, 0.5), point)
    assert_allclose(slopes, [np.zeros(DRONES), point[0].clip(-0.5, 0.5)])


def test_the_way_back_through_the_steps_gives_tensorflows_gradient():
    rng = np.random.default_rng(0)

    def draw(*shape):
        return rng.normal(size=shape).astype(np.float32)

    def step(xp, kernel, bias, carried, given, fixed):
        (position, clock), row, rows = *carried, xp.rows
        row = rows.tanh(rows.matmul(rows.join((row, rows.stack((position, clock)))), kernel) + bias)
        first, second, _ = rows.unstack(row)
        return ((position + first * given[0] * fixed[0], xp.floor(clock) + 1.0), row), (position, second)

    weights, start = [draw(UNITS + 2, UNITS), draw(UNITS)], draw(2 + UNITS, DRONES)
    given, fixed, slopes = draw(STEPS, 1, DRONES), draw(1, DRONES), draw(STEPS, 2, DRONES)
    templates = (((0.0, 0.0), np.zeros(UNITS)), (0.0,), (0.0,))
    recurrence = Recurrence(lambda tape, *nests: step(tape.maths, *weights, *nests), *templates, weights, DRONES)
    weights[0] *= 0.3  # in place, as an optimizer's update is
    carried, log = recurrence.run(start, given, fixed)

    variables, nest, expected = list(map(tf.Variable, weights)), recurrence.packing.unpack(start), []
    with tf.GradientTape() as tape:
        nest = tf.nest.map_structure(tf.constant, nest)
        for now in given:
            nest, logged = step(TENSORS, *variables, nest, now, fixed)
            expected.append(tf.stack(logged))
        loss = tf.reduce_sum(slopes * tf.stack(expected))
    assert_allclose(log, expected, atol=1e-4)
    assert_allclose(carried[-1], recurrence.packing.pack(nest, DRONES), atol=1e-4)
    gradients = recurrence.gradients(carried, given, fixed, slopes)
    for ours, theirs in zip(gradients, tape.gradient(loss, variables), strict=True):
        assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
