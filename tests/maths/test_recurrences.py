import numpy as np
from numpy.testing import assert_allclose

from quadmimic.maths.recurrences import Packing, Recurrence
from quadmimic.maths.tensors import compiled, tf

STEPS, DRONES, UNITS = 6, 5, 3


def test_the_way_back_gives_tensorflows_own_gradient():
    rng = np.random.default_rng(0)
    kernel = tf.Variable(rng.normal(size=(UNITS, UNITS)).astype(np.float32))
    pushes, slopes = (tf.constant(rng.normal(size=(STEPS, n, DRONES)), tf.float32) for n in (1, 2))

    def step(index, nest):
        (position, _), row = nest
        row = tf.tanh((row + position[:, None]) @ kernel)
        return ((position + row[:, 0] * pushes[index, 0], 1.0), row), (position, row[:, 1])

    packing = Packing(((0.0, 0.0), np.zeros(UNITS)), DRONES)
    start, recurrence = tf.constant(rng.normal(size=packing.shape), tf.float32), Recurrence(step, packing, STEPS)
    end, starts, outputs = compiled(lambda: recurrence.run(start, outputs=2))()
    (gradient,) = compiled(lambda: recurrence.gradients(starts, slopes, [kernel]))()

    with tf.GradientTape() as tape:
        nest, expected = packing.nest(packing.unpack(start)), []
        for index in range(STEPS):
            nest, output = step(index, nest)
            expected.append(tf.stack(output))
        loss = tf.reduce_sum(slopes * tf.stack(expected))
    assert_allclose(outputs, expected, atol=1e-4)
    assert_allclose(end, packing.pack(packing.tensors(nest)), atol=1e-4)
    assert_allclose(gradient, tape.gradient(loss, kernel), rtol=1e-3, atol=1e-4)
