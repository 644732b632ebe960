import numpy as np
import pytest

from quadmimic.control.catalogue import load_controller
from quadmimic.control.geometric import estimate
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios.paths import with_velocity
from quadmimic.paths import signals

AGES = np.array([0.0, 0.02, 0.04])  # s


def errors(name, cf2x):
    """The RMSE over the last two of three laps, for each age of the position."""
    rig = Rig(load_controller(name), cf2x, 100, "twin")
    targets = rig.hold(15.0, 0 * AGES, 0.0, 2.0, 0.0)
    targets[:, :2] = signals.lemniscate(rig.times(15.0), 1.0, 0.2).T[..., None]
    return np.sqrt(np.square(rig.fly(with_velocity(rig, targets), position_age=AGES).distance[500:]).mean(axis=0))


@pytest.mark.parametrize("name", ["universal", "geometric"])
def test_an_old_position_is_carried_forward_and_a_fresh_one_left_alone(name, cf2x, monkeypatch):
    fresh, *old = errors(name, cf2x)
    monkeypatch.setattr(estimate, "MAX_AGE", 0.0)
    fresh_unaided, *old_unaided = errors(name, cf2x)
    assert fresh == pytest.approx(fresh_unaided, rel=0.02)
    assert (np.divide(old, old_unaided) < 0.4).all()
