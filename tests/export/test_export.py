import ctypes
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import Conventions, NNControl, QuadmimicError
from quadmimic.architectures.shapes import FAMILIES, Network
from quadmimic.control.features import Features
from quadmimic.control.interface import Controller
from quadmimic.control.model import load_model
from quadmimic.evaluation.scenario import Rig
from quadmimic.evaluation.scenarios import steps
from quadmimic.export import export
from quadmimic.export.c import record_vectors
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import resting_at
from quadmimic.simulation.worlds import TwinWorld

pytestmark = pytest.mark.skip("the exports are being moved to the controller contract")


HERE = Path(__file__).parent
STRICT = ["-std=c99", "-O1", "-Wall", "-Wextra", "-Wdouble-promotion", "-Werror"]
SHIPPED = ("imitation", "agile", "robust")


def pointer(array):
    return array.ctypes.data_as(ctypes.c_void_p)


def in_c(folder):
    subprocess.run(["cc", *STRICT, "-shared", "-fPIC", "quadmimic.c", "-lm", "-o", "step.so"], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "step.so"))

    def step(state, target, memory):
        rpm, memory = np.zeros(4, np.float32), np.zeros(50_000, np.float32) if memory is None else memory
        assert library.quadmimic_step(*map(pointer, (memory, state, target, rpm))) == 0
        return rpm, memory

    return step


def in_onnx(folder):
    session = pytest.importorskip("onnxruntime").InferenceSession(folder / "quadmimic.onnx")
    rest = np.zeros(session.get_inputs()[2].shape, np.float32)
    return lambda state, target, memory: session.run(
        None, {"state": state, "target": target, "memory": rest if memory is None else memory}
    )


def in_litert(folder):
    interpreter = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(str(folder / "quadmimic.tflite"))
    assert not [op for op in interpreter._get_ops_details() if op["op_name"].startswith(("Flex", "WHILE", "CUSTOM"))]
    runner = interpreter.get_signature_runner()
    rest = np.zeros(runner.get_input_details()["memory"]["shape"], np.float32)

    def step(state, target, memory):
        outputs = runner(state=state, target=target, memory=rest if memory is None else memory)
        return outputs["rpm"], outputs["next_memory"]

    return step


@pytest.fixture(scope="module", params=[*SHIPPED, *FAMILIES])
def recorded(request, random_model, tmp_path_factory):
    """A model, and 1,000 steps of `robust`'s flight with that model's commands."""
    path = request.param
    if path in FAMILIES:
        network = Network(path, (6, 5), (7,), (8,), "sigmoid", "relu", exact_hover=False)
        path = tmp_path_factory.mktemp("model") / "model.h5"
        path.write_bytes(random_model(network, Features(last_command=network.family == "ann_feedback"))[0].content)
    rows = record_vectors(load_model(path if path in SHIPPED else "robust"), 1000)
    controller = NNControl(path, conventions=Conventions(angular_velocity="body"))
    for row in rows:
        row[23:] = controller.computeControl(1 / 48, *np.split(row[:16], [3, 7, 10, 13]), [0, 0, row[16]], row[17:20])[
            0
        ]
    return path, np.float32(rows)


@pytest.mark.parametrize(("format", "load"), [("c", in_c), ("onnx", in_onnx), ("litert", in_litert)])
def test_each_format_is_within_one_rpm_of_nn_control(recorded, tmp_path, format, load):
    path, rows = recorded
    export(path, format, tmp_path)
    step, memory, commands = load(tmp_path), None, []
    for row in rows:
        rpm, memory = step(row[:13], row[13:23], memory)
        commands.append(rpm)
    assert_allclose(commands, rows[:, 23:], atol=1, rtol=0)


@pytest.fixture(scope="module")
def robust(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robust")
    return folder, export("robust", "c", folder, hover_pwm=40_000)


def test_the_self_test_passes_and_can_fail(robust, tmp_path):
    for name in ("quadmimic.h", "quadmimic.c", "selftest.c"):
        shutil.copy(robust[0] / name, tmp_path)
    build = f"cc {' '.join(STRICT)} *.c -lm && ./a.out"
    assert subprocess.check_output(build, shell=True, cwd=tmp_path).startswith(b"passed")
    source = tmp_path / "quadmimic.c"
    source.write_text(source.read_text().replace("0.25f * x", "0.26f * x"))
    assert subprocess.run(build, shell=True, cwd=tmp_path, capture_output=True).stdout.startswith(b"FAILED")


def test_compiled_c_scores_as_nn_control_does(robust, cf2x):
    step = in_c(robust[0])

    class Compiled(Controller):
        def act(self, xp, dt, state, target):
            goals = np.broadcast_arrays(*target.position, target.yaw, *target.velocity, *target.rates)
            rows = zip(np.float32(state.flat()).T.copy(), np.float32(goals).T.copy(), memories, strict=True)
            return np.transpose([step(*row)[0] for row in rows])

    memories = np.zeros((4, 5000), np.float32)
    ours, theirs = (steps.step.run(Rig(each, cf2x, 48)).scores for each in (Compiled(cf2x, None), NNControl()))
    for axis in ours:
        assert [ours[axis][x] for x in ("Ts", "ITSE", "Q")] == pytest.approx(
            [theirs[axis][x] for x in ("Ts", "ITSE", "Q")], rel=0.02
        )


@pytest.mark.skipif(
    not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")),
    reason="needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm",
)
def test_robust_fits_a_cortex_m4f(robust, tmp_path):
    folder = robust[0]
    gcc = [
        "arm-none-eabi-gcc",
        "-O2",
        "-mcpu=cortex-m4",
        "-mthumb",
        "-mfloat-abi=hard",
        "-mfpu=fpv4-sp-d16",
        f"-I{folder}",
    ]
    (tmp_path / "state.c").write_text('#include "quadmimic.h"\nquadmimic_state state;\n')
    alone = [
        folder / "quadmimic.c",
        "state.c",
        "-fstack-usage",
        "-nostartfiles",
        "--specs=nano.specs",
        "-Wl,-e,quadmimic_step",
        "-lm",
    ]
    subprocess.run([*gcc, *alone, "-o", "alone.elf"], cwd=tmp_path, check=True)
    text, data, zeroed = map(
        int, subprocess.check_output(["arm-none-eabi-size", "alone.elf"], cwd=tmp_path).split()[6:9]
    )
    stack = sum(int(line.split()[1]) for path in tmp_path.glob("*.su") for line in path.read_text().splitlines())

    sources = [folder / "quadmimic.c", folder / "selftest.c", HERE / "cortex_m4/startup.c"]
    linking = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0,--wrap=quadmimic_step", "-lm"]
    subprocess.run([*gcc, *sources, *linking, "-o", "test.elf"], cwd=tmp_path, check=True)
    qemu = "qemu-system-arm -M mps2-an386 -nographic -nic none -semihosting -icount shift=0 -kernel test.elf"
    printed = subprocess.run(
        qemu.split(), cwd=tmp_path, capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL
    ).stdout
    instructions = int(printed.split()[-1])
    print(f"flash {text + data}, RAM {data + zeroed} and {stack} of stack, {instructions} instructions a step")
    assert printed.startswith("passed")
    assert text + data <= 128 * 1024 and data + zeroed + stack <= 8 * 1024
    assert load_model("robust").multiply_adds < instructions <= 168e6 / 4 / 48


def test_the_glue_flies_in_the_firmwares_units_and_hands_back(robust, cf2x, tmp_path):
    for header in ("controller_pid.h", "motors.h", "param.h", "pm.h"):
        (tmp_path / header).touch()
    sources = [robust[0] / "quadmimic.c", robust[0] / "crazyflie/controller_quadmimic.c"]
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{HERE / 'firmware'}", "-I.", *sources, "-lm", "-o", "glue.so"],
        cwd=tmp_path,
        check=True,
    )
    glue = ctypes.CDLL(str(tmp_path / "glue.so"))
    enable = ctypes.POINTER(ctypes.c_uint8).in_dll(glue, "parameter_enable")
    setpoint, control = np.float32([0.3, -0.2, 1.2, 30, 0, 0, 0, 0, 0, 0, 0]), np.zeros(5, np.float32)
    setpoint[7:].view(np.int32)[:] = 1
    world, updates = TwinWorld(Plant(cf2x, motor_lag=0.03), 1000, resting_at(0.0, 0.0, 1.0, 0.0)), 0

    def mode_after_a_tick():
        state = np.float32(world.state.flat()).ravel()
        glue.controllerOutOfTree(*map(pointer, (control, setpoint, np.degrees(state[10:]), state)), 0)
        return control.view(np.int32)[4]

    assert mode_after_a_tick() == 0
    enable[0] = 1
    for tick in range(3000):
        before = control.copy()
        assert mode_after_a_tick() == 2
        updates += tick < 500 and (control != before).any()
        pwm = 65535 * np.sqrt(control[:4].astype(float))
        world.step(tuple(4070.3 + (cf2x.hover_rpm - 4070.3) * pwm / 40_000))
    assert updates == 24
    assert_allclose(
        np.ravel(world.state.flat())[:7], [0.3, -0.2, 1.2, 0, 0, np.sin(np.pi / 12), np.cos(np.pi / 12)], atol=0.01
    )
    setpoint[7:] = 0  # a stop
    assert mode_after_a_tick() == 0


def test_what_cannot_be_exported_says_why(random_model, tmp_path, monkeypatch):
    assert "thrust map" in " ".join(export("imitation", "c", tmp_path))
    assert not (tmp_path / "crazyflie").exists()
    with pytest.raises(QuadmimicError, match="no thrust map"):
        export("robust", "c", tmp_path, airframe="cf2x")
    (tmp_path / "paper.h5").write_bytes(random_model(Network("ann"), Features("absolute"), streaming=False)[0].content)
    with pytest.raises(QuadmimicError, match="paper-recipe"):
        export(tmp_path / "paper.h5", "c", tmp_path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(QuadmimicError, match="pip install"):
        export("robust", "onnx", tmp_path)
