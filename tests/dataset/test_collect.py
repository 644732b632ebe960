from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from quadmimic import DSLPIDControl, GeometricControl, QuadmimicError, train
from quadmimic.control.neural.features import PAPER_STATES, Features
from quadmimic.dataset import collect as collecting
from quadmimic.dataset import load_dataset, read_frame
from quadmimic.dataset.collect import collect
from quadmimic.dataset.courses import plan_flights
from quadmimic.dataset.settings import DatasetSettings
from quadmimic.dataset.store import split_flights
from quadmimic.dataset.windows import Examples, prepare
from quadmimic.paths.signals import FAMILIES
from quadmimic.physics.state import Reference

SHORT = DatasetSettings(flights=6, durations=(3.0,), duration_shares=(1.0,))


def test_the_defaults_are_the_papers_tables():
    rng = np.random.default_rng(0)
    plans = plan_flights(DatasetSettings(fast_paths=0), rng)
    assert Counter(plan.steps // 48 for plan in plans) == {100: 104, 50: 38, 20: 22, 15: 4}
    assert {family for plan in plans for family in plan.families} == set(FAMILIES)
    assert Counter(plan.families[3] for plan in plans)["null"] == 99
    assert Counter(split_flights(168, rng)) == {"train": 142, "validation": 16, "test": 10}


def test_only_a_teacher_that_takes_accelerations_flies_fast_paths(dataset):
    assert not any("fast_path" in flight.source for flight in dataset.flights)
    made = collect(replace(SHORT, teacher="geometric", durations=(10.0,)))
    fast = [flight for flight in made.flights if "fast_path" in flight.source]
    assert len(fast) == 3 and made.provenance["dropped"] == 0
    for flight in fast:
        wanted = Reference.of(flight.targets.T)
        assert 1 < np.linalg.norm(np.gradient(wanted.velocity, 1 / 48, axis=1), axis=0).max() < 20.5
        assert np.linalg.norm(wanted.velocity, axis=0).max() < 6.01


def test_a_teacher_object_is_recorded_as_one_and_dagger_refuses_it():
    made = collect(SHORT, teacher=GeometricControl(gains="agile"))
    assert made.provenance["recipe"]["teacher"].endswith(":GeometricControl")
    with pytest.raises(QuadmimicError, match="DAgger cannot make this dataset's teacher again"):
        train(made, {"training": {"dagger_rounds": 1}})


def test_the_seed_alone_decides_the_data(monkeypatch):
    whole = collect(SHORT)
    assert collect(replace(SHORT, seed=1)).hash != whole.hash
    monkeypatch.setattr(collecting, "SHARD_ROWS", 400)
    assert collect(replace(SHORT, workers=2)).hash == whole.hash


def test_pybullet_gives_the_twins_flights():
    ours, theirs = (collect(replace(SHORT, simulator=each)) for each in ("twin", "pybullet"))
    assert_allclose(ours.flights[0].states[:, 6:9], theirs.flights[0].states[:, 6:9], atol=1e-4)


def test_failed_flights_are_counted_and_replaced():
    made = collect(replace(SHORT, flights=12, teacher="dslpid", amplitudes=(6, 6, 0.5, 1), signals=("step", "null")))
    assert made.provenance["dropped"] > 0
    assert len(made.flights) == 12
    assert min(flight.states[:, 8].min() for flight in made.flights) > 0.01


def test_a_teacher_that_cannot_fly_is_reported():
    class Idle(DSLPIDControl):
        def computeControlFromState(self, *arguments):
            return np.zeros(4), None, None

    with pytest.raises(QuadmimicError, match="crashed or lost"):
        collect(SHORT, teacher=Idle())


def test_the_file_goes_there_and_back(dataset, dataset_file):
    assert load_dataset(dataset_file).hash == dataset.hash
    frame = read_frame(dataset_file)
    assert_array_equal(frame.query("flight == 3")[list(PAPER_STATES)], dataset.flights[3].states)
    assert frame.groupby("flight").split.nunique().max() == 1


@pytest.mark.parametrize("features", [Features(), Features("absolute")])
def test_scales_come_from_the_training_flights_alone(dataset, features):
    pairs = zip(dataset.flights, dataset.splits, strict=True)
    spoiled = [
        each if split == "train" else replace(each, states=each.states * 9, labels=each.labels * 2)
        for each, split in pairs
    ]
    clean, other = (prepare(each, features)[0] for each in (dataset, replace(dataset, flights=spoiled)))
    for name in vars(clean):
        assert_array_equal(getattr(clean, name), getattr(other, name))


def test_windows_cover_every_start_and_never_cross_flights():
    rows = np.arange(70 + 10 + 65)[:, None]
    windows, _ = Examples(rows, rows, np.array([70, 10, 65])).windows(np.random.default_rng(0), 500, 64)
    assert set(windows[:, 0, 0]) == {*range(7), 80, 81}
    assert (np.diff(windows, axis=1) == 1).all()
