"""Every release must open these two files, whole. Never make them again."""

import numpy as np
import pytest

from quadmimic import NNControl
from quadmimic.dataset import load_dataset


def test_the_model_gives_the_commands_that_it_gave(root, hover):
    controller = NNControl(root / "tests/data/model_v1.h5")
    rpm = [controller.computeControlFromState(1 / 48, hover, [0.1, -0.05, 1.02], [0, 0, 0.1])[0] for _ in range(3)]
    assert rpm[-1] == pytest.approx([15440.47, 15428.89, 15417.74, 15434.51], abs=0.05)


def test_the_dataset_holds_what_it_held(root):
    dataset = load_dataset(root / "tests/data/dataset_v1.h5")
    assert (dataset.hash, dataset.frame().shape) == ("8544e7adf2c3821b", (432, 36))
    assert np.isfinite(dataset.flights[0].states).all()
