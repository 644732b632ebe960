"""Exports for a drone that is known by its layout, and for each kind of Crazyflie."""

import subprocess

import numpy as np
import pytest

from quadmimic import NNControl, Reference
from quadmimic.export import crazyflie, export, trial
from quadmimic.export.graph import trace
from quadmimic.export.program import literal
from quadmimic.physics.airframe import Airframe, load_airframe
from quadmimic.physics.plant import Plant


def test_an_airframe_with_no_rotor_speeds_is_exported_with_throttles(tmp_path):
    controller = NNControl(airframe="hexa_x")
    graph = trace(controller, 100, full_target=True)
    assert list(graph.outputs) == ["throttle", "next_memory"]
    (hovering,) = trial.fly(graph, Plant(graph.airframe), [Reference()])
    assert np.mean(graph.commands(hovering.command)) == pytest.approx(controller.airframe.hover_throttle, abs=0.15)

    export("universal", "c", tmp_path, airframe="hexa_x")
    subprocess.run(["cc", "quadmimic.c", "selftest.c", "-lm", "-o", "selftest"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "selftest"], check=True)


def test_the_glue_takes_a_hover_throttle_and_drives_by_speeds(tmp_path, cf2x):
    drone = Airframe.of_layout(cf2x.layout, hover_throttle=0.7, motor_lag=0.05, tilt_authority=(600, 600))
    export("universal", "c", tmp_path, airframe=drone.save(tmp_path / "mine.toml"))
    assert f"hoverPwm = {literal(0.7 * 65_535)}" in (tmp_path / crazyflie.GLUE).read_text()
    assert "each rotor's speed" in (tmp_path / "quadmimic.h").read_text()


@pytest.mark.parametrize(("name", "platform"), [("crazyflie21", "cf2"), ("crazyflie_brushless", "cf21bl")])
def test_each_crazyflie_is_built_for_its_platform(tmp_path, name, platform):
    export("universal", "c", tmp_path, hover_pwm=40_000, airframe=name, output="rates")
    (rules := tmp_path / "firmware/tools/make/oot.mk").parent.mkdir(parents=True)
    rules.write_text("%_defconfig:\n\t@mkdir -p build; touch build/.config; echo configured $@\nall:\n\t@echo built\n")

    def made():
        command = ["make", "-s", "CRAZYFLIE_BASE=firmware"]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.split()

    assert made() == ["configured", f"{platform}_defconfig", "built"]
    assert made() == ["built"]
    real = load_airframe(name)
    full_thrust = real.thrust_coefficient * real.max_rpm**2
    assert crazyflie.platform_of(real).max_thrust == pytest.approx(full_thrust, rel=0.1)
