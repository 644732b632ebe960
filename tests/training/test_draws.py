import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import QuadmimicError
from quadmimic.maths.tracing import map_leaves, with_leaves
from quadmimic.physics.airframe import GRAVITY, Airframes, load_airframe
from quadmimic.physics.allocation import Allocator
from quadmimic.training.finetuning.aircraft import _layouts_alone
from quadmimic.training.finetuning.episodes import Episodes, Moment
from quadmimic.training.finetuning.settings import Finetuning

CONDITIONS = (
    "long_delays", "longest_delays", "drifting", "vibrating", "offset_sensors", "freezing", "slow_positions",
    "swinging", "released", "weak_rotors", "layout_only", "undisturbed",
)  # fmt: skip


def first_segment(*present, **tables):
    """Six seconds or more of 200 random drones, each of which has these conditions and no other.

    The moments' fields are [steps, drones], or [steps, lines, drones].
    """
    tasks = {name: float(name in present) for name in CONDITIONS} | {"randomised": 1.0, "other_airframes": 1.0}
    settings = Finetuning(batch=200, segment=8.0).overridden({"tasks": tasks, **tables})
    episodes = Episodes(settings, load_airframe("cf2x"), 100, (0,))
    segment = episodes.next(None, 1.0)
    numbers = with_leaves(episodes.moment, segment.moments.swapaxes(0, 1))
    moments = Moment(*(np.moveaxis(each, 0, -2) if np.ndim(each) == 3 else each for each in numbers))
    return moments, episodes.unpack(segment.table).aircraft


def test_without_conditions_sensing_is_fresh_and_forces_are_steady():
    moments, aircraft = first_segment()
    assert moments.refreshes.all() and not np.any(aircraft.sensor_offset)
    assert not np.ptp(moments.force, axis=0).any() and not np.ptp(moments.strengths, axis=0).any()
    assert_allclose(aircraft.told.max_rpm, aircraft.airframe.max_rpm)


def test_commands_are_up_to_80_ms_late_at_every_rate():
    _, aircraft = first_segment("longest_delays")
    delay = aircraft.draws.delay * aircraft.period
    assert (delay <= 0.08 + aircraft.period / 2).all() and delay[aircraft.period < 0.011].max() > 0.075


def test_a_freeze_lasts_up_to_half_a_second_and_slow_positions_come_at_their_rate():
    moments, _ = first_segment("freezing", conditions={"freeze_chance": 1.0})
    frozen = ((1 - moments.refreshes[:, 0]) * moments.period).sum(axis=0)
    assert 0.05 < frozen.min() < 0.15 and 0.45 < frozen.max() < 0.55 and moments.refreshes[0].all()

    moments, _ = first_segment("slow_positions", conditions={"position_rate": (10.0, 10.0)})
    assert_allclose(moments.refreshes[:, 0].sum(axis=0) / moments.period.sum(axis=0), 10, rtol=0.03)
    assert moments.refreshes[:, 2].all() and moments.refreshes[0].all()


@pytest.mark.parametrize("event", ["released", "weak_rotors"])
def test_an_event_comes_once_and_leaves_thrust_to_hover_with(event):
    moments, aircraft = first_segment(event)
    table = moments.force if event == "released" else moments.strengths
    events = np.diff(table, axis=0).any(axis=1).sum(axis=0)
    assert events.max() == 1 and events.mean() > 0.8
    weight = aircraft.airframe.mass * aircraft.draws.mass_factor * GRAVITY
    kept = (moments.strengths[-1] / moments.strengths[0]).min(axis=0)
    assert (kept * aircraft.lift > 1 - moments.force[0, 2] / weight).all()


def test_a_layout_alone_is_told_as_its_file_would_be():
    airframe = load_airframe("x2")
    ours, files = _layouts_alone(Airframes.of([airframe])), Airframes.of([airframe.layout_alone()])
    for part in (lambda each: Allocator.of(each)[1:], lambda each: (each.prior, each.motor_lag)):
        map_leaves(lambda *pair: assert_allclose(*pair, rtol=1e-6, atol=1e-9), part(ours), part(files))


def test_a_range_given_backwards_is_refused():
    with pytest.raises(QuadmimicError, match="freeze must give its least value first"):
        Finetuning().overridden({"conditions": {"freeze": [0.5, 0.1]}})
