"""Every release must open `model_v3.h5` whole. Never make it again. It holds `model_v2.h5`'s network and gains."""

import json
import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from quadmimic import NNControl, QuadmimicError, Reference, State
from quadmimic.control.geometric.gains import COLUMNS, GAIN_NAMES, default_schedule
from quadmimic.control.neural.model import load_model


@pytest.fixture
def stored(root):
    return root / "tests/data/model_v3.h5"


@pytest.fixture
def edited(stored, tmp_path):
    """Loads a copy in which `change` has been made to a list of names, and to the schedule along their `axis`."""

    def load(key, change, axis=None):
        with h5py.File(shutil.copy(stored, tmp_path / "edited.h5"), "r+") as file:
            group = file["quadmimic"]
            names = json.loads(group.attrs[key])
            group.attrs[key] = np.bytes_(json.dumps(change(names)))
            if axis:
                schedule = np.take(group["schedule"], [names.index(name) for name in change(names)], axis)
                del group["schedule"]
                group["schedule"] = schedule
        return load_model(tmp_path / "edited.h5").design

    return load


@pytest.mark.parametrize("output", ["rpm", "rates"])
def test_the_model_flies_as_its_version_2_does(stored, output):
    new, old = (NNControl(stored.with_stem(name), output=output) for name in ("model_v3", "model_v2"))
    for step in range(8):
        arguments = (State((0, 0, 1), velocity=(0.02 * step, 0, 0)), Reference((0.1, -0.05, 1.02), 0.1), 0.01)
        assert new.step(*arguments) == old.step(*arguments)


@pytest.mark.parametrize(("key", "axis"), [("gain_names", 1), ("schedule_columns", 2)])
def test_the_stored_order_does_not_matter(stored, edited, key, axis):
    assert_array_equal(edited(key, lambda names: names[::-1], axis).schedule, load_model(stored).design.schedule)


def test_a_missing_gain_gets_its_default_and_a_missing_slope_zero(stored, edited):
    expected, row = load_model(stored).design.schedule, GAIN_NAMES.index("tilt")
    assert (expected[:, row] != default_schedule()[:, row]).any()
    expected[:, row] = default_schedule()[:, row]
    assert_array_equal(edited("gain_names", lambda names: [x for x in names if x != "tilt"], 1).schedule, expected)
    schedule = edited("schedule_columns", lambda names: [x for x in names if x != "slowness"], 2).schedule
    assert schedule[0, row, COLUMNS.index("slowness")] == 0.0


@pytest.mark.parametrize("key", ["gain_names", "schedule_columns", "feature_names"])
def test_a_name_from_a_later_release_or_a_repeated_one_is_refused(edited, key):
    with pytest.raises(QuadmimicError, match="'novelty', that this release lacks"):
        edited(key, lambda names: ["novelty", *names[1:]])
    with pytest.raises(QuadmimicError, match="twice"):
        edited(key, lambda names: [names[1], *names[1:]])
