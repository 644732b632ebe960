import sys
from dataclasses import replace
from pathlib import Path

import pytest

from quadmimic import QuadmimicError
from quadmimic.architectures.shapes import Network
from quadmimic.control.neural.features import Features
from quadmimic.control.neural.model import SHIPPED_MODELS, load_model
from quadmimic.export import export
from quadmimic.physics.airframe import SHIPPED_AIRFRAMES, load_airframe

GLUE = Path("export/crazyflie/controller_quadmimic.c")


def identified(name, hover_pwm):
    """A shipped airframe with a thrust map, as a file in the current folder."""
    line = f"pwm_to_rpm = [0, {load_airframe(name).hover_rpm / hover_pwm}]\n"
    Path("mine.toml").write_text(line + (SHIPPED_AIRFRAMES / f"{name}.toml").read_text())
    return "mine.toml"


@pytest.mark.parametrize("model", ["robust", "universal"])
def test_an_identified_crazyflie_gives_the_glue_its_thrust_map(run, model):
    run("export", model, "--format", "c", "--airframe", identified("crazyflie21", 50_000))
    assert "hoverPwm = 5.00000000e+04f" in GLUE.read_text()


def test_another_identified_drone_gets_no_glue(run):
    assert "glue" not in run("export", "universal", "--format", "c", "--airframe", identified("x500", 30_000))
    assert not GLUE.exists()


def test_a_model_that_a_real_crazyflie_would_crash_gets_no_glue(run):
    assert "ms of motor lag, it turns over" in run("export", "agile", "--format=c", "--hover-pwm=47000", status=2)
    assert not Path("export").exists()


def test_a_heavy_drones_model_gets_no_glue(tmp_path):
    model = load_model("robust")
    heavy = replace(model, design=replace(model.design, airframe=load_airframe("x500")))
    with pytest.raises(QuadmimicError, match=r"x500 \(2 kg\) is not one"):
        export(heavy, "c", tmp_path, hover_pwm=47_000)


def test_a_second_export_leaves_no_glue_beside_the_new_network(run):
    run("export", "robust", "--format=c", "--hover-pwm=47000")
    glue = GLUE.read_text()
    printed = run("export", "agile", "--format=c")
    assert sorted(path.name for path in Path("export").glob("*") if path.is_file()) == [
        "quadmimic.c", "quadmimic.h", "selftest.c",
    ]  # fmt: skip
    (kept,) = Path("export").rglob("controller_quadmimic*")
    assert kept != GLUE and kept.read_text() == glue and str(kept) in printed and "thrust map" in printed


def test_a_users_own_files_are_safe(run):
    Path("Makefile").write_text("mine")
    run("export", "imitation", "--format=c", "--out=.")
    assert Path("Makefile").read_text() == "mine"
    Path("quadmimic.onnx").write_bytes((SHIPPED_MODELS / "agile.h5").read_bytes())
    assert "also an input" in run("export", "quadmimic.onnx", "--format=onnx", "--out=.", status=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("robust --format=c --airframe=cf2x", "no thrust map"),
        ("robust --format=onnx --hover-pwm=47000", "needs --format c"),
        ("robust --format=c --hover-pwm=nan", "from 10,000 to 62,000"),
        ("agile --format=c --max-speed=2", "cannot keep to limits"),
        ("agile --format=c --rate=100", "48 Hz alone"),
        ("agile --format=c --output=rates", "rpm"),
        ("universal --format=c --rate=500", "Export for 125 and hold each command for 4 ticks"),
        ("universal --format=c --rate=0", "25 to 125 Hz"),
        ("universal --format=c --airframe=x500 --hover-pwm=47000", "is not one"),
    ],
)
def test_options_that_cannot_be_met_say_why(run, arguments, cause):
    assert cause in run("export", *arguments.split(), status=2)


def test_what_cannot_be_exported_says_why(random_model, tmp_path, monkeypatch):
    with pytest.raises(QuadmimicError, match="paper-recipe"):
        export(random_model(Network("ann"), Features("absolute"), streaming=False)[0], "c", tmp_path)
    with pytest.raises(QuadmimicError, match="too large for a Crazyflie"):
        export(random_model(Network("ann", dense_units=(300, 300)), Features())[0], "c", tmp_path, hover_pwm=47_000)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(QuadmimicError, match="pip install"):
        export("robust", "onnx", tmp_path)
