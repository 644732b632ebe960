from dataclasses import fields
from math import log
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from quadmimic import QuadmimicError
from quadmimic.control.geometric.gains import GAIN_NAMES, Gains, default_schedule, load_schedule, scheduled
from quadmimic.control.geometric.schedule import Descriptors, describe
from quadmimic.control.neural import version_2
from quadmimic.maths import FLOATS

DATA = Path(__file__).parents[2] / "data"


def test_the_descriptors(knowledge):
    assert describe(FLOATS, knowledge, 0.01) == approx((log(1.6), log(0.5), log(2), log(2) / 2, log(2), log(1.8)))
    assert [describe(FLOATS, knowledge, dt).period for dt in (0.001, 1.0)] == approx([log(0.4), log(2)])
    weak = knowledge._replace(allocator=knowledge.allocator._replace(lift=1.1))
    assert describe(FLOATS, weak, 0.01).lift_weakness == approx(log(5))


def test_a_gain_follows_its_slopes():
    gains = scheduled(default_schedule()[0].tolist(), FLOATS, Descriptors(slowness=log(4)))
    assert (gains.climb, gains.cruise, gains.jerk_lead) == approx((1.5, 3.0, 0.04))


def test_the_defaults_are_the_released_untuned_gains():
    assert load_schedule("untuned") == approx(load_schedule(DATA / "geometric_untuned_v2.toml"))
    assert set(version_2.GAINS) <= set(GAIN_NAMES)


def test_no_two_stages_declare_one_name():
    declared = [name for stage in Gains.__mro__[:-1] for name in stage.__annotations__]
    assert sorted(declared) == sorted(each.name for each in fields(Gains))


def test_a_gain_that_a_file_lacks_gets_its_default(tmp_path):
    (tmp_path / "gains.toml").write_text("[rates]\ntilt = [5, 1, 0, 0, 0, 0, 0]\n")
    loaded = load_schedule(tmp_path / "gains.toml")
    assert loaded[1, GAIN_NAMES.index("tilt"), :3] == approx([log(5), 1, 0])
    assert np.argwhere((loaded != default_schedule()).any(axis=-1)).tolist() == [[1, GAIN_NAMES.index("tilt")]]


@pytest.mark.parametrize("row", ["5", "[5, 1]", "[0, 0, 0, 0, 0, 0, 0]", "[5, nan, 0, 0, 0, 0, 0]", '"high"'])
def test_a_bad_gain_is_named(tmp_path, row):
    (tmp_path / "gains.toml").write_text(f"[rpm]\ntilt = {row}\n")
    with pytest.raises(QuadmimicError, match=r"tilt under \[rpm\] must be a positive value"):
        load_schedule(tmp_path / "gains.toml")
