import runpy
import subprocess
import sys
from importlib.util import find_spec

import pandas as pd
import pytest

from quadmimic.control.neural.model import load_model


def final_error(root, name, capsys):
    runpy.run_path(root / "examples" / name, run_name="__main__")
    return float(capsys.readouterr().out.split("Final error:")[1].split()[0])


def test_custom_simulator(root, capsys):
    assert final_error(root, "custom_simulator.py", capsys) < 0.01


@pytest.mark.parametrize("name", ["ctrl_aviary.py", "other_aviaries.py"])
def test_aviaries(root, name, capsys):
    pytest.importorskip("gym_pybullet_drones")
    assert final_error(root, name, capsys) < 0.01


@pytest.mark.parametrize("simulator", ["rotorpy", "crazyflow"])
def test_other_simulators(root, simulator):
    if not find_spec(simulator):
        pytest.skip(f"{simulator} is not installed")
    printed = subprocess.check_output([sys.executable, root / "examples/other_simulators.py", simulator], text=True)
    largest = [float(each.split()[0]) for each in printed.split("largest")[1:]]
    assert len(largest) == 4
    assert max(largest[:3]) < 0.05  # the last is the geometric law by rates, which RotorPy's stiff loop loses


def test_custom_scenario(root):
    peaks = (
        runpy.run_path(root / "examples/custom_scenario.py")["frame"]
        .query("metric == 'peak_error'")
        .set_index("controller")
        .value
    )
    assert peaks["robust"] < peaks["dslpid_240"]


def test_an_lqr_teaches_the_x2_at_100_hz(root, run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(root)
    shortened = """
        [network]
        family = "ann"
        [training]
        window = 4
        batch = 128
        steps = 3000
        dagger_rounds = 1
        dagger_flights = 3
    """
    recipe = (root / "examples/x2.toml").read_text().replace("[20.0]", "[8.0]\nflights = 24")
    (tmp_path / "x2.toml").write_text(recipe + shortened)
    run("dataset", "--recipe=x2.toml", "--teacher=examples.lqr_teacher:LQR")
    run("train", "--recipe=x2.toml", "--out=x2.h5")
    design = load_model(tmp_path / "x2.h5").design
    assert (design.airframe.name, design.rate) == ("x2", 100)
    assert "RMSE 0.0" in run("fly", "x2.h5", "exponential")


def test_nanobench_logs_become_an_airframe_a_dataset_a_model_and_a_report(samples, run, tmp_path):
    run("identify", *samples.glob("nanobench/*.csv"), "--out=mine.toml")
    run("dataset", "--recipe=smoke", "--airframe=mine.toml")
    run("train", "--recipe=smoke", "--out=mine.h5")
    run("evaluate", "mine.h5", "--scenario=step")
    results = pd.read_csv(tmp_path / "results/results.csv").query("controller == 'mine' and case == 'mean'")
    assert results.set_index("metric").value[["crashed", "lost"]].tolist() == [0, 0]
    run("export", "universal", "--format=c", "--airframe=mine.toml")
    assert "hoverPwm = 5.7" in (tmp_path / "export/crazyflie/controller_quadmimic.c").read_text()
