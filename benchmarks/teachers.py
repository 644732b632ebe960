"""Teachers beside their students and our fine-tuned networks. docs/results.md has the results.

python -m benchmarks.teachers [FOLDER]

Datasets and students that FOLDER (results/teachers by default) already has are used again.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np

from quadmimic import collect, evaluate, train
from quadmimic.control.catalogue import load_controller
from quadmimic.control.foreign import aviary_rows
from quadmimic.paths import signals
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import State
from quadmimic.simulation.flight import Course, fly, resting_at

TEACHERS = {"mpc": "examples.mpc_teacher:MPC", "geometric": "geometric"}
RECIPES = {"mpc": "memoryless", "geometric": "precise"}
OTHERS = ("geometric_agile", "universal", "agile", "robust")
RATE = 48  # Hz
COLUMNS = {  # a scenario, case and metric, and the factor to the column's unit
    "F1_strict": ("step", "mean", "F1_strict", 1),
    "Q (rpm)": ("step", "mean", "Q", 1),
    "0.1 Hz": ("lemniscate", "0.1Hz", "RMSE", 1000),
    "0.2 Hz": ("lemniscate", "0.2Hz", "RMSE", 1000),
    "0.3 Hz": ("lemniscate", "0.3Hz", "RMSE", 1000),
    "0.2 Hz, lagged": ("lemniscate", "0.2Hz_lagged", "RMSE", 1000),
    "Fast path": ("fast_path", "saddle", "RMSE", 1000),
}


def student(name, folder):
    dataset, model = folder / f"{name}_flights.h5", folder / f"{name}_student.h5"
    for path, make in (
        (dataset, lambda: collect(RECIPES[name], dataset, teacher=TEACHERS[name], workers=1)),
        (model, lambda: train(dataset, RECIPES[name], model)),
    ):
        if not path.exists():
            began = time.process_time()
            make()
            print(f"{path}: {time.process_time() - began:.0f} CPU s", flush=True)
    return model


def lemniscate_calls():
    """The arguments of each call along one lap, as the geometric controller flies it."""
    times, airframe = np.arange(5 * RATE) / RATE, load_airframe("cf2x")
    pose = np.vstack([signals.lemniscate(times, 1.0, 0.2), 2 + 0 * times, 0 * times])
    targets = signals.with_derivatives(pose.T, RATE)
    course = Course(Plant(airframe), RATE, resting_at(*pose[:, 0]), targets[..., None])
    states = fly(load_controller("geometric"), course, "twin").states[..., 0]
    rows = aviary_rows(State.of(states.T), np.zeros((4, len(times))))
    return [(1 / RATE, row, target[:3], np.zeros(3), target[4:7]) for row, target in zip(rows, targets, strict=True)]


def microseconds(source, calls):
    """Of CPU time in one call, at best of five laps."""
    controller, laps = load_controller(source), []
    for _ in range(5):
        controller.reset()
        began = time.process_time()
        for arguments in calls:
            controller.computeControlFromState(*arguments)
        laps.append(time.process_time() - began)
    return 1e6 * min(laps) / len(calls)


def cell(value):
    return "failed" if math.isnan(value) else f"{value:.3g}"


if __name__ == "__main__":
    folder, controllers = Path(sys.argv[1] if sys.argv[1:] else "results/teachers"), {}
    for name, teacher in TEACHERS.items():
        controllers |= {name: teacher, f"{name}'s student": student(name, folder)}
    controllers |= {name: name for name in OTHERS}
    scenarios = list(dict.fromkeys(scenario for scenario, *_ in COLUMNS.values()))
    frame = evaluate(controllers, scenarios, baselines=[], workers=1)
    scores, calls = frame.set_index(["controller", "scenario", "case", "metric"]).value.to_dict(), lemniscate_calls()
    print("| Controller", *COLUMNS, "A call (µs) |", sep=" | ")
    print("|---" * (len(COLUMNS) + 2) + "|")
    for name, source in controllers.items():
        cells = [cell(factor * scores.get((name, *key), math.nan)) for *key, factor in COLUMNS.values()]
        print(f"| {name}", *cells, f"{microseconds(source, calls):,.0f} |", sep=" | ")
