import pytest

from quadmimic import DSLPIDControl, NNControl, QuadmimicError
from quadmimic.control.neural.model import load_model
from quadmimic.evaluation.lineup import line_up


class Mine(DSLPIDControl):
    def __init__(self, airframe, rate):
        super().__init__(airframe)
        self.told = (airframe.name, rate)


def test_the_default_baselines():
    assert list(line_up("robust", None).rigs) == [
        "robust", "dslpid_48", "dslpid_240", "dslpid_retuned", "geometric", "geometric_agile",
    ]  # fmt: skip
    assert list(line_up("geometric", ["dslpid_robust", "geometric"]).rigs)[:2] == ["geometric (yours)", "dslpid_robust"]


def test_a_rival_gets_the_airframe_rate_and_command_of_the_network():
    lineup = line_up("universal", None, airframe="x500", rate=100, output="rates")
    found = {name: (rig.controller.airframe.name, rig.rate, rig.controller.output) for name, rig in lineup.rigs.items()}
    assert found["universal"] == found["geometric"] == ("x500", 100, "rates")
    assert found["dslpid_100"] == found["dslpid_retuned"] == ("x500", 100, "rpm")
    assert lineup.notes == [] and lineup.flies_any_airframe


def test_classes_and_names_take_the_airframe_of_an_object(tmp_path, monkeypatch):
    (tmp_path / "my_module.py").write_text("from quadmimic import DSLPIDControl\nclass Named(DSLPIDControl): ...")
    monkeypatch.syspath_prepend(tmp_path)
    lineup = line_up([Mine, "my_module:Named", "universal", NNControl(airframe="x500")], [], rate=60)
    assert list(lineup.rigs) == ["Mine", "Named", "universal", "NNControl"]
    assert lineup.rigs["Mine"].controller.told == ("x500", 60)
    assert lineup.rigs["universal"].controller.airframe.name == "x500"


def test_a_copy_flies_once_but_an_object_that_was_set_up_is_its_own():
    same = {"lstm": "universal", "best": load_model("universal"), "by rates": NNControl(output="rates")}
    assert line_up(same, []).copies == {"lstm": "best"}


def test_models_for_different_airframes_are_not_mixed():
    with pytest.raises(QuadmimicError, match="different airframes"):
        line_up(["robust", NNControl(airframe="x500")], [])
