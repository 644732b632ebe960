import numpy as np

from quadmimic.maths.tensors import compiled, keras, tf
from quadmimic.training.soap import Soap


def test_it_beats_adam_on_correlated_inputs_and_ignores_a_gradient_that_is_not_finite():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(256, 12)) * np.geomspace(1, 0.01, 12) @ np.linalg.qr(rng.normal(size=(12, 12))).Q
    inputs, labels = inputs.astype(np.float32), (inputs @ rng.normal(size=(12, 3)) + 0.5).astype(np.float32)
    kernel, bias = keras.Variable(np.zeros((2, 6, 3), np.float32)), tf.Variable(tf.zeros(3))
    soap = Soap([kernel, bias], clip=1.0, mean_decay=0.9, square_decay=0.95)

    @compiled
    def update(learning_rate, poison):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(inputs @ tf.reshape(kernel, (12, 3)) + bias - labels))
        soap.apply(tape.gradient(loss, [kernel, bias], output_gradients=poison), learning_rate)
        return loss

    def final_loss(after_each):
        soap.reset()
        for variable in (kernel, bias):
            variable.assign(tf.zeros(variable.shape))
        for rate in np.linspace(0.05, 0, 300, dtype=np.float32):
            loss = update(rate, np.float32(1))
            after_each()
        return float(loss)

    assert final_loss(soap.refresh) < final_loss(lambda: None) / 3  # never turned, it is Adam

    before = [variable.numpy() for variable in (kernel, bias, *soap.variables)]
    update(np.float32(0.05), np.float32("nan"))
    for variable, value in zip((kernel, bias, *soap.variables), before, strict=True):
        np.testing.assert_array_equal(variable.numpy(), value)
