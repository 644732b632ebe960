"""Every release must open these two files, whole. Never make them again."""

import numpy as np
import pytest

from quadmimic import NNControl
from quadmimic.control.geometric.gains import COLUMNS, GAIN_NAMES
from quadmimic.control.neural import network
from quadmimic.dataset import load_dataset
from quadmimic.maths.rows import ONE_ROW


def test_the_model_holds_the_network_and_gains_that_it_held(root):
    """Its commands follow today's law. `test_pinned_flights.py` holds it to how it flew."""
    model = NNControl(root / "tests/data/model_v2.h5").model
    inputs, state = (
        np.linspace(-1, 1, len(model.design.input_names), dtype=np.float32),
        network.rest_state(model.layers),
    )
    for _ in range(3):
        result, state = network.run(ONE_ROW, model.layers, inputs, state)
    assert result == pytest.approx([0.02707851, 0.02058634, -0.0466052, -0.01374378], rel=1e-4)
    gains = dict(zip(GAIN_NAMES, model.design.schedule.swapaxes(0, 1), strict=True))  # each is [levels, columns]
    assert np.exp(gains["tilt"][:, 0]) == pytest.approx([10.464084, 9.515119])
    assert gains["climb"][:, COLUMNS.index("slowness")] == pytest.approx([-0.1449873, -0.1148618])


def test_the_dataset_holds_what_it_held(root):
    dataset = load_dataset(root / "tests/data/dataset_v2.h5")
    assert (dataset.hash, dataset.frame().shape) == ("cf24ecc8eac78984", (225, 45))
    assert dataset.airframe.falling_lag == 0.2494 and dataset.frame().target_jx.abs().max() > 0
