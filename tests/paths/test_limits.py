import math

import numpy as np
import pytest

from quadmimic import Limits, QuadmimicError


def test_each_limit_is_optional_and_becomes_a_float():
    assert Limits() == Limits(None, None, None)
    assert repr(Limits(speed=np.float32(2), body_rate=3)) == "Limits(speed=2.0, tilt=None, body_rate=3.0)"


@pytest.mark.parametrize("value", [0, -1.0, math.nan, math.inf, "2", True, [1.0]])
@pytest.mark.parametrize("name", ["speed", "tilt", "body_rate"])
def test_a_limit_is_a_positive_number(name, value):
    with pytest.raises(QuadmimicError, match=f"{name} limit must be a number"):
        Limits(**{name: value})


@pytest.mark.parametrize(("name", "value"), [("tilt", 20), ("body_rate", 180)])
def test_degrees_are_refused_with_the_remedy(name, value):
    with pytest.raises(QuadmimicError, match=rf"math.radians\({value}\)"):
        Limits(**{name: value})
