from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import DSLPIDControl, NNControl, QuadmimicError
from quadmimic.architectures.shapes import FAMILIES, Network
from quadmimic.base.checkpoints import Shelf
from quadmimic.control.features import Features
from quadmimic.control.model import load_model
from quadmimic.training.finetuning import finetune, loop
from quadmimic.training.finetuning.settings import EXTRA_FEATURES, Finetuning
from quadmimic.training.finetuning.students import NetworkStudent

SMALL = Finetuning(updates=150, gain_updates=400, batch=16, segment=0.75)


@pytest.mark.parametrize("family", FAMILIES)
def test_widening_starts_from_the_same_behaviour(random_model, hover, family):
    model, _ = random_model(Network(family, (6,), (5,), (7,)), Features(last_command=family == "ann_feedback"))
    model.design.scales.input_offset[:] = 0
    widened = load_model(NetworkStudent(model, replace(SMALL, widen=EXTRA_FEATURES)).file({}))
    assert len(widened.design.features.names) == 23
    before, after = NNControl(model), NNControl(widened)
    for speed in np.linspace(0, 1, 12):
        arguments = (1 / 48, hover, [0.2, 0, 1.1], [0, 0, 0.1], [speed, 0, 0])
        assert_allclose(
            after.computeControlFromState(*arguments)[0], before.computeControlFromState(*arguments)[0], atol=0.02
        )


def test_a_network_improves_across_an_interruption_and_is_never_made_worse(tmp_path, monkeypatch):
    rollouts, compile_rollout, put = [], loop.compile_rollout, Shelf.put
    student = NetworkStudent(load_model("imitation"), SMALL)
    original, rollout = student.model.get_weights(), compile_rollout(student, SMALL)
    monkeypatch.setattr(
        loop, "compile_rollout", lambda *_: lambda *arguments: rollouts.append(1) or rollout(*arguments)
    )

    def put_and_stop(*arguments):
        put(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Shelf, "put", put_and_stop)
        loop.improve(student, SMALL, Shelf(tmp_path))
    student.model.set_weights(original)
    rollouts.clear()
    result = loop.improve(student, SMALL, Shelf(tmp_path))
    assert len(rollouts) == 2 * (50 + loop.VALIDATION_SEGMENTS)
    assert result.after["total"] < 0.9 * result.before["total"]
    assert set(result.after) > set(SMALL.objective.as_table()) - {"axes"}
    assert load_model(result.content).design.provenance["finetuning"]["history"] == result.history

    student.updates, student.learning_rate = 20, 1.0
    assert loop.improve(student, SMALL).content is None


def test_dslpids_gains_improve_and_load(tmp_path):
    path, result = finetune("dslpid_retuned", SMALL, folder=tmp_path)
    assert result.after["total"] < 0.8 * result.before["total"]
    assert DSLPIDControl(gains=path).tuning.attitude_p != DSLPIDControl(gains="retuned").tuning.attitude_p


def test_a_paper_model_is_refused(random_model, tmp_path):
    model, _ = random_model(Network("ann"), Features("absolute"), streaming=False)
    (tmp_path / "paper.h5").write_bytes(model.content)
    with pytest.raises(QuadmimicError, match="paper-recipe"):
        finetune(tmp_path / "paper.h5", SMALL, folder=tmp_path)
