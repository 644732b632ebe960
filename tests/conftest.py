import os
from pathlib import Path

import h5py
import numpy as np
import pytest

from quadmimic.cli.main import main
from quadmimic.control.neural.model import DirectDesign, Scales, load_model
from quadmimic.dataset.collect import collect
from quadmimic.physics.airframe import load_airframe
from quadmimic.training.recipe import load_recipe

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def samples():
    folder = ROOT.parent / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the public samples are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def cf2x():
    return load_airframe("cf2x")


@pytest.fixture(scope="session")
def recordings():
    with h5py.File(ROOT / "tests/data/aviary_flights.h5") as file:
        return {name: {**group.attrs, **{key: group[key][()] for key in group}} for name, group in file.items()}


@pytest.fixture(scope="session")
def smoke():
    return load_recipe("smoke")


@pytest.fixture(scope="session")
def dataset(smoke):
    return collect(smoke.dataset)


@pytest.fixture(scope="session")
def dataset_file(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "flights.h5"
    dataset.save(path)
    return path


@pytest.fixture
def hover():
    """gym-pybullet-drones' 20 numbers, level at 1 m."""
    return np.array([0, 0, 1, 0, 0, 0, 1] + [0] * 13, float)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder, checks its exit status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        actual = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert actual == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture(scope="session")
def random_model(cf2x):
    """Makes a model, and its Keras network, with every weight random."""

    def make(network, features, window=8, streaming=True, seed=0):
        from quadmimic.architectures import keras_models

        rng, inputs = np.random.default_rng(seed), len(features.names)
        keras_model = keras_models.build(network, inputs, window, seed)
        keras_model.set_weights(
            [rng.normal(0, 0.8 / np.sqrt(w.size / w.shape[-1] + 3), w.shape) for w in keras_model.get_weights()]
        )
        scales = Scales(
            rng.normal(0, 0.1, inputs), rng.uniform(0.5, 2, inputs), np.full(4, cf2x.hover_rpm), 300 * cf2x.mixer.T
        )
        design = DirectDesign(cf2x, 48, features, scales, network.family, window, streaming)
        return load_model(design.attach(keras_models.to_bytes(keras_model))), keras_model

    return make
