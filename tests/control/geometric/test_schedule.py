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
    stated = Descriptors(log(1.6), log(0.5), log(2), log(2) / 2, log(2), log(1.8))
    assert describe(FLOATS, knowledge, 0.01) == approx(stated)
    learnt = knowledge._replace(delay=0.04, doubt=2.0, gyro_noise=0.3, loop_gains=(1.0, -9.0))
    expected = stated._replace(delay=log(2), doubt=log(3), gyro_noise=log(4), tilt_loop=0.25, yaw_loop=-1.25)
    assert describe(FLOATS, learnt, 0.01) == approx(expected)
    assert [describe(FLOATS, knowledge, dt).period for dt in (0.001, 1.0)] == approx([log(0.4), log(2)])
    weak = knowledge._replace(allocator=knowledge.allocator._replace(lift=1.1))
    assert describe(FLOATS, weak, 0.01).lift_weakness == approx(log(5))


def test_a_gain_follows_its_slopes():
    gains = scheduled(np.float32(default_schedule()[0].T), FLOATS, Descriptors(slowness=log(4)))
    assert (gains.climb, gains.cruise, gains.jerk_lead) == approx((1.5, 3.0, 0.04), rel=1e-5)


def test_every_released_gain_still_exists():
    assert set(version_2.GAINS) <= set(GAIN_NAMES)


def test_no_two_stages_declare_one_name():
    declared = [name for stage in Gains.__mro__[:-1] for name in stage.__annotations__]
    assert sorted(declared) == sorted(each.name for each in fields(Gains))


def test_a_gain_that_a_file_lacks_gets_its_default(tmp_path):
    (tmp_path / "gains.toml").write_text("[rates]\ntilt = [5, 1]\n")
    loaded = load_schedule(tmp_path / "gains.toml")
    assert loaded[1, GAIN_NAMES.index("tilt"), :3] == approx([log(5), 1, 0])
    assert np.argwhere((loaded != default_schedule()).any(axis=-1)).tolist() == [[1, GAIN_NAMES.index("tilt")]]


@pytest.mark.parametrize(
    "row", ["5", "[]", str([5] * 13), "[0, 0, 0, 0, 0, 0, 0]", "[5, nan, 0, 0, 0, 0, 0]", '"high"']
)
def test_a_bad_gain_is_named(tmp_path, row):
    (tmp_path / "gains.toml").write_text(f"[rpm]\ntilt = {row}\n")
    with pytest.raises(QuadmimicError, match=r"tilt under \[rpm\] must be a positive value"):
        load_schedule(tmp_path / "gains.toml")
