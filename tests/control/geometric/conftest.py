"""Round numbers for the stages' tests, whose expected values are worked out by hand."""

import pytest

from quadmimic.control.geometric.gains import GAIN_NAMES, Gains
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.physics.airframe import load_airframe


@pytest.fixture
def knowledge():
    known = Knowledge.of(load_airframe("cf2x"))
    allocator = known.allocator._replace(authority=(100.0, 200.0, 20.0), lift=2.0)
    return known._replace(allocator=allocator, rising_lag=0.02, falling_lag=0.06, drag=0.1)


@pytest.fixture
def gains():
    """Makes gains that are 1, except for those named."""
    return lambda **named: Gains(**dict.fromkeys(GAIN_NAMES, 1.0) | named)
