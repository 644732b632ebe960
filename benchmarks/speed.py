"""Times every command and public call, beside each peer that can be imported. Run it on a quiet machine.

python benchmarks/speed.py [calls twin dataset commands scenarios training scale]

The peers are gym-pybullet-drones and crazyflow. `scale` is left out unless it is named.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from quadmimic import DSLPIDControl, NNControl
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant

os.environ["SCIPY_ARRAY_API"] = "1"  # crazyflow needs this before SciPy is imported
MODELS = ("imitation", "agile", "robust")
AIRFRAME = load_airframe("cf2x")
HAS_AVIARY = bool(find_spec("gym_pybullet_drones"))


def show(what, value, unit, remark=""):
    print(f"{what:<58}{value:>12,.2f} {unit:<12}{remark}", flush=True)


def quickest(call, number):
    call()
    return min(timeit.repeat(call, number=number, repeat=5)) / number


def command(*arguments, what=None):
    """The whole process's wall time."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "quadmimic", *map(str, arguments)], check=True, capture_output=True)
    seconds = time.perf_counter() - began
    show(what or " ".join(["quadmimic", *map(str, arguments)]), seconds, "s")
    return seconds


def recipe(text):
    Path("recipe.toml").write_text(text)
    return "--recipe=recipe.toml"


def upstream():
    from gym_pybullet_drones.control.DSLPIDControl import DSLPIDControl
    from gym_pybullet_drones.utils.enums import DroneModel

    return DSLPIDControl(DroneModel.CF2X)


def calls():
    rng = np.random.default_rng(0)
    states = np.array([0, 0, 1, 0, 0, 0, 1] + [0] * 13) + rng.normal(0, 0.02, (1000, 20))
    target, peer = np.array([0.1, 0.0, 1.0]), None

    def timed(what, call, number, drones=1):
        seconds = quickest(call, number) / drones
        show(what, 1e6 * seconds, "µs a drone", f"{peer / seconds:.1f} × upstream" if peer else "")
        return seconds

    def flying(controller, state):
        return lambda: controller.computeControlFromState(1 / 48, state, target)

    if HAS_AVIARY:
        peer = timed("upstream's DSLPIDControl", flying(upstream(), states[0]), 1000)
    for name in ("dslpid", *MODELS):
        for drones in (1, 10, 1000):
            controller = DSLPIDControl() if name == "dslpid" else NNControl(name)
            state = states[0] if drones == 1 else states[:drones]
            timed(f"{name}, {drones} at once", flying(controller, state), 2000 if drones == 1 else 50, drones)

    from quadmimic.export import export

    Path("loop.c").write_text("""#include "quadmimic.h"
        void run(void) { static quadmimic_state s; float x[13] = {0.1f, 0, 1, 0, 0, 0, 1}, t[10] = {0}, rpm[4];
                         for (int i = 0; i < 1000; ++i) quadmimic_step(&s, x, t, rpm); }""")
    for name in MODELS:
        export(name, "c", name)
        build = f"cc -O3 -march=native -shared -fPIC -I{name} loop.c {name}/quadmimic.c -lm -o {name}.so"
        subprocess.run(build.split(), check=True)
        timed(f"{name} in C", ctypes.CDLL(f"./{name}.so").run, 10, 1000)
    show("NNControl(), loading", 1e3 * quickest(NNControl, 10), "ms")


def twin():
    from quadmimic.maths.tensors import TENSORS, as_tensors, compiled
    from quadmimic.physics import twin
    from quadmimic.physics.state import State

    drones, steps, peer = 1024, 1000, None
    if find_spec("crazyflow"):
        import jax
        from crazyflow import Sim

        sim = Sim(n_worlds=drones, drone="cf2x_L250", dynamics="first_principles", control="rotor_vel", freq=240)
        sim.rotor_vel_control(np.full((drones, 1, 4), 19_500.0))
        peer = drones * steps / quickest(lambda: (sim.step(steps), jax.block_until_ready(sim.data)), 2)
        show("crazyflow, 1,024 drones", peer / 1e6, "M steps/s")

    plant = Plant(AIRFRAME)
    rpm = as_tensors(tuple(AIRFRAME.hover_rpm + np.random.default_rng(0).normal(0, 5, (4, drones))), drones)
    start = as_tensors(twin.launch(plant, State((0.0, 0.0, 100.0))), drones)
    fly = compiled(
        lambda drone, rpm: TENSORS.repeat(steps // 5, lambda d: twin.step(TENSORS, plant, d, rpm, 48), drone)
    )
    ours = drones * steps / quickest(lambda: fly(start, rpm).state.position[0].numpy(), 2)
    show("the twin under XLA, 1,024 drones", ours / 1e6, "M steps/s", f"{ours / peer:.1f} × crazyflow" if peer else "")


def dataset():
    seconds = command("dataset", "--seed=11")
    if HAS_AVIARY:
        from gym_pybullet_drones.envs.CtrlAviary import CtrlAviary

        from quadmimic.dataset import load_dataset

        flights, began, steps = load_dataset("dataset/flights.h5").flights, time.perf_counter(), 0
        for flight in flights[::21]:  # every flight costs the same a step, so 8 of them stand for all
            aviary, controller = CtrlAviary(initial_xyzs=flight.targets[:1, :3], ctrl_freq=48), upstream()
            seen, _ = aviary.reset()
            for target in flight.targets:
                rpm = controller.computeControlFromState(
                    1 / 48, seen[0], target[:3], target[3] * np.array([0, 0, 1]), target[4:]
                )[0]
                seen = aviary.step(rpm[None])[0]
            aviary.close()
            steps += len(flight)
        theirs = (time.perf_counter() - began) * sum(map(len, flights)) / steps
        show(
            "the same flights in CtrlAviary, scaled up from 8", theirs, "s", f"ours is {theirs / seconds:.0f} × faster"
        )


def commands():
    command("--help")
    command("info", "robust")
    command("dataset", "--recipe=smoke", "--out=small.h5")
    command("info", "small.h5")
    for seconds in (10, 600):
        command("fly", "robust", "noise", f"--seconds={seconds}", f"--log={seconds}.csv")
        command("import", f"{seconds}.csv", "--out=imported.h5")
        command("identify", f"{seconds}.csv")
    command("fly", "robust", "--video=flight.gif")
    for format in ("c", "onnx", "litert"):
        command("export", "robust", f"--format={format}")
    command("evaluate", "robust", "--scenario=step")
    command("evaluate", "robust")


def scenarios():
    from quadmimic.evaluation.scenario import Rig
    from quadmimic.evaluation.scenarios import SCENARIOS

    for name, scenario in SCENARIOS.items():
        rig = Rig(NNControl(), AIRFRAME, 48)
        show(f"scenario {name}, one controller", timeit.timeit(lambda: scenario.run(rig), number=1), "s")  # noqa: B023


def training():
    command("dataset", "--seed=12")
    for family in ("ann", "ann_feedback", "lstm", "lstmcnn", "clstm"):
        command("train", f"--family={family}")
    command("tune", "--recipe=smoke")
    command("tune", "--recipe=smoke", what="the same again, with every trial finished: the overhead")
    command("finetune", "imitation", "--recipe=smoke")
    command("rl", "train", "takeoff", "--recipe=smoke")


def scale():
    """A search on one worker and on two, each with a core to itself; and ten times the dataset."""
    command("dataset", "--seed=13")
    cores, search = os.sched_getaffinity(0), recipe("[search]\nfinalists = 2\nfamilies = ['lstm', 'lstmcnn']")
    os.sched_setaffinity(0, {min(cores)})
    one = command("tune", search, "--workers=1", "--out=one")
    os.sched_setaffinity(0, cores)
    show("two workers against one", one / command("tune", search, "--workers=2", "--out=two"), "×")
    command("dataset", recipe("[dataset]\nflights = 1680"), what="quadmimic dataset, 1,680 flights")
    command("train", what="quadmimic train on those")


with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
    os.chdir(scratch)
    parts = {part.__name__: part for part in (calls, twin, dataset, commands, scenarios, training, scale)}
    for name in sys.argv[1:] or list(parts)[:-1]:
        parts[name]()
