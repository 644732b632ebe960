from collections import Counter

import numpy as np
import pytest

from quadmimic import DSLPIDControl, GeometricControl
from quadmimic.evaluation.measures import measure
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios import CONDITIONS, SCENARIOS, adaptation, poor_sensing
from quadmimic.evaluation.scenarios.swarms import Swarm, Trial, fly_trials, summary
from quadmimic.evaluation.suite import _scenarios
from quadmimic.physics.airframe import load_airframe

X2, F550 = load_airframe("x2"), load_airframe("f550")


def test_an_airframe_scores_as_its_worst_flight_and_a_failure_is_never_hidden(cf2x):
    trials = [Trial(airframe, case) for case in ("calm", "rough") for airframe in (cf2x, cf2x, X2, F550)]
    tilt, swing = np.array([1, 4, 2, 9, 1, np.inf, 2, 3]), np.array([np.nan] * 4 + [1, np.inf, 1, 1])
    scores = summary(trials, {"tilt": tilt, "swing": swing}).scores
    assert scores["calm"] == {"failures": 0, "worst_tilt": 9, "median_tilt": 4}
    assert scores["rough"].items() >= {"failures": 1, "worst_tilt": np.inf, "median_tilt": 3}.items()
    assert scores["calm/x2"] == {"tilt": 2} and measure("worst_tilt").unit == "°"


def test_measures_come_back_in_the_order_of_the_trials(cf2x):
    trials = [Trial(airframe, "all") for airframe in (F550, X2, F550, cf2x)]
    masses = fly_trials(Rig(GeometricControl(), cf2x, 100), trials, lambda swarm: {"mass": swarm.airframes.mass})
    assert masses["mass"].tolist() == [trial.airframe.mass for trial in trials]


def test_conditions_are_flown_only_when_named_and_only_by_controllers_for_any_airframe(cf2x):
    assert {*map(id, _scenarios("default")), *map(id, _scenarios("Conditions"))} == {*map(id, SCENARIOS.values())}
    assert SCENARIOS["ground"] not in _scenarios("default")
    assert not any(each.run(Rig(DSLPIDControl(), cf2x, 100)).scores for each in CONDITIONS)


def test_rotors_die_only_on_airframes_that_can_stay_up():
    def cases(name):
        return Counter(trial.case for trial in adaptation._loss_trials(load_airframe(name)))

    assert cases("x2") == {"four": 4} and cases("f550") == {"six_or_more": 6, "on_a_path": 6} and not cases("cf2x")
    assert cases("octocopter")["two_of_eight"] == 28
    heavy = load_airframe("octocopter").overridden({"mass": 2.3})
    assert 0 < sum(trial.case == "two_of_eight" for trial in adaptation._loss_trials(heavy)) < 28


def test_the_frozen_scenario_repeats_what_it_says(monkeypatch):
    def capture(self, targets, sample_steps):
        raise StopIteration(sample_steps)

    monkeypatch.setattr(Swarm, "fly", capture)
    swarm = Swarm(Rig(GeometricControl(), X2, 100), poor_sensing._frozen_trials(X2)[:3], np.random.default_rng(0))
    with pytest.raises(StopIteration) as caught:
        poor_sensing._fly_frozen(swarm)
    repeats = (np.diff(caught.value.value, axis=0) == 0).sum(axis=0)
    assert repeats.T.tolist() == [[50, 50, 50], [50, 50, 0], [720, 0, 0]]
