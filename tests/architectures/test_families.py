from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import NNControl, QuadmimicError
from quadmimic.architectures import keras_models
from quadmimic.architectures.padding import Padding
from quadmimic.architectures.shapes import ACTIVATIONS, FAMILIES, Network, Space
from quadmimic.control.foreign import aviary_rows
from quadmimic.control.neural.features import Features
from quadmimic.dataset.store import from_paper_states
from quadmimic.dataset.windows import make_examples
from quadmimic.training.recipe import load_recipe


def random_network(family, rng):
    sizes = [tuple(rng.integers(3, 12, rng.integers(1, 3)).tolist()) for _ in range(3)]
    return Network(family, *sizes, *map(str, rng.choice(ACTIVATIONS, 2)), exact_hover=bool(rng.integers(2)))


def flown_and_inputs(model, flight, steps=90):
    """NNControl's scaled commands along a stored flight, and the dataset's inputs had it flown there."""
    controller, design = NNControl(model), model.design
    rows = aviary_rows(from_paper_states(flight.states[:steps].T), np.zeros((4, steps)))
    pairs = zip(rows, flight.targets, strict=False)
    rpm = np.array(
        [controller.computeControlFromState(1 / 48, s, t[:3], [0, 0, t[3]], t[4:7], t[7:10])[0] for s, t in pairs]
    )
    its = replace(flight, states=flight.states[:steps], targets=flight.targets[:steps], labels=rpm, applied=rpm)
    return design.scales.outputs_for(rpm), make_examples([its], design.features, design.scales, 48).inputs


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", FAMILIES)
def test_nn_control_equals_keras_on_a_whole_flight(random_model, dataset, family, seed):
    rng = np.random.default_rng([seed, FAMILIES.index(family)])
    network, features = random_network(family, rng), Features("errors", family == "ann_feedback", bool(seed))
    model, _ = random_model(network, features, window=64, seed=seed)
    flown, inputs = flown_and_inputs(model, dataset.flights[seed])
    assert_allclose(flown, keras_models.from_bytes(model.content)(inputs[None])[0], atol=1e-4)
    assert model.multiply_adds == network.multiply_adds(len(features.names), 64)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_network_is_the_same_function_inside_its_frame(random_model, family):
    rng = np.random.default_rng(FAMILIES.index(family))
    network, features = random_network(family, rng), Features()
    space = Space(dense_layers=(1, 3), lstm_units=(3, 12, 1), filters=(3, 12, 1), dense_units=(3, 12, 1))
    inputs = rng.normal(size=(2, 12, len(features.names))).astype(np.float32)
    template = space.template(network, inputs.shape[-1], 8)
    assert template.dense_units == (12, 12, 12)
    padding, own = Padding(network, template, inputs.shape[-1], 8), random_model(network, features)[1]
    roomy = keras_models.build(template, inputs.shape[-1], 8, seed=0)
    roomy.set_weights(padding.pad(own.get_weights()))
    for spare in roomy.layers[len(own.layers) - 1 : -1]:
        spare.activation = None
    assert_allclose(roomy(inputs), own(inputs), atol=1e-5)
    assert all(map(np.array_equal, padding.strip(roomy.get_weights()), own.get_weights(), strict=True))


def test_a_paper_model_runs_afresh_on_each_window(random_model, dataset):
    model, network = random_model(
        random_network("clstm", np.random.default_rng(0)), Features("absolute"), streaming=False
    )
    flown, inputs = flown_and_inputs(model, dataset.flights[0])
    windows = np.array([inputs[end - 8 : end] for end in range(8, len(inputs) + 1)])
    assert_allclose(flown[7:], network(windows)[:, -1], atol=1e-4)


def test_table_13_has_the_papers_size():
    recipe = load_recipe("table13")
    assert keras_models.build(recipe.network, len(recipe.features.names), 64, 0).count_params() == 1_644_452


class Widest:
    def Int(self, name, least, most, step=1):
        return most

    def Float(self, name, least, most, sampling):
        return most

    def Choice(self, name, values):
        return values[0]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_search_stays_under_the_cap(family):
    assert Space().draw(Widest(), Network(family), 20, 64).multiply_adds(20, 64) <= Space().max_multiply_adds
    with pytest.raises(QuadmimicError, match="narrowest"):
        Space(max_multiply_adds=500).draw(Widest(), Network(family), 20, 64)
