"""Compiled code must give what NumPy gives, or the tracer must raise."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic.maths import ARRAYS
from quadmimic.maths.compiled import SHORT_ARRAYS, Compiled

OPERATIONS = [
    lambda xp, a, b, c: a + b,
    lambda xp, a, b, c: a - b,
    lambda xp, a, b, c: a * b,
    lambda xp, a, b, c: a / (1.5 + b * b),
    lambda xp, a, b, c: 2.0 / (1.0 + abs(a)) - b,
    lambda xp, a, b, c: -a,
    lambda xp, a, b, c: (1.0 + a * a) ** 0.5,
    lambda xp, a, b, c: (1.0 + a * a) ** -1.5 + b**0,
    lambda xp, a, b, c: xp.sin(a) ** 3,
    lambda xp, a, b, c: xp.cos(a) * 0 + 1 * b - 0,
    lambda xp, a, b, c: xp.exp(xp.clip(a, -2.0, 1.0)),
    lambda xp, a, b, c: xp.log(1.0 + xp.sqrt(a * a + 0.1)),
    lambda xp, a, b, c: xp.floor(a + 0.123),
    lambda xp, a, b, c: xp.arctan2(a + 0.321, b),
    lambda xp, a, b, c: xp.minimum(a, xp.maximum(b, c)),
    lambda xp, a, b, c: xp.where(a < b, c, a),
    lambda xp, a, b, c: xp.where(a > 0.25, 1.0, -1.0),
    lambda xp, a, b, c: xp.where(a > b, c, c),
]


def random_function(seed):
    """Forty operations on two inputs, the timestep, constants and each other's results."""

    def function(xp, inputs, dt):
        rng, values = np.random.default_rng(seed), [*inputs, dt, 0.7, -2.0]
        for _ in range(40):
            operands = (values[index] for index in rng.integers(len(values), size=3))
            values.append(OPERATIONS[rng.integers(len(OPERATIONS))](xp, *operands))
        return tuple(values[-12:]), (inputs[0], 3.0)

    return function


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("drones", [3, SHORT_ARRAYS + 1])
def test_compiled_code_gives_what_numpy_gives(seed, drones):
    function, rng = random_function(seed), np.random.default_rng(seed)
    compiled, results = Compiled(function), []
    for dt in (0.02, 0.02, 0.5):
        inputs = tuple(rng.normal(0, 1, (2, drones)))
        expected = np.broadcast_arrays(inputs[0], *function(ARRAYS, inputs, dt)[0])[1:]
        results.append((compiled.at(drones, (inputs,), dt)(inputs)[0], expected))
        alone = (float(inputs[0][1]), float(inputs[1][1]))
        assert_allclose(compiled.at(None, (alone,), dt)(alone)[0], np.array(expected)[:, 1], rtol=1e-9, atol=1e-12)
    for actual, expected in results:  # at the end, as no later call may write into an earlier result
        assert_allclose(np.broadcast_arrays(expected[0], *actual)[1:], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, a: xp.where(a == 0, 1.0, a),
        lambda xp, a: xp.where(a != 0, 1.0, a),
        lambda xp, a: xp.where(a >= 0, 1.0, a),
        lambda xp, a: a**0.3,
        lambda xp, a: a**a,
        lambda xp, a: 2.0**a,
        lambda xp, a: a % 2,
        lambda xp, a: max(a, 0.0),
        lambda xp, a: 1.0 if a else 0.0,
        lambda xp, a: np.sqrt(a),
    ],
)
def test_what_cannot_be_recorded_raises(function):
    with pytest.raises(TypeError):
        Compiled(lambda xp, a, dt: function(xp, a)).at(None, (1.0,), 0.1)


def doubled(xp, value, dt):
    return 2 * value


def test_compiled_code_can_be_sent_to_a_worker():
    compiled = Compiled(doubled)
    assert compiled.at(None, (1.0,), 0.1)(4.0) == 8.0
    assert pickle.loads(pickle.dumps(compiled)).at(None, (1.0,), 0.1)(5.0) == 10.0
