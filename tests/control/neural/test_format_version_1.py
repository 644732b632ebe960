"""Every release must open these two files, whole. Never make them again."""

import numpy as np
import pytest

from quadmimic import NNControl
from quadmimic.dataset import load_dataset
from quadmimic.evaluation.scenario import Rig
from quadmimic.simulation.flight import resting_at


def test_the_model_gives_the_commands_that_it_gave(root, hover):
    controller = NNControl(root / "tests/data/model_v1.h5")
    rpm = [controller.computeControlFromState(1 / 48, hover, [0.1, -0.05, 1.02], [0, 0, 0.1])[0] for _ in range(3)]
    assert rpm[-1] == pytest.approx([15440.47, 15428.89, 15417.74, 15434.51], abs=0.05)


def test_the_model_failed_validation_and_opens_with_a_warning(root, caplog):
    assert NNControl(root / "tests/data/model_v1.h5").model.failed and "failed validation" in caplog.text


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("tests/data/model_v1.h5", [[-0.0006, 0.001, 1.0409], [-0.0157, 0.0164, 1.1452], [-0.3105, 0.2342, 1.4999]]),
        ("imitation", [[0.0235, -0.012, 1.0422], [0.1153, -0.0561, 1.0718], [0.1974, -0.0984, 1.0945]]),
        ("agile", [[0.1366, -0.0685, 1.0874], [0.198, -0.1001, 1.0995], [0.1999, -0.1, 1.1]]),
    ],
)
def test_a_model_flies_a_step_as_it_did(root, cf2x, model, expected):
    rig = Rig(NNControl(root / model if "/" in model else model), cf2x, 48)
    flights = rig.fly(rig.hold(1.1, 0.2, -0.1, 1.1, 0.2), resting_at(0.0, 0.0, 1.0, 0.0))
    assert flights.states[[12, 24, 48], :3, 0] == pytest.approx(np.array(expected), abs=2e-4)


def test_the_dataset_holds_what_it_held(root):
    dataset = load_dataset(root / "tests/data/dataset_v1.h5")
    assert (dataset.hash, dataset.frame().shape) == ("8544e7adf2c3821b", (432, 36))
    assert np.isfinite(dataset.flights[0].states).all()
