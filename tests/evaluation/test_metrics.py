import math

import control
import numpy as np
import pytest
from scipy.stats import binomtest

from quadmimic.evaluation import metrics
from quadmimic.evaluation.metrics import StepResponse

TIMES = np.arange(15_000) / 1000


@pytest.mark.parametrize("size", [0.2, -3.0])
@pytest.mark.parametrize("denominator", [[1, 1], [1, 1.6, 16], [1, 2.8, 4], [1, 5, 4], [1, 4, 9, 10]])
def test_step_metrics_are_python_controls(denominator, size):
    system = control.tf([denominator[-1]], denominator)
    response = StepResponse.of(size * (1 - control.step_response(system, TIMES).outputs), size, 1000)
    expected = control.step_info(system, TIMES)
    assert response.settled
    assert (response.settling_time, response.rise_time, response.overshoot) == pytest.approx(
        (expected["SettlingTime"], expected["RiseTime"], expected["Overshoot"]), abs=1e-6
    )


def test_an_offset_never_settles():
    response = StepResponse.of(0.2 * np.exp(-TIMES) + 0.01, 0.2, 1000)
    assert (response.settling_time, response.settled) == (15, False)


def test_itse_of_an_exponential():
    assert metrics.itse(np.exp(-TIMES), 1000) == pytest.approx(1 / 4 / 15, rel=1e-3)


def test_a_ratio_to_zero_is_undefined_unless_strict():
    scores = {"Ts": 1.0, "Os": 0.0, "ITSE": 2.0}
    assert math.isnan(metrics.f1(scores, scores))
    assert metrics.f1(scores | {"Os": 3.0}, scores, overshoot_offset=1) == 2


@pytest.mark.parametrize("successes", [0, 26, 200])
def test_intervals_are_wilsons(successes):
    assert metrics.wilson_interval(successes, 200) == pytest.approx(
        binomtest(successes, 200).proportion_ci(method="wilson"), abs=1e-6
    )
