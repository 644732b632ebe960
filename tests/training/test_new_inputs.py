"""A stored network is fine-tuned with today's inputs, whichever it was made with."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from quadmimic import NNControl
from quadmimic.architectures import keras_models
from quadmimic.control.geometric.correction import INPUT_NAMES
from quadmimic.control.neural.model import load_model
from quadmimic.training.finetuning.enrolment import student_for
from quadmimic.training.finetuning.settings import Finetuning


def test_an_input_that_a_model_lacks_starts_with_zero_weights(root, hover):
    stored = load_model(root / "tests/data/universal_v2.h5")
    lacking, *names = stored.design.input_names
    whole = keras_models.from_bytes(stored.content)
    narrow, (first, *others) = keras_models.reshaped(whole, len(names), 0), whole.get_weights()
    narrow.set_weights([first[1:], *others])
    before = NNControl(
        load_model(replace(stored.design, input_names=tuple(names)).attach(keras_models.to_bytes(narrow)))
    )

    student, _ = student_for(before, Finetuning(), 100, "rpm")
    after = NNControl(load_model(student.file({})))
    assert after.model.design.input_names == INPUT_NAMES
    assert not after.model.layers[0].kernel[INPUT_NAMES.index(lacking)].any()
    for speed in np.linspace(0, 1, 12):
        arguments = (0.01, hover, [0.2, 0, 1.1], [0, 0, 0.1], [speed, 0, 0])
        expected = before.computeControlFromState(*arguments)[0]
        assert_allclose(after.computeControlFromState(*arguments)[0], expected, atol=0.05)
