import runpy
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from quadmimic import DSLPIDControl
from quadmimic.evaluation.flight_files import log_text
from quadmimic.identification.from_logs import identify_logs
from quadmimic.identification.motion import motions_of
from quadmimic.identification.motors import Motors
from quadmimic.identification.torque import fit_torques
from quadmimic.logs.records import RPM_COMMANDS, Log, Origin
from quadmimic.paths import load_trajectory
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import Course, fly, resting_at


def identified(truth, signal, rate, folder):
    targets = np.stack([load_trajectory(signal, rate, 15, seed) for seed in range(3)], axis=-1)
    targets[:, 2] += 1
    flights = fly(
        DSLPIDControl(truth, gains="limited"), Course(Plant(truth), rate, resting_at(*targets[0, :4]), targets)
    )
    for drone in range(3):
        (folder / f"{drone}.csv").write_text(log_text(flights.only(drone)))
    found = identify_logs(sorted(folder.glob("*.csv")))
    (folder / "found.toml").write_text(found.toml())
    return load_airframe(folder / "found.toml"), " ".join(found.findings)


@pytest.mark.parametrize(("rate", "lag"), [(100, 0.04), (48, 0.02)])
def test_simulated_logs_give_the_truth_within_three_per_cent(cf2x, tmp_path, rate, lag):
    truth = replace(cf2x, mass=0.033, inertia=(1.9e-5, 1.6e-5, 3e-5), motor_lag=lag, linear_drag=(0.35, 0.35, 0.2))
    found, _ = identified(truth, "staggered_steps", rate, tmp_path)

    def measurable(airframe):
        return [airframe.hover_rpm, *airframe.agility, airframe.motor_lag, *airframe.linear_drag]

    assert measurable(found) == pytest.approx(measurable(truth), rel=0.03)
    assert found.uncertainty.torque < 0.05


def test_a_hover_determines_little_and_says_so(cf2x, tmp_path):
    found, findings = identified(cf2x, "hover", 100, tmp_path)
    assert all(f"Not determined: {what}" in findings for what in ("motor lag", "horizontal drag", "torque in roll"))
    assert found.stated().keys() == {"name", "rotors", "spins", "hover_rpm", "uncertainty"}
    assert (found.hover_rpm, found.uncertainty.torque) == pytest.approx((cf2x.hover_rpm, 0.5), rel=1e-5)

    near = identify_logs(sorted(tmp_path.glob("*.csv")), "cf2x").airframe
    assert near.is_like(cf2x) and near.assumed == ()
    assert min(near.prior.tilt, near.prior.yaw, near.prior.lag) > 0  # the base is only near


@pytest.mark.parametrize(("noise", "gusts", "within"), [(0.08, 0.0, 0.12), (0.0, 3.0, 0.3)])
def test_neither_a_noisy_gyro_nor_gusts_mislead_the_torque(cf2x, noise, gusts, within):
    """A gentle flight. The gyro's noise has passed a filter, as an autopilot's has, and `gusts` are in rad/s²."""
    truth, rng, drones = replace(cf2x, motor_lag=0.04), np.random.default_rng(0), 3
    targets = 0.25 * np.stack([load_trajectory("staggered_steps", 100, 20, seed) for seed in range(drones)], axis=-1)
    targets[:, 2] += 3

    def coloured(pole):
        values = lfilter([1], [1, -pole], rng.normal(size=(len(targets), 3, drones)), axis=0)
        return values / values.std()

    pushes = np.pad(gusts * coloured(0.9) * np.c_[[*truth.inertia[:2], 0]], ((0, 0), (3, 0), (0, 0)))
    course = Course(Plant(truth), 100, resting_at(*targets[0, :4]), targets, pushes)
    flown = fly(DSLPIDControl(truth, gains="limited"), course, "twin")
    rates = flown.states[:, 10:13] + noise * coloured(0.7)
    logs = [
        [Log("log", RPM_COMMANDS, Origin("twin"), flown.times, rpm, gyro, specific_force=0 * gyro)]
        for rpm, gyro in zip(np.clip(flown.commands.T, 0, truth.max_rpm), rates.T, strict=True)
    ]
    torques = fit_torques(motions_of(logs), Motors(truth.hover_rpm, lag=0.04), 0.003, truth.layout)
    for torque, leverage, authority in zip(torques[:2], truth.layout.leverage(), truth.authority, strict=False):
        assert torque.is_determined
        assert abs(4 * leverage * torque.gain / authority - 1) < min(within, torque.spread)


@pytest.fixture(scope="module")
def benchmark(root):
    return runpy.run_path(root / "benchmarks/identification.py")


def test_a_damaged_log_of_a_hexacopter_with_uneven_lag_gives_a_file_that_holds_it(benchmark):
    table = benchmark["simulated"](0, fleet=["firefly"])
    assert table.within.all()
    assert table.query("quantity != 'drag'").stated.max() < 0.15


def test_nanobench_thrust_predicts_other_flights(samples, benchmark):
    scores = benchmark["held_out_scores"](sorted(samples.glob("nanobench/*.csv")))
    assert scores["R²"].median() >= 0.7 and scores["R²"].min() >= 0.5
    assert scores["at their own levels"].min() >= 0.8
