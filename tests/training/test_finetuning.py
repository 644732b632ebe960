from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import DSLPIDControl, GeometricControl, NNControl, QuadmimicError, finetune
from quadmimic.architectures.shapes import FAMILIES, Network
from quadmimic.base.checkpoints import Checkpoints
from quadmimic.control.neural.features import Features
from quadmimic.control.neural.model import load_model
from quadmimic.maths.gradients import GradientTape
from quadmimic.maths.tensors import tf
from quadmimic.training.finetuning import loop, rollout
from quadmimic.training.finetuning.direct_student import DirectStudent
from quadmimic.training.finetuning.enrolment import student_for
from quadmimic.training.finetuning.settings import EXTRA_FEATURES, Finetuning

SMALL = Finetuning(updates=150, batch=16, segment=0.75)


@pytest.mark.parametrize("family", FAMILIES)
def test_widening_starts_from_the_same_behaviour(random_model, hover, family):
    model, _ = random_model(Network(family, (6,), (5,), (7,)), Features(last_command=family == "ann_feedback"))
    model.design.scales.input_offset[:] = 0
    widened = load_model(DirectStudent(model, SMALL.overridden({"widen": EXTRA_FEATURES})).file({}))
    assert len(widened.design.features.names) == 23
    before, after = NNControl(model), NNControl(widened)
    for speed in np.linspace(0, 1, 12):
        arguments = (1 / 48, hover, [0.2, 0, 1.1], [0, 0, 0.1], [speed, 0, 0])
        assert_allclose(
            after.computeControlFromState(*arguments)[0], before.computeControlFromState(*arguments)[0], atol=0.02
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_mounted_imitation_starts_as_the_geometric_controller(random_model, hover, family):
    model, _ = random_model(Network(family, (6,), (5,), (7,)), Features(last_command=family == "ann_feedback"))
    student, rival = student_for(NNControl(model), SMALL, 48, "rpm")
    assert isinstance(rival, DirectStudent)
    mounted, geometric = NNControl(load_model(student.file({}))), GeometricControl()
    for _ in range(3):
        arguments = (1 / 48, hover, [0.2, 0, 1.1], [0, 0, 0.1])
        expected = geometric.computeControlFromState(*arguments)[0]
        assert_allclose(mounted.computeControlFromState(*arguments)[0], expected, atol=0.05)


def climbing(flown):
    return 0.1 * tf.square(flown.state.velocity[2])


def new_trainer():
    """Of a new network for a drone with slow motors, with a user's own term."""
    settings = SMALL.overridden({"learning_rate": 0.001, "ramp": 0.0, "add_network": True})
    student, _ = student_for(GeometricControl("crazyflie21"), settings, 48, "rpm")
    last = student.variables[-2]
    last.assign(np.random.default_rng(0).normal(0, 0.02, last.shape))  # or no gradient would pass it
    return loop.Trainer(student, settings, {"climbing": climbing})


@pytest.fixture(scope="module")
def specialising():
    """One compiled rollout, with its student as it was at first."""
    trainer = new_trainer()
    student, settings, start = trainer.student, trainer.settings, [x.numpy() for x in trainer.student.variables]

    def afresh():
        for variable, value in zip(student.variables, start, strict=True):
            variable.assign(value)
        student.updates, student.learning_rate = settings.updates, settings.learning_rate
        return trainer

    return afresh


def test_the_rollouts_gradients_are_its_finite_differences(monkeypatch):
    monkeypatch.setattr(rollout, "GRADIENT_LIMIT", 1e9)  # which is there to bend the gradient
    monkeypatch.setattr(GradientTape, "stop_gradient", lambda self, value: value)  # and so is this
    trainer = new_trainer()
    stream = trainer.streams(8)[0]
    # Easy flights from their start, short of the chaos of a tumble.
    segment, variables = stream.episodes.next(None, 0.1), trainer.student.variables
    _, gradients = stream.rollout.learn(None, segment)
    for variable, gradient in zip(variables, gradients, strict=True):
        size, centre, totals = float(tf.norm(gradient)), variable.numpy(), []
        for nudge in (3e-3, -3e-3):  # a smaller one is lost in single precision
            variable.assign(centre + nudge * gradient / size)
            totals.append(stream.rollout.fly(None, segment).total)
        variable.assign(centre)
        assert (totals[0] - totals[1]) / 6e-3 == pytest.approx(size, rel=0.03)


def test_a_network_improves_across_an_interruption_and_is_never_made_worse(specialising, tmp_path, monkeypatch):
    save, kept = Checkpoints.save, []

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    trainer = specialising()
    last = trainer.student.variables[-2]
    last.assign(last + 0.3)  # something to unlearn
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoints, "save", save_and_stop)
        loop.improve(trainer, Checkpoints(tmp_path), keep=kept.append)
    assert len(kept) == 1 and NNControl(load_model(kept[0])).airframe.name == "crazyflie21"

    result = loop.improve(specialising(), Checkpoints(tmp_path), keep=kept.append)
    assert [entry["updates"] for entry in result.history] == [0, 50, 100, 150]
    assert result.history[:2] == load_model(kept[0]).design.provenance["finetuning"]["history"]
    assert result.after["total"] < 0.9 * result.before["total"] and result.content == kept[-1]
    assert set(result.after) > {"climbing", *SMALL.objective.as_table()} - {"axes", "heading"}

    trainer = specialising()
    trainer.student.updates, trainer.student.learning_rate = 20, 1.0
    assert loop.improve(trainer).content is None


def test_dslpids_gains_improve_and_load_within_a_budget(tmp_path):
    recipe = {"finetune": {"gain_updates": 500, "batch": 32}}
    done = finetune("dslpid_retuned", recipe, tmp_path / "gains.toml", minutes=30)
    assert done.improvement.after["total"] < 0.88 * done.improvement.before["total"]
    assert DSLPIDControl(gains=done.path).tuning.attitude_p != DSLPIDControl(gains="retuned").tuning.attitude_p


@pytest.fixture
def ending(monkeypatch, run):
    """Runs the command with a loop that keeps one checkpoint, if it is given one, and is then killed or finishes."""

    def end(content, killed=False, status=0):
        def improve(trainer, checkpoints, rival, keep, began):
            if content:
                keep(content)
            if killed:
                raise KeyboardInterrupt
            return loop.Improvement(content, [{"total": 1.0}])

        monkeypatch.setattr(loop, "improve", improve)
        monkeypatch.setattr(loop, "Trainer", lambda *arguments: None)
        run("finetune", "dslpid", "--out=out.toml", status=130 if killed else status)
        return Path("out.toml").read_bytes() if Path("out.toml").exists() else None

    return end


def test_a_finished_output_stays_until_a_run_ends_with_an_improvement(ending):
    assert ending(None, killed=True) is None
    assert ending(b"early", killed=True) == b"early"
    assert ending(b"later", killed=True) == b"later"
    assert ending(b"finished") == b"finished" and not Path("previous").exists()
    assert ending(None, killed=True) == ending(b"early", killed=True) == ending(None, status=1) == b"finished"
    assert DSLPIDControl(gains="failed/out.toml").tuning == DSLPIDControl(gains="stock").tuning
    assert ending(b"finished again") == b"finished again"
    assert [path.read_bytes() for path in Path("previous").iterdir()] == [b"finished"]


def test_time_that_runs_out_ends_the_schedule(monkeypatch):
    monkeypatch.setattr(loop.time, "monotonic", lambda: 130.0)
    assert loop._share_done(0.0, start=100.0, deadline=160.0, updates=1000, update=100) == 0.5
    assert loop._share_done(0.0, start=100.0, deadline=160.0, updates=1000, update=900) == 0.9
    assert loop._share_done(0.5, start=100.0, deadline=110.0, updates=1000, update=1) == 1.0


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("agile", {"airframe": "x2"}, "keeps its airframe"),
        ("agile", {"rate": 100}, "keeps its rate"),
        ("imitation", {"output": "rates"}, "start from `universal`"),
        ("universal", {"rate": 10}, "from 25 to 1000"),
        ("universal", {"terms": {"tilt": climbing}}, "already has a term"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, model, options, message):
    with pytest.raises(QuadmimicError, match=message):
        finetune(model, out=tmp_path / "out.h5", **options)
    assert not list(tmp_path.iterdir())


def test_a_paper_model_is_refused(random_model, tmp_path):
    model, _ = random_model(Network("ann"), Features("absolute"), streaming=False)
    with pytest.raises(QuadmimicError, match="paper-recipe"):
        finetune(model, out=tmp_path / "out.h5")
