"""Files damaged at random give a result or our own error, and nothing else."""

import numpy as np
import pytest

from quadmimic import NNControl, QuadmimicError
from quadmimic.base.recipes import NAMED_RECIPES
from quadmimic.dataset import load_dataset
from quadmimic.dataset.importing import import_logs
from quadmimic.evaluation.flight_files import log_text
from quadmimic.evaluation.viewing import fly_along
from quadmimic.paths import load_trajectory
from quadmimic.physics.airframe import SHIPPED_AIRFRAMES, load_airframe
from quadmimic.training.recipe import load_recipe


def refusals(content, path, read, count, reach=None):
    rng, refused = np.random.default_rng(0), 0
    for number in range(count):
        damaged = bytearray(content)
        if number % 5 == 0:
            del damaged[rng.integers(len(damaged)) :]
        else:
            for place in rng.integers(reach or len(damaged), size=rng.integers(1, 5)):
                damaged[place] = rng.choice(list(b'0123456789-e.,;"[]\n x\xff'))
        path.write_bytes(damaged)
        try:
            read(path)
        except QuadmimicError:
            refused += 1
    return refused


def test_a_model_that_opens_is_unharmed(root, tmp_path, hover):
    def command(path):
        return NNControl(path).computeControlFromState(1 / 48, hover + 0.1, [0, 0, 1])[0].tolist()

    def fly(path):
        assert command(path) == expected

    expected = command(root / "tests/data/model_v1.h5")
    assert refusals((root / "tests/data/model_v1.h5").read_bytes(), tmp_path / "a.h5", fly, 300) > 60


def test_a_dataset_that_opens_is_unharmed(root, tmp_path):
    def load(path):
        assert load_dataset(path).hash == expected

    expected = load_dataset(root / "tests/data/dataset_v1.h5").hash
    assert refusals((root / "tests/data/dataset_v1.h5").read_bytes(), tmp_path / "a.h5", load, 300, reach=9000) > 60


@pytest.mark.parametrize(
    ("source", "read"), [(NAMED_RECIPES / "paper.toml", load_recipe), (SHIPPED_AIRFRAMES / "x2.toml", load_airframe)]
)
def test_toml(tmp_path, source, read):
    assert refusals(source.read_bytes(), tmp_path / "a.toml", read, 300) > 100


def test_csv(tmp_path):
    waypoints = b"t,x,y,z,yaw\n0,0,0,1,0\n1.5,0.5,0,1,0.2\n3,0.5,0.5,1.5,0.4\n"
    assert refusals(waypoints, tmp_path / "a.csv", lambda path: load_trajectory(path, 48), 300) > 100
    (tmp_path / "log.csv").write_text(log_text(fly_along("dslpid_retuned", "noise", 2.5)))
    assert refusals((tmp_path / "log.csv").read_bytes(), tmp_path / "a.csv", lambda path: import_logs([path]), 150) > 50
