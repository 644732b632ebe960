import math

import pytest

from quadmimic.links import ThrustMapping
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.physics.layouts import LAYOUTS


@pytest.mark.parametrize("mapping", [ThrustMapping(0.3), ThrustMapping(0.65, 0.15, 0.95)])
def test_the_autopilots_own_curve_brings_the_thrust_back_to_the_escs_throttle(mapping):
    airframe = Airframe.of_layout(LAYOUTS["quad_x"], hover_throttle=0.55, thrust_curve=(0.0, 0.2, 0.8))
    thrust, (expo, low, high) = mapping.for_acceleration(airframe, GRAVITY), mapping
    scaled = (expo - 1 + math.sqrt((1 - expo) ** 2 + 4 * expo * thrust)) / (2 * expo)
    assert low + (high - low) * scaled == pytest.approx(0.55)
