import math
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from quadmimic import NNControl
from quadmimic.architectures.shapes import FAMILIES, Network
from quadmimic.control.model import load_model
from quadmimic.evaluation.scenario import Rig
from quadmimic.training import hyperband
from quadmimic.training.jobs import Job, Lessons, Result
from quadmimic.training.recipe import load_recipe
from quadmimic.training.tune import train, tune


@pytest.fixture(scope="module")
def lessons(dataset, smoke, tmp_path_factory):
    return Lessons.prepare(dataset, smoke, list(FAMILIES), tmp_path_factory.mktemp("lessons"))


def test_the_best_trials_are_promoted_with_their_own_weights(lessons):
    recipe = load_recipe().overridden({"search": {"max_epochs": 9, "executions": 2}})
    plan, results, seen, promoted = hyperband.search(lessons["lstm"], recipe), None, {}, []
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


def test_a_resumed_job_starts_where_the_last_ended_and_a_diverged_one_scores_infinity(lessons, smoke):
    job = Job("a", lessons["lstm"], Network("lstm", (16,), dense_units=(16,)), smoke.training, 600)
    first = job.run()
    assert replace(job, updates=0, weights=first.arrays).run().scores["loss"] == first.scores["loss"]
    assert first.scores["loss"] < 0.8 * replace(job, updates=0).run().scores["loss"]
    broken = replace(job, weights=[each * np.nan for each in first.arrays], final=True).run()
    assert (broken.scores["loss"], broken.scores["flight_score"], broken.arrays) == (math.inf, math.inf, [])


def test_training_with_dagger_gives_an_ann_that_holds_a_hover_exactly(dataset, smoke, tmp_path):
    recipe = smoke.overridden(
        {"network": {"family": "ann_feedback"}, "training": {"steps": 1500, "dagger_rounds": 1, "dagger_flights": 8}}
    )
    model = train(dataset, recipe, tmp_path / "model.h5")
    assert model.design.provenance["dataset_hash"] == dataset.hash
    assert model.design.provenance["validation"]["F1_strict"] < 5
    rig = Rig(NNControl(tmp_path / "model.h5"), dataset.airframe, 48, "twin")
    assert rig.fly(rig.hold(3, 0, 0, 1, 0)).distance.max() < 1e-5


def test_a_killed_search_carries_on_and_a_changed_one_does_not(dataset, dataset_file, smoke, tmp_path, monkeypatch):
    command = [sys.executable, "-m", "quadmimic", "tune", "--recipe", "smoke", "--family", "ann", "--workers", "1"]
    process = subprocess.Popen([*command, "--dataset", dataset_file, "--out", tmp_path])
    while process.poll() is None and len(list(tmp_path.glob(".progress/*/*.npz"))) < 2:
        time.sleep(0.02)
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    finished = {path.stem for path in tmp_path.glob(".progress/*/*.npz")}

    ran, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job: ran.append(job.key) or run(job))
    recipe = smoke.overridden({"search": {"families": ["ann"], "workers": 1}})
    board = tune(dataset, recipe, tmp_path)
    assert len(finished) >= 2 and not finished & set(ran)
    assert len(board) == len(finished) + len(ran)
    first = load_model(tmp_path / "best.h5").content
    assert first == (tmp_path / "ann.h5").read_bytes()

    ran.clear()
    assert len(tune(replace(dataset, splits=dataset.splits[::-1]), recipe, tmp_path)) == len(ran)
    assert next(tmp_path.glob("previous/best-*.h5")).read_bytes() == first
