"""Every release must open these two files, whole. Never make them again."""

import pytest

from quadmimic import NNControl
from quadmimic.dataset import load_dataset


@pytest.mark.parametrize(
    ("output", "expected"),
    [("rpm", [2851.231, 5542.138, 6698.852, 6835.631, 4913.254, 3159.232]), ("rates", [10.04, 0.249, 2.334, 0.034])],
)
def test_the_model_gives_the_commands_that_it_gave(root, hover, output, expected):
    controller = NNControl(root / "tests/data/model_v2.h5", airframe="firefly", output=output)
    for step in range(8):
        hover[10] = hover[14] = 0.02 * step
        targets = ([0.1, -0.05, 1.02], [0, 0, 0.1], [0.001 * step**2, 0, 0])
        commands = controller.computeControlFromState(0.01, hover, *targets)[0]
    assert commands == pytest.approx(expected, rel=1e-5, abs=1e-3)


def test_the_dataset_holds_what_it_held(root):
    dataset = load_dataset(root / "tests/data/dataset_v2.h5")
    assert (dataset.hash, dataset.frame().shape) == ("cf24ecc8eac78984", (225, 45))
    assert dataset.airframe.falling_lag == 0.2494 and dataset.frame().target_jx.abs().max() > 0
