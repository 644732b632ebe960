import math
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from quadmimic import NNControl, QuadmimicError, evaluate
from quadmimic.architectures.shapes import FAMILIES, Network
from quadmimic.base.checkpoints import Checkpoints
from quadmimic.base.files import write_atomically
from quadmimic.control.neural.model import load_model
from quadmimic.evaluation.scenario import Rig
from quadmimic.physics.airframe import load_airframe
from quadmimic.training import hyperband, jobs, schedule, selection
from quadmimic.training.fit import Trainer
from quadmimic.training.jobs import Job, Result, TrainingData
from quadmimic.training.recipe import load_recipe
from quadmimic.training.settings import Training
from quadmimic.training.tune import train, tune


@pytest.fixture(scope="module")
def data(dataset, smoke, tmp_path_factory):
    return TrainingData.prepare(dataset, smoke, list(FAMILIES), tmp_path_factory.mktemp("data"))


def test_the_best_trials_are_promoted_with_their_own_weights(data):
    recipe = load_recipe().overridden(
        {"search": {"max_epochs": 9, "executions": 2, "space": {"learning_rate": [0.003, 0.015]}}}
    )
    plan, results, seen, promoted = hyperband.search(data["lstm"], recipe), None, {}, []
    with pytest.raises(StopIteration):
        while True:
            jobs = plan.send(results)
            # The faster a trial learns the better it does, up to a rate at which it diverges.
            losses = [1 / job.network.learning_rate if job.network.learning_rate < 0.012 else math.inf for job in jobs]
            results = [Result({"loss": loss}, [job.name]) for job, loss in zip(jobs, losses, strict=True)]
            promoted += [(job, seen[job.weights[0]]) for job in jobs if job.weights and not job.final]
            seen |= {job.name: job for job in jobs}
    assert len(promoted) >= 12
    assert all(job.network == parent.network and job.name[-1] == parent.name[-1] for job, parent in promoted)
    assert all(job.network.learning_rate < 0.012 for job, _ in promoted)


def test_finalists_are_the_best_of_each_activation(data):
    def loss(network):
        return network.learning_rate + (network.dense_activation == "tanh")

    plan, tried = hyperband.search(data["lstm"], load_recipe()), []
    jobs = next(plan)
    while not jobs[0].final:
        tried += [job.network for job in jobs]
        jobs = plan.send([Result({"loss": loss(job.network)}, []) for job in jobs])
    best = [min((each for each in tried if each.dense_activation == name), key=loss) for name in ("relu", "tanh")]
    assert [job.network for job in jobs] == best


def test_a_worker_stays_with_its_family_until_it_must_help_another(data):
    def plan(family):
        for wave in range(2):
            yield [Job(f"{family}-{wave}-{n}", data[family], Network(family), Training(), 1) for n in range(2)]
        return [family]

    class TwoWorkers(Executor):
        """The second worker's first job lasts until the other has nothing left to do."""

        def submit(self, run):
            order.append(run.__self__.network.family)
            future = stuck if len(order) == 2 else Future()
            for each in [future] * (future is not stuck) + [stuck] * (len(order) == 10):
                each.set_result(Result({}, []))
            return future

    order, stuck, families = [], Future(), ["ann", "lstm", "clstm"]
    assert schedule.run(list(map(plan, families)), TwoWorkers(), 2, Checkpoints(), lambda updates: None) == families
    assert order == ["ann", "lstm", *["ann"] * 3, *["clstm"] * 4, *["lstm"] * 3]


def test_a_resumed_job_starts_where_the_last_ended_and_a_diverged_one_scores_infinity(data, smoke):
    job = Job("a", data["lstmcnn"], smoke.network, smoke.training, 200)
    first = job.run()
    assert replace(job, updates=0, weights=first.arrays).run().scores["loss"] == first.scores["loss"]
    assert first.scores["loss"] < 0.8 * replace(job, updates=0).run().scores["loss"]
    broken = replace(job, weights=[each * np.nan for each in first.arrays], final=True).run()
    assert (broken.scores["loss"], broken.scores["flight_score"], broken.arrays) == (math.inf, math.inf, [])


def test_a_short_training_flies_like_its_teacher(dataset_file):
    model = train(dataset_file, "smoke")
    scores = evaluate({"it": NNControl(model)}, ["step"], baselines=[], workers=1)
    flown = scores.query("controller == 'it' and case == 'mean'").set_index("metric").value
    assert flown.F1_strict < 1.05 and flown.Q < 17
    assert model.design.provenance["validation"]["test_rpm_error"] < 300


def test_a_student_is_not_failed_for_an_airframe_that_dslpid_cannot_fly():
    assert all("Ts" in case for case in selection._baseline(load_airframe("crazyflie21")).values())


def test_training_with_dagger_gives_an_ann_that_holds_a_hover_exactly(dataset, smoke, tmp_path):
    recipe = smoke.overridden({"training": {"steps": 700, "dagger_rounds": 1, "dagger_flights": 8}})
    model = train(dataset, recipe, tmp_path / "model.h5", family="ann_feedback")
    assert model.design.provenance["dataset_hash"] == dataset.hash
    assert model.design.provenance["validation"]["F1_strict"] < 1.25
    rig = Rig(NNControl(tmp_path / "model.h5"), dataset.airframe, 48, "twin")
    assert rig.fly(rig.hold(3, 0, 0, 1, 0)).distance.max() < 1e-5


def test_a_killed_search_carries_on(dataset, dataset_file, smoke, tmp_path, monkeypatch):
    command = [sys.executable, "-m", "quadmimic", "tune", "--recipe", "smoke", "--family", "ann", "--workers", "1"]
    process = subprocess.Popen([*command, "--dataset", dataset_file, "--out", tmp_path])
    while process.poll() is None and len(list(tmp_path.glob(".progress/*/*.npz"))) < 2:
        time.sleep(0.02)
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    finished = {path.stem for path in tmp_path.glob(".progress/*/*.npz")}

    ran, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job: ran.append(job.key) or run(job))
    board = tune(dataset, smoke, tmp_path, families=["ann"], workers=1)
    assert len(finished) >= 2 and not finished & set(ran)
    assert len(board) == len(finished) + len(ran)
    assert board.best.content == (tmp_path / "best.h5").read_bytes() == (tmp_path / "ann.h5").read_bytes()
    assert board.F1_strict[0] < 1.4


@pytest.fixture
def scripted(monkeypatch, dataset_file):
    """Tunes through the command without any training: each family's finalist gets the flight score given for it."""

    def tuned(run, *options, status=0, **scores):
        monkeypatch.setattr(jobs, "flight_scores", lambda model: {"flight_score": scores[model.design.family]})
        common = ("--dataset", dataset_file, "--recipe=smoke", "--workers=1")
        return run("tune", *common, "--family", *scores, *options, status=status)

    tuned.fits = []
    monkeypatch.setattr(Trainer, "fit", lambda *arguments: tuned.fits.append(arguments))
    return tuned


def family_of(name):
    return load_model(f"architectures/{name}.h5").design.family


def test_the_best_and_the_board_cover_every_family_tuned_on_that_data_and_recipe(run, scripted):
    scripted(run, lstm=1.0, ann=2.0)
    whole = Path("architectures/leaderboard.csv").read_text()
    scripted(run, ann=2.0)
    assert family_of("best") == "lstm" and Path("architectures/leaderboard.csv").read_text() == whole

    shutil.rmtree("architectures/.progress")
    scripted(run, clstm=1.5)
    assert family_of("best") == "lstm"
    assert pd.read_csv("architectures/leaderboard.csv").family[:3].tolist() == ["lstm", "clstm", "ann"]

    assert "lstm.h5 is from other data or another recipe" in scripted(run, "--seed=1", ann=2.0)
    assert family_of("best") == "ann" and set(pd.read_csv("architectures/leaderboard.csv").family) == {"ann"}


def test_a_model_that_fails_validation_is_set_aside_and_exits_1(run, scripted, dataset_file):
    assert "No finalist passed" in scripted(run, "--seed=1", ann=math.inf, status=1)
    assert not list(Path("architectures").glob("*.h5"))
    assert "failed/lstm.h5 FAILED validation" in scripted(run, ann=1.0, lstm=math.inf)
    fliers = {path: path.read_bytes() for path in Path("architectures").glob("[!.]*.*")}
    assert {path.name for path in fliers} == {"ann.h5", "best.h5", "leaderboard.csv"}

    scripted(run, "--seed=2", ann=math.inf, status=1)
    assert family_of("failed/best") == "ann"
    for name in ("ann", "new"):
        printed = run("train", "--dataset", dataset_file, "--family=ann", f"--out=architectures/{name}.h5", status=1)
        assert f"failed/{name}.h5" in printed and load_model(f"architectures/failed/{name}.h5").failed
    assert {path: path.read_bytes() for path in Path("architectures").glob("[!.]*.*")} == fliers

    failed = "architectures/failed/new.h5"
    for command in (f"export {failed} --format=c", f"dataset --teacher={failed}"):
        assert "failed validation" in run(*command.split(), status=2)
    with pytest.raises(QuadmimicError, match="failed validation"):
        NNControl(failed)
    assert "new" in set(evaluate(failed, ["payload"], baselines=[], workers=1).controller)


def test_trials_are_run_again_once_the_code_or_the_data_has_changed(run, scripted, dataset, tmp_path, monkeypatch):
    def trials_run(*options):
        scripted.fits.clear()
        scripted(run, *options, ann=1.0)
        return len(scripted.fits)

    source = tmp_path / "package/training/fit.py"
    write_atomically(source, "HUBER_KNEE = 0.01")
    monkeypatch.setattr("quadmimic.base.checkpoints.PACKAGE", tmp_path / "package")
    every = trials_run()
    assert every > 0 == trials_run()
    source.write_text("HUBER_KNEE = 0.02")
    assert trials_run() == every

    first = Path("architectures/best.h5").read_bytes()
    replace(dataset, splits=dataset.splits[::-1]).save("other.h5")
    assert trials_run("--dataset=other.h5") == every
    assert first in map(Path.read_bytes, Path("architectures/previous").glob("best-*.h5"))


@pytest.mark.parametrize("command", ["train --out=best.h5", "tune --out=."])
def test_the_dataset_is_never_an_output(run, dataset_file, command):
    shutil.copy(dataset_file, "best.h5")
    assert "also an input" in run(*command.split(), "--dataset=best.h5", status=2)
