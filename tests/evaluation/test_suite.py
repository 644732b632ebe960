"""The published scores. Only the flights that a test asks about are flown."""

import functools

import pytest

from quadmimic.evaluation.lineup import line_up
from quadmimic.evaluation.scenario import Baselines
from quadmimic.evaluation.scenarios import SCENARIOS


@functools.cache
def flown(controller, scenario):
    return SCENARIOS[scenario].run(line_up("dslpid", [controller]).rigs[controller]).scores


def scores(controller, scenario, case):
    its, compare = flown(controller, scenario), SCENARIOS[scenario].compare
    return (compare(its, Baselines({}, flown("dslpid_240", scenario))) if compare else its)[case]


def test_dslpid_scores_what_upstreams_does():
    upstream = {
        "x": (10.40, 5.69, 4.00e-4, 6.26),
        "z": (1.221, 1.468, 1.43e-4, 37.7),
        "yaw": (0.392, 0.099, 9.91e-6, 4.99),
    }
    for axis, expected in upstream.items():
        its = scores("dslpid_240", "step", axis)
        assert [its[name] for name in ("Ts", "Os", "ITSE", "Q")] == pytest.approx(expected, rel=0.01)
    assert scores("dslpid_48", "step", "x")["Ts"] > 14  # a chaotic limit cycle
    assert scores("dslpid_48", "step", "mean")["Q"] == pytest.approx(516, rel=0.1)
    assert scores("dslpid_240", "lemniscate", "0.2Hz")["RMSE"] == pytest.approx(0.253, rel=0.02)
    assert "RMSE" not in scores("dslpid_240", "lemniscate", "0.3Hz")
    envelope = scores("dslpid_48", "envelope", "all")
    assert envelope["held_low"] < 0.13 < envelope["held_high"]


@pytest.mark.parametrize(
    ("key", "most"),
    {  # about a tenth above docs/results.md
        "imitation step mean F1_strict": 1.02,
        "imitation sweep mean F1_strict": 1.02,
        "imitation step mean Q": 15,
        "agile step mean F1_strict": 0.26,
        "agile sweep mean F1_strict": 0.27,
        "agile step x ITSE": 4.4e-5,
        "agile step y ITSE": 4.4e-5,
        "agile step z ITSE": 1.9e-5,
        "agile step yaw ITSE": 1.5e-6,
        "agile step mean Q": 65,
        "robust step mean F1_strict": 0.39,
        "robust step mean Q": 45,
        "agile lemniscate 0.2Hz RMSE": 0.0025,
        "agile lemniscate 0.3Hz RMSE": 0.019,
        "robust lemniscate 0.2Hz RMSE": 0.004,
        "robust envelope all median_error": 0.0028,
        "agile payload x1.2 hover_error": 0.0002,
        "robust payload x1.2 hover_error": 0.0005,
        "universal step mean F1_strict": 0.42,
        "universal lemniscate 0.2Hz RMSE": 0.0045,
        "universal lemniscate 0.2Hz_lagged RMSE": 0.004,
        "universal lemniscate 0.3Hz RMSE": 0.015,
        "universal envelope all median_error": 0.003,
        "universal field all median_error": 0.018,
        **{
            f"universal calm {case} largest_tilt": 15 for case in ("noise_2mm", "spin", "under_floor", "held_setpoints")
        },
        "geometric envelope all median_error": 0.004,
        "geometric lemniscate 0.2Hz_lagged RMSE": 0.008,
        "geometric_agile lemniscate 0.2Hz RMSE": 0.0055,
        "geometric_agile lemniscate 0.3Hz RMSE": 0.015,
    }.items(),
)
def test_shipped_models_keep_their_errors_down(key, most):
    *where, metric = key.split()
    assert scores(*where)[metric] <= most


def test_shipped_models_hold_and_recover():
    for name in ("robust", "universal", "geometric"):
        assert scores(name, "envelope", "all")["held"] >= 0.99
    for name in ("agile", "robust", "universal"):
        assert scores(name, "recovery", "all")["recovered"] >= 0.99
        assert scores(name, "big_step", "all")["largest_safe_step"] == 20
        assert scores(name, "downwash", "lower")["crashed"] == scores(name, "lemniscate", "0.3Hz")["lost"] == 0
