import ctypes
import re
import subprocess
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import Conventions, Limits, NNControl
from quadmimic.architectures.shapes import FAMILIES, Network
from quadmimic.control.neural.features import Features
from quadmimic.control.neural.model import load_model
from quadmimic.export import export
from quadmimic.export.c import record
from quadmimic.export.graph import trace
from quadmimic.maths import FLOATS
from quadmimic.physics import twin
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import LEVELS, State

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wdouble-promotion", "-Werror"]
TOLERANCES = {"rpm": 1, "rates": 1e-3}
FLAGS = ("landed", "stale", "miswired")
BODY = Conventions(angular_velocity="body")
GENTLE = Limits(speed=2.0, tilt=0.35, body_rate=3.0)


def in_c(folder, output):
    subprocess.run(["cc", *STRICT, "-shared", "-fPIC", "quadmimic.c", "-lm", "-o", "step.so"], cwd=folder, check=True)
    library, header = ctypes.CDLL(str(folder / "step.so")), (folder / "quadmimic.h").read_text()
    rotors, size = (int(re.search(rf"QUADMIMIC_{name} (\d+)", header)[1]) for name in ("ROTORS", "MEMORY"))
    controller = np.zeros(50_000, np.float32)

    def step(state, target, memory):
        command, controller[:size] = np.zeros(rotors if output == "rpm" else 4, np.float32), memory
        call = library.quadmimic_step if len(target) == 10 else library.quadmimic_track
        assert call(*(ctypes.c_void_p(each.ctypes.data) for each in (controller, state, target, command))) == 0
        return command, controller[:size].copy()

    return step, np.zeros(size, np.float32)


def in_onnx(folder, output):
    session = pytest.importorskip("onnxruntime").InferenceSession(folder / "quadmimic.onnx")

    def step(state, target, memory):
        return session.run([output, "next_memory"], {"state": state, "target": target, "memory": memory})

    return step, np.zeros(session.get_inputs()[2].shape, np.float32)


def in_litert(folder, output):
    interpreter = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(str(folder / "quadmimic.tflite"))
    assert not [op for op in interpreter._get_ops_details() if op["op_name"].startswith(("Flex", "WHILE", "CUSTOM"))]
    runner = interpreter.get_signature_runner()

    def step(state, target, memory):
        outputs = runner(state=state, target=target, memory=memory)
        return outputs[output], outputs["next_memory"]

    return step, np.zeros(runner.get_input_details()["memory"]["shape"], np.float32)


LOADERS = {"c": in_c, "onnx": in_onnx, "litert": in_litert}


def command_of(controller, rate, state, target):
    """Through NNControl's public call. `target` has 10 numbers or 16."""
    state, target = np.float64(state), np.pad(np.float64(target), (0, 16 - len(target)))
    arguments = (*np.split(state, [3, 7, 10]), target[:3], [0, 0, target[3]], *np.split(target[4:], 4))
    return controller.computeControl(1 / rate, *arguments)[0]


@pytest.fixture(scope="module")
def replayed(random_model):
    """From a name to its model, and 1,000 steps of one flight: states, short targets and that model's commands."""
    states, targets, _ = np.split(record(trace(NNControl("agile"), 48, True), 1000), [13, 23], axis=1)

    @cache
    def make(name):
        if name in FAMILIES:
            network = Network(name, (6, 5), (7,), (8,), "sigmoid", "relu", exact_hover=False)
            model = random_model(network, Features(last_command=name == "ann_feedback"))[0]
        else:
            model = load_model(name)
        controller = NNControl(model, conventions=BODY)
        return model, states, targets, [command_of(controller, 48, *row) for row in zip(states, targets, strict=True)]

    return make


@pytest.mark.parametrize("name", ["imitation", "agile", *FAMILIES])
@pytest.mark.parametrize("format", LOADERS)
def test_a_direct_network_replays_within_one_rpm_of_nn_control(replayed, tmp_path, format, name):
    model, states, targets, expected = replayed(name)
    export(model, format, tmp_path)
    (step, memory), commands = LOADERS[format](tmp_path, "rpm"), []
    for state, target in zip(states, targets, strict=True):
        rpm, memory = step(state, target, memory)
        commands.append(rpm)
    assert_allclose(commands, expected, atol=1, rtol=0)


@pytest.mark.parametrize(
    ("format", "name", "airframe", "rate", "output", "full_target", "limits"),
    [
        ("c", "universal", "firefly", 125, "rpm", True, None),
        ("c", "universal", "x500", 50, "rates", False, GENTLE),
        ("c", "robust", None, 48, "rpm", False, None),
        ("onnx", "universal", "crazyflie21", 100, "rpm", True, GENTLE),
        ("onnx", "universal", "octocopter", 25, "rates", True, None),
        ("onnx", "robust", None, 48, "rpm", False, None),
        ("litert", "universal", "arpl_racer", 100, "rates", True, None),
    ],
)
def test_an_export_steps_and_flies_as_nn_control_does(
    tmp_path, format, name, airframe, rate, output, full_target, limits
):
    export(name, format, tmp_path, airframe=airframe, rate=rate, output=output, full_target=full_target, limits=limits)
    controller = NNControl(name, airframe=airframe, output=output, conventions=BODY, limits=limits)
    (step, rest), steps = LOADERS[format](tmp_path, output), 3 * rate
    rows = record(trace(controller, rate, True), 2 * steps)
    rows = rows[steps // 2 : -steps // 2] if full_target else rows[:steps]  # the second half's targets are full
    states, targets, memories, expected = np.split(rows, [13, 29, 29 + len(rest)], axis=1)
    targets = targets if full_target else targets[:, :10]
    commands = [step(*row)[0] for row in zip(states, targets, memories, strict=True)]
    assert_allclose(commands, expected, atol=TOLERANCES[output], rtol=0)

    frame = controller.airframe
    plant = Plant(frame, 1.1, floor=False, rate_loop=RateLoop.for_airframe(frame) if output == "rates" else None)
    ours = theirs = twin.launch(plant, State())
    for target in targets:
        command, rest = step(np.float32(ours.state.flat()), target, rest)
        commands = (command, command_of(controller, rate, theirs.state.flat(), target))
        ours, theirs = (
            twin.step(FLOATS, plant, drone, LEVELS[output].of(each.tolist()), rate)
            for drone, each in zip((ours, theirs), commands, strict=True)
        )
        assert_allclose(ours.state.flat()[:7], theirs.state.flat()[:7], atol=5e-4)
    assert_allclose(ours.state.position, target[:3], atol=0.1)


class Status(ctypes.Structure):
    _fields_ = (*((name, ctypes.c_int) for name in FLAGS), ("rotor_health", ctypes.c_float * 6))


def test_c_has_nn_controls_status_through_a_freeze_a_dead_rotor_and_a_landing_far_from_the_origin(tmp_path):
    export("universal", "c", tmp_path, airframe="firefly")
    (step, memory), controller = in_c(tmp_path, "rpm"), NNControl(airframe="firefly", conventions=BODY)
    (status_of := ctypes.CDLL(str(tmp_path / "step.so")).quadmimic_get_status).restype = Status
    plant, seen = Plant(controller.airframe, failure_times=(np.inf, 2.0, *[np.inf] * 4)), []
    drone = twin.launch(plant, State((95.7, 0.0, 1.0)))  # the origin moves at x = 96
    for tick in range(900):
        if not 30 < tick <= 50:
            state = np.float32(drone.state.flat())
        target = np.float32([96.2, 0, 1.0 if tick < 400 else -0.1, *[0] * 7])
        rpm, memory = step(state, target, memory)
        command_of(controller, 100, state, target)
        drone = twin.step(FLOATS, plant, drone, LEVELS["rpm"].of(rpm.tolist()), 100)
        if tick in (20, 50, 220, 899):
            ours, theirs = status_of(ctypes.c_void_p(memory.ctypes.data)), controller.status
            assert [getattr(ours, name) for name in FLAGS] == [getattr(theirs, name) for name in FLAGS]
            assert_allclose(ours.rotor_health, theirs.rotor_health, atol=0.1)
            seen.append((ours.stale, ours.rotor_health[1] < 0.5, ours.landed))
    assert np.array(seen)[:3].tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]] and ours.landed


def test_the_self_test_passes_and_can_fail(glued, tmp_path):
    folder = glued("rpm")[0]
    subprocess.run(["cc", *STRICT, "-c", folder / "selftest.c"], cwd=tmp_path, check=True)

    def verdict(*fault):
        (tmp_path / "step.c").write_text((folder / "quadmimic.c").read_text().replace(*fault))
        subprocess.run(["cc", f"-I{folder}", "step.c", "selftest.o", "-lm"], cwd=tmp_path, check=True)
        return subprocess.run("./a.out", cwd=tmp_path, capture_output=True).stdout[:6]

    assert verdict("", "") == b"passed"
    assert verdict("0.25f * row[i]", "0.26f * row[i]") == b"FAILED"
    assert verdict("self->memory[i] = self", "(void)self") == b"FAILED"
