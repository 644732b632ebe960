import runpy
from dataclasses import replace

import numpy as np
import pytest

from quadmimic import DSLPIDControl
from quadmimic.evaluation.flight_files import log_text
from quadmimic.identification.from_logs import identify_logs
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
    assert (found.inertia, found.uncertainty.torque) == (cf2x.inertia, 0.5)
    assert found.hover_rpm == pytest.approx(cf2x.hover_rpm)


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
