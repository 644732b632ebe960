"""Compiled code must give what NumPy gives, or the tracer must raise."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic.maths import ARRAYS, FLOATS, compiled, native
from quadmimic.maths.compiled import Compiled

BATCHES = (1, 2, 3, 8, 13, 37)  # fewer drones than a vector has lanes, whole vectors, and a part left over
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


@pytest.fixture(params=["machine code", "optimised machine code", "Python"])
def back_end(request, monkeypatch):
    monkeypatch.setattr(compiled, "HAS_LLVM", request.param != "Python")
    monkeypatch.setattr(native, "OPTIMISED_FROM", 0 if "optimised" in request.param else np.inf)


@pytest.mark.parametrize("seed", range(40))
def test_compiled_code_gives_what_numpy_gives(back_end, seed):
    function, rng, drones = random_function(seed), np.random.default_rng(seed), BATCHES[seed % len(BATCHES)]
    code, results = Compiled(function), []
    for dt in (0.02, 0.02, 0.5):
        inputs = tuple(rng.normal(0, 1, (2, drones)))
        expected = np.broadcast_arrays(inputs[0], *function(ARRAYS, inputs, dt)[0])[1:]
        results.append((code.at(drones, (inputs,), dt)(inputs)[0], expected))
        alone = (float(inputs[0][-1]), float(inputs[1][-1]))
        assert_allclose(code.at(None, (alone,), dt)(alone)[0], np.array(expected)[:, -1], rtol=1e-9, atol=1e-12)
    for actual, expected in results:  # at the end, as no later call may write into an earlier result
        assert_allclose(np.broadcast_arrays(expected[0], *actual)[1:], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("drones", [1, 5, 19])
def test_a_networks_rows_are_what_numpy_gives(back_end, drones):
    rng = np.random.default_rng(drones)
    kernel, bias = rng.normal(0, 0.5, (7, 13)).astype(np.float32), rng.normal(size=13).astype(np.float32)

    def layer(xp, number, memory, dt):
        rows = xp.rows
        sums = rows.matmul(rows.join((rows.stack((number, 0.5, number * dt)), memory)), kernel) + bias
        gate = 1.0 / (1.0 + rows.exp(-sums[..., :4]))
        return tuple(rows.unstack(rows.maximum(sums[..., 8:], 0.0))), gate * rows.tanh(sums[..., 4:8]) - 0.1 * memory

    code, nests = Compiled(layer), (rng.normal(size=drones), rng.normal(size=(drones, 4)).astype(np.float32))
    alone = (float(nests[0][0]), nests[1][0])
    for xp, count, given in ((ARRAYS, drones, nests), (FLOATS, None, alone)):
        for actual, expected in zip(code.at(count, given, 0.1)(*given), layer(xp, *given, 0.1), strict=True):
            assert_allclose(actual, expected, atol=1e-5)


def test_each_drone_may_have_its_own_constant_and_its_own_nan(back_end):
    limits, values = np.arange(5.0), np.array([3.0, np.nan, -1.0, 9.0, 2.0])
    code = Compiled(lambda xp, a, dt: xp.exp(xp.clip(a, -limits, limits)))
    assert_allclose(code.at(5, (values,), 0.1)(values), np.exp([0.0, np.nan, -1.0, 3.0, 2.0]), rtol=1e-12)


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
    code = Compiled(doubled)
    assert code.at(None, (1.0,), 0.1)(4.0) == 8.0
    assert pickle.loads(pickle.dumps(code)).at(None, (1.0,), 0.1)(5.0) == 10.0
