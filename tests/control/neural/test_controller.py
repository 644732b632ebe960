import enum
import shutil
import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from quadmimic import DSLPIDControl, NNControl
from quadmimic.control.neural.model import SHIPPED_MODELS
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios.paths import with_velocity
from quadmimic.simulation.flight import resting_at

SHIPPED = ("imitation", "agile", "robust")
TARGET = [0.2, -0.1, 1.1]


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize("rate", [50, 60, 100, 240, 1000])
def test_faster_calls_fly(cf2x, name, rate):
    rig = Rig(NNControl(name), cf2x, rate, "twin")
    flights = rig.fly(rig.hold(4, 0.4, -0.3, 1.2, 0.5), resting_at(0.0, 0.0, 1.0, 0.0))
    assert not flights.crashed.any()
    assert np.abs(flights.errors[-rate:]).max() < 0.03
    assert np.diff(flights.commands[:rate], axis=0).any(axis=1).sum() <= (125 if name == "robust" else 48)


@pytest.mark.parametrize("name", SHIPPED)
def test_awkward_flights_just_fly(cf2x, name):
    far = np.vstack([np.eye(3), -np.eye(3), [[0.6, -0.6, -0.53], [-0.7, 0.1, 0.7]]]) * 20
    cases = [((0, 0, 1 + max(0, -z), 1), (x, y, 1 + max(0, z), 0)) for x, y, z in far] + [
        ((0, 0, 1, 3), (0, 0, 1, -3)),  # through π
        ((0, 0, 1, 0), (0, 0, 1, np.pi)),
        ((0, 0, 1, -2), (0.3, 0, 1, 6 * np.pi + 1)),
        ((100, -100, 1, 2), (100.3, -100, 1, 2)),
        ((0, 0, 0.0135, 0), (0.5, 0, 1, 0)),  # on the ground
        ((0, 0, 1, 0), (0, 0, 1, 0)),  # this one's target moves
    ]
    starts, goals = np.array(cases, float).transpose(1, 2, 0)
    rig = Rig(NNControl(name), cf2x, 48)
    targets = rig.hold(25, *goals)
    targets[:, 0, -1] = 0.8 * rig.times(25)
    flights = rig.fly(with_velocity(rig, targets), resting_at(*starts))
    assert not flights.crashed.any()
    assert np.abs(flights.errors[-1]).max() < 0.05


@pytest.mark.parametrize("make", [NNControl, DSLPIDControl])
def test_lists_float32_negated_quaternions_and_swarms_agree(make, hover):
    hover[3:7], hover[10:16] = [0.125, 0, 0.25, 0.9375], 0.25
    negated, kept = hover * np.where(np.isin(np.arange(20), range(3, 7)), -1, 1), hover.copy()
    expected, error, yaw_error = make().computeControlFromState(1 / 48, hover, TARGET)
    assert_array_equal(hover, kept)
    assert (expected.shape, error.tolist(), type(yaw_error)) == ((4,), pytest.approx([0.2, -0.1, 0.1]), float)
    for state in (hover.tolist(), np.float32(hover), negated):
        assert_allclose(make().computeControlFromState(1 / 48, state, TARGET)[0], expected)
    parts = (np.float32(hover[each]) for each in (np.s_[:3], np.s_[3:7], np.s_[10:13], np.s_[13:16]))
    assert_allclose(make().computeControl(1 / 48, *parts, target_pos=TARGET)[0], expected)
    assert_allclose(make().computeControlFromState(1 / 48, [hover, negated], TARGET)[0], [expected] * 2, atol=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": [np.nan] * 20}, "NaN"),
        ({"state": [0] * 20}, "zero quaternion"),
        ({"state": [0] * 13}, r"shape \(20,\)"),
        ({"target_pos": [0, np.inf, 1]}, "target_pos holds"),
        ({"target_vel": [0, 1]}, "target_vel must have shape"),
        ({"target_rpy": "abc"}, "target_rpy must have shape"),
        ({"target_pos": np.ones((3, 3))}, "reset"),
        ({"control_timestep": np.nan}, "control_timestep"),
    ],
)
def test_a_bad_call_is_refused_and_leaves_no_trace(hover, change, message):
    good = {"control_timestep": 1 / 48, "state": hover, "target_pos": TARGET}
    bothered, clean = NNControl(), NNControl()
    for _ in range(3):
        assert_array_equal(bothered.computeControlFromState(**good)[0], clean.computeControlFromState(**good)[0])
        with pytest.raises(ValueError, match=message):
            bothered.computeControlFromState(**good | change)


def test_reset_starts_afresh_and_memory_stays_constant(hover):
    controller = NNControl()
    first = controller.computeControlFromState(1 / 48, hover, TARGET)[0]
    tracemalloc.start()
    for _ in range(600):
        controller.computeControlFromState(1 / 48, hover, TARGET)
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 10_000
    controller.reset()
    assert_array_equal(controller.computeControlFromState(1 / 48, hover, TARGET)[0], first)


def test_the_drone_model_is_checked():
    models = enum.Enum("DroneModel", {"CF2X": "cf2x", "CF2P": "cf2p"})
    assert NNControl(models.CF2X).model.content == NNControl(drone_model="CF2X").model.content
    with pytest.raises(ValueError, match="trained for cf2x, not cf2p"):
        NNControl("robust", drone_model=models.CF2P)


def test_each_kind_of_bad_file_is_named(root, tmp_path):
    def edited(name, edit):
        shutil.copy(SHIPPED_MODELS / "agile.h5", tmp_path / name)
        with h5py.File(tmp_path / name, "r+") as file:
            edit(file)
        return tmp_path / name

    def declare_terabytes(file):
        del file["quadmimic/input_scale"]
        file.create_dataset("quadmimic/input_scale", (10**12,), float, chunks=(1,))

    (tmp_path / "short.h5").write_bytes((SHIPPED_MODELS / "robust.h5").read_bytes()[:20_000])
    for path, message in {
        tmp_path / "absent.h5": "does not exist",
        tmp_path / "short.h5": "truncated",
        root / "LICENSE": "not an HDF5 file",
        root / "tests/data/dataset_v1.h5": "is a dataset, not a model",
        edited("foreign.h5", lambda file: file.pop("quadmimic")): "not a quadmimic model",
        edited("newer.h5", lambda file: file["quadmimic"].attrs.modify("format_version", 99)): "newer format",
        edited("huge.h5", declare_terabytes): "the limit is",
    }.items():
        with pytest.raises(ValueError, match=message):
            NNControl(path)


def test_flying_imports_only_numpy_h5py_and_llvmlite():
    script = """
import sys, numpy.random, h5py, llvmlite.binding
before, known = set(sys.modules), {"numpy", "h5py", "llvmlite"}
from quadmimic import NNControl
NNControl().computeControl(1 / 48, [0, 0, 1], [0, 0, 0, 1], [0] * 3, [0] * 3, [0, 0, 1])
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - known)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["quadmimic"]
