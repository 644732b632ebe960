"""What `fly` says."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from quadmimic import Limits
from quadmimic.cli.main import main
from quadmimic.evaluation import viewing
from quadmimic.evaluation.viewing import fly_along
from quadmimic.paths.timed_path import Routing
from quadmimic.physics.plant import Plant


@pytest.fixture
def said(tmp_path):
    def said(controller, text, **options):
        (tmp_path / "path.csv").write_text(text)
        lines = []
        fly_along(controller, tmp_path / "path.csv", say=lines.append, **options)
        return "\n".join(lines)

    return said


def test_the_path_alone_is_scored_with_its_yaw(said):
    text = said("robust", "t,x,y,z,yaw,note\n0,0,0,1,0,a\n4,1,0,1,4,b\n")
    assert re.match(r"Columns not used: note.\nFlew 4.0 s: RMSE 0\.0\d+ m.*\nGreatest .*\nThen held .* 2.0 s", text)
    assert float(re.search(r"yaw RMSE ([\d.]+)°", text)[1]) < 3


@pytest.mark.parametrize(("controller", "takes_limits"), [("robust", True), ("geometric", True), ("agile", False)])
def test_limits_go_to_a_controller_that_can_take_them(said, monkeypatch, controller, takes_limits):
    flown, fly, limits = [], viewing.fly, Limits(speed=1.0)
    monkeypatch.setattr(viewing, "fly", lambda *given, **options: flown.append(given[0]) or fly(*given, **options))
    text = said(controller, "x,y,z\n0,0,1\n0.3,0,1\n", routing=Routing(limits))
    assert (flown[0].limits == limits) == ("cannot take limits" not in text) == takes_limits


def test_wrong_spins_and_a_weak_rotor_are_reported(said, cf2x, monkeypatch):
    path, reversed_spins = "t,x,y,z\n0,0,0,2\n2,0.5,0,2\n", replace(cf2x, spins=tuple(-each for each in cf2x.spins))
    assert "its spins or motor order" in said("robust", path, airframe=reversed_spins)
    monkeypatch.setattr(viewing, "Plant", partial(Plant, failure_times=(np.inf, np.inf, 1.5, *[np.inf] * 3)))
    assert re.findall(r"Rotor (\d)", said("universal", path, airframe="firefly")) == ["2"]


def test_a_path_that_ends_at_speed_is_not_made_to_stop_dead(said):
    times = np.arange(0, 6.01, 0.1)
    text = "t,x,y,z\n" + "".join(f"{t},{0.5 * t**2},0,0.5\n" for t in times)
    assert re.fullmatch(r"Flew 6.0 s: .*\nGreatest speed [56]\.\d\d m/s.*", said("dslpid_240", text))


@pytest.mark.parametrize(
    ("rows", "hint"),
    [
        ("".join(f"{t / 50},{5 * (t > 50)},0,1\n" for t in range(200)), "jumps by"),
        ("".join(f"{t / 10},{t},0,1\n" for t in range(31)), "starts at 10.0 m/s"),
        ("".join(f"{t / 10},{np.cos(0.6 * t) - 1},0,1\n" for t in range(40)), "g of thrust"),
    ],
    ids=["jump", "flying start", "thrust"],
)
def test_a_failure_has_a_time_and_a_hint_and_exits_1(tmp_path, capsys, rows, hint):
    (tmp_path / "path.csv").write_text("t,x,y,z\n" + rows)
    assert main(["fly", "dslpid", str(tmp_path / "path.csv"), "--log", str(tmp_path / "log.csv")]) == 1
    assert re.search(rf"(crashed|lost the target) at \d\.\d\d s.*{hint}", capsys.readouterr().out)
    assert (tmp_path / "log.csv").exists()


class Lopsided:
    def reset(self):
        pass

    def computeControlFromState(self, *arguments):
        return np.array([20_000, 20_000, 0, 0]), None, None


def test_a_drone_that_turns_over_under_a_low_target_has_crashed(said):
    assert said(Lopsided, "x,y,z\n0,0,0.05\n").startswith("The drone crashed at 0.")


def test_a_model_on_another_airframe_gets_a_notice(said):
    assert "made for cf2x (0.027 kg), and is flown on x2" in said(
        "robust", "x,y,z\n0,0,1\n", airframe="x2", seconds=0.2
    )
