"""Times every command and public call, beside each peer that can be imported.

python benchmarks/speed.py [calls others twin dataset commands logs scenarios training scale] [--checkout FOLDER]

Calls are timed by CPU time, and commands by both clocks. `twin` and `scale` go by wall time, and need a quiet machine.
The peers are gym-pybullet-drones and crazyflow. `scale` is left out unless it is named. `--checkout` times another
checkout of quadmimic by the same calls, and passes over those that it lacks.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

os.environ["SCIPY_ARRAY_API"] = "1"  # crazyflow needs this before SciPy is imported
HAS_AVIARY = bool(find_spec("gym_pybullet_drones"))
SWARMS = (10, 100, 1000)
STATES = np.array([0, 0, 1, 0, 0, 0, 1] + [0] * 13) + np.random.default_rng(0).normal(0, 0.02, (7, max(SWARMS), 20))
TARGET = np.array([0.1, 0.0, 1.0])
SAMPLES = Path(__file__).resolve().parents[2] / "shared/samples"
CRAZYFLOW_DRAG = (0.456, 0.456, 0.424)  # 1/s, of its cf2x_L250


def models():
    """Those that the checkout ships. quadmimic is imported late throughout, once the checkout is known."""
    from quadmimic import control

    shipped = {path.stem for path in Path(control.__file__).parent.glob("**/models/*.h5")}
    return [name for name in ("universal", "robust", "agile", "imitation") if name in shipped]


def show(what, value, unit, remark=""):
    print(f"{what:<58}{value:>12,.2f} {unit:<12}{remark}", flush=True)


def once(call):
    return timeit.timeit(call, timer=time.process_time, number=1)


def quickest(call, number):
    """By wall time, for work that spreads over the cores."""
    call()
    return min(timeit.repeat(call, number=number, repeat=5)) / number


class Cost(NamedTuple):
    wall: float  # s
    cpu: float  # s


def command(*arguments, what=None):
    before = os.times()
    subprocess.run([sys.executable, "-m", "quadmimic", *map(str, arguments)], check=True, capture_output=True)
    spent = os.times_result(np.subtract(os.times(), before))
    cost = Cost(spent.elapsed, spent.children_user + spent.children_system)
    show(what or " ".join(["quadmimic", *map(str, arguments)]), cost.wall, "s", f"{cost.cpu:.2f} s of CPU")
    return cost


def recipe(text):
    Path("recipe.toml").write_text(text)
    return "--recipe=recipe.toml"


def upstream():
    from gym_pybullet_drones.control.DSLPIDControl import DSLPIDControl
    from gym_pybullet_drones.utils.enums import DroneModel

    return DSLPIDControl(DroneModel.CF2X)


def flying(controller, drones=1, timesteps=(1 / 48,)):
    """A call of the controller. The state changes each time, as a repeated one would count as a dropout."""
    states, timesteps = cycle(STATES[:, :drones] if drones > 1 else STATES[:, 0]), cycle(timesteps)
    return lambda: controller.computeControlFromState(next(timesteps), next(states), TARGET)


def show_call(what, call, number, steps=1):
    """One call makes so many `steps` of a drone. It takes turns with upstream's, so that both meet the same load."""
    turns = [(call, number), *([(flying(upstream()), 30)] if HAS_AVIARY else [])]
    laps = [[timeit.timeit(each, timer=time.process_time, number=n) / n for each, n in turns] for _ in range(11)]
    ours, *peer = np.median(laps, axis=0)
    remarks = (f"{ours / steps / theirs:.3f} of upstream's {1e6 * theirs:.0f} µs" for theirs in peer)
    show(what, 1e6 * ours / steps, "µs a drone", *remarks)


def show_calls(name, make, swarms=SWARMS):
    for drones in (1, *swarms):
        call = flying(make(), drones)
        show(f"{name}, {drones:,} at once, the first call", 1e3 * once(call), "ms")
        show_call(f"{name}, {drones:,} at once", call, 100 if drones == 1 else 10, drones)


def show_c_step(model):
    from quadmimic.export import export

    Path("loop.c").write_text("""#include "quadmimic.h"
        void run(void) { static quadmimic_state s; float x[13] = {0.1f, 0, 1, 0, 0, 0, 1}, t[16] = {0, 0, 1}, rpm[4];
            for (int i = 0; i < 1000; ++i) {
                for (int k = 0; k < 13; ++k) x[k] += i % 2 ? 0.01f : -0.01f;
                quadmimic_step(&s, x, t, rpm); } }""")
    export(model, "c", model)
    build = f"cc -O3 -march=native -shared -fPIC -I{model} loop.c {model}/quadmimic.c -lm -o {model}.so"
    subprocess.run(build.split(), check=True)
    show_call(f"{model} in C", ctypes.CDLL(f"./{model}.so").run, 3, 1000)


def calls():
    """The default controller."""
    from quadmimic import NNControl

    name = models()[0]
    show("NNControl(), loading", 1e3 * once(NNControl), "ms")
    show_calls(name, NNControl)
    timesteps = np.random.default_rng(0).normal(1 / 48, 1e-3, 97).tolist()
    show_call(f"{name}, on a measured timestep", flying(NNControl(), 1, timesteps), 100)
    if find_spec("llvmlite"):
        with (
            patch("quadmimic.control.law.HAS_LLVM", False, create=True),
            patch("quadmimic.maths.compiled.HAS_LLVM", False, create=True),
        ):
            show_calls(f"{name} without llvmlite", NNControl, SWARMS[-1:])
    show_c_step(name)


def others():
    """The other controllers, and `check_simulator`."""
    import quadmimic

    makers = {name: partial(quadmimic.NNControl, name) for name in models()[1:]} | {"dslpid": quadmimic.DSLPIDControl}
    if "universal" in models():
        makers["geometric"] = quadmimic.GeometricControl
        makers["universal, by thrust and rates"] = partial(quadmimic.NNControl, output="rates")
        makers["universal, on eight rotors"] = partial(quadmimic.NNControl, airframe="octocopter")
    for name, make in makers.items():
        show_calls(name, make, SWARMS[-1:])
    for name in models()[1:]:
        show_c_step(name)

    from quadmimic.physics.airframe import load_airframe
    from quadmimic.physics.plant import Plant
    from quadmimic.simulation.worlds import SingleDrone

    drone = SingleDrone(Plant(load_airframe("cf2x"), motor_lag=0.03), 240)
    checking = partial(quadmimic.check_simulator, drone.reset, drone.step, 1 / 240)
    show("check_simulator, on the twin at 240 Hz", once(checking), "s")


def twin():
    """crazyflow computes motor lag and drag, so the twin is set against it on the same drone, with both."""
    from quadmimic.physics import state, twin
    from quadmimic.physics.airframe import load_airframe
    from quadmimic.physics.plant import Plant

    is_first_release = "universal" not in models()
    tensors = import_module("quadmimic.physics.tensors" if is_first_release else "quadmimic.maths.tensors")

    def steps_a_second(airframe):
        plant, as_command = Plant(airframe), tuple if is_first_release else state.RotorSpeeds
        rpm = tensors.as_tensors(tuple(airframe.hover_rpm + np.random.default_rng(0).normal(0, 5, (4, drones))), drones)
        start = tensors.as_tensors(twin.launch(plant, state.State((0.0, 0.0, 100.0))), drones)

        @tensors.compiled
        def fly(drone, rpm):
            advance = partial(twin.step, tensors.TENSORS, plant)
            return tensors.TENSORS.repeat(steps // 5, lambda drone: advance(drone, as_command(rpm), 48), drone)

        return drones * steps / quickest(lambda: fly(start, rpm).state.position[0].numpy(), 2)

    drones, steps, peer = 1024, 1000, None
    if find_spec("crazyflow"):
        import jax
        from crazyflow import Sim

        sim = Sim(n_worlds=drones, drone="cf2x_L250", dynamics="first_principles", control="rotor_vel", freq=240)
        sim.rotor_vel_control(np.full((drones, 1, 4), 19_500.0))
        peer = drones * steps / quickest(lambda: (sim.step(steps), jax.block_until_ready(sim.data)), 2)
        show("crazyflow, 1,024 drones", peer / 1e6, "M steps/s")

    show("the twin under XLA, with no lag or drag", steps_a_second(load_airframe("cf2x")) / 1e6, "M steps/s")
    if not is_first_release:
        ours = steps_a_second(replace(load_airframe("crazyflie21_crazyflow"), linear_drag=CRAZYFLOW_DRAG))
        show("the twin under XLA, with both", ours / 1e6, "M steps/s", f"{ours / peer:.1f} × crazyflow" if peer else "")


def dataset():
    seconds = command("dataset", "--seed=11").cpu
    if HAS_AVIARY:
        from gym_pybullet_drones.envs.CtrlAviary import CtrlAviary

        from quadmimic.dataset import load_dataset

        flights, began, steps = load_dataset("dataset/flights.h5").flights, time.process_time(), 0
        for flight in flights[::21]:  # every flight costs the same a step, so 8 of them stand for all
            with redirect_stdout(None):  # it prints its drone's parameters
                aviary, controller = CtrlAviary(initial_xyzs=flight.targets[:1, :3], ctrl_freq=48), upstream()
            seen, _ = aviary.reset()
            for target in flight.targets:
                rpm = controller.computeControlFromState(
                    1 / 48, seen[0], target[:3], target[3] * np.array([0, 0, 1]), target[4:7]
                )[0]
                seen = aviary.step(rpm[None])[0]
            aviary.close()
            steps += len(flight)
        theirs = (time.process_time() - began) * sum(map(len, flights)) / steps
        show(
            "the same flights in CtrlAviary, scaled up from 8",
            theirs,
            "s of CPU",
            f"ours is {theirs / seconds:.0f} × faster",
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
    if "universal" in models():
        command("fly", "universal", "--airframe=x500")
        command("fly", "geometric", "--airframe=x500", "--output=rates")
        command("export", "universal", "--format=c", "--airframe=x500", "--out=universal")
        command("evaluate", "universal")
        command("evaluate", "universal", "--scenario=envelope", "--seeds=5", "--flights", "--figures=pdf")
        command("export", "universal", "--format=c", "--hover-pwm=47000", "--out=crazyflie")
        for rows in (20, 60_000):
            times = np.arange(rows) * (0.5 if rows < 100 else 0.01)
            points = np.column_stack([times, np.sin(times), np.cos(times), 1 + 0 * times])
            np.savetxt(f"path{rows}.csv", points, "%.4f", ",", header="t,x,y,z", comments="")
            command("fly", "universal", f"path{rows}.csv", "--rate=100", "--plot=path.png")


def logs():
    """The public samples, where they are beside the checkout."""
    for sample in ("nanobench", "usd/log10", "ardupilot/log171.bin", "px4/sample_px4_events.ulg"):
        if (SAMPLES / sample).exists():
            command("identify", SAMPLES / sample, what=f"quadmimic identify {sample}")


def scenarios():
    from quadmimic import NNControl
    from quadmimic.evaluation.scenario import Rig
    from quadmimic.evaluation.scenarios import DEFAULT
    from quadmimic.physics.airframe import load_airframe

    for scenario in DEFAULT:
        rig = Rig(NNControl(), load_airframe("cf2x"), 48)
        show(f"scenario {scenario.name}, one controller", once(partial(scenario.run, rig)), "s")


def training():
    command("dataset", "--seed=12")
    for family in ("ann", "ann_feedback", "lstm", "lstmcnn", "clstm"):
        command("train", f"--family={family}")
    command("tune", "--recipe=smoke")
    command("tune", "--recipe=smoke", what="the same again, with every trial finished: the overhead")
    command("finetune", "imitation", "--recipe=smoke")
    if "universal" in models():
        command("finetune", "universal", "--airframe=x500", "--recipe=smoke", "--out=x500.h5")
    command("rl", "train", "takeoff", "--recipe=smoke")


def scale():
    """A search on one worker and on two, each with a core to itself; and ten times the dataset."""
    command("dataset", "--seed=13")
    cores, search = os.sched_getaffinity(0), recipe("[search]\nfinalists = 2\nfamilies = ['lstm', 'lstmcnn']")
    os.sched_setaffinity(0, {min(cores)})
    one = command("tune", search, "--workers=1", "--out=one").wall
    os.sched_setaffinity(0, cores)
    show("two workers against one", one / command("tune", search, "--workers=2", "--out=two").wall, "×")
    command("dataset", recipe("[dataset]\nflights = 1680"), what="quadmimic dataset, 1,680 flights")
    command("train", what="quadmimic train on those")


PARTS = {part.__name__: part for part in (calls, others, twin, dataset, commands, logs, scenarios, training, scale)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:-1])
    parser.add_argument("--checkout", type=Path, default=Path(__file__).parents[1])
    options = parser.parse_args()
    source = options.checkout.resolve() / "pipeline"
    if not (source / "quadmimic").is_dir() or set(options.parts) - set(PARTS):
        parser.error(f"name parts among {', '.join(PARTS)}, and a checkout that holds pipeline/quadmimic")
    sys.path.insert(0, str(source))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        os.chdir(scratch)
        for name in options.parts:
            PARTS[name]()
