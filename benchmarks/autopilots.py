"""The figures of docs/autopilots.md, on a real autopilot's simulator with its stock gains and no airframe file.

export QUADMIMIC_PX4=PX4-Autopilot/build/px4_sitl_default/bin/px4 PYTHONPATH=tests/links
unshare -rn sh -c 'ip link set lo up && python benchmarks/autopilots.py px4 missions eight rival faults'
"""

import argparse
import math
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from real_autopilot import VARIABLES, RealAutopilot
from rig import Rig

from quadmimic import Limits, Route
from quadmimic.cli.main import main as quadmimic
from quadmimic.control.catalogue import load_controller
from quadmimic.links import GENTLE, HandedBack, Link
from quadmimic.links.autopilots import Change
from quadmimic.links.placing import PlacedPath
from quadmimic.links.preflight import changed
from quadmimic.paths.timed_path import TimedPath

HEIGHT = 3.0  # m
EIGHT, HOVER = (1.5, 0.75), (0.0, 0.0)  # m to each side, east and north
LAP, WARM_UP = 8.0, 4.0  # s of the figure of eight; and s before it is scored
GPS_ERROR = 2.0  # m; a mission counts if it truly lands this near its last waypoint
AGILE = Limits(tilt=math.radians(30))
LEAD = "lead"  # s by which the autopilot's own controller is sent the path early, to make up for its lag
# What is tuned of the autopilot's own controller: where the search starts, and the top of the documented range.
# The rate loop is shared with ours, and stays stock.
TUNED = {
    "px4": {
        ("MC_ROLL_P", "MC_PITCH_P"): (8, 12), ("MPC_XY_VEL_P_ACC",): (4, 5), ("MPC_XY_P",): (2, 2),
        ("MPC_XY_VEL_D_ACC",): (0.2, 2), ("MPC_XY_VEL_I_ACC",): (2, 60), ("MPC_Z_VEL_P_ACC",): (8, 15),
        ("MPC_Z_P",): (1.5, 1.5), (LEAD,): (0.1, 0.5),
    },
    "arducopter": {
        ("WP_ACC",): (5, 5), ("PSC_JERK_NE",): (50, 50), ("ATC_ANG_RLL_P", "ATC_ANG_PIT_P"): (8, 12),
        ("ATC_INPUT_TC",): (0.05, 1), ("PSC_NE_VEL_P",): (4, 10), ("PSC_NE_POS_P",): (2, 4),
        ("PSC_NE_VEL_D",): (0.25, 1), ("PSC_NE_VEL_I",): (2, 10), (LEAD,): (0.02, 0.5),
    },
}  # fmt: skip
SEARCH_FACTORS = (1.7, 1.3)  # one round of a coordinate search for each


@contextmanager
def hovering(rig, limits):
    with Link(rig.address, limits=limits, set_parameters=True) as link:
        if link.vehicle.is_on_ground:
            link.take_off(HEIGHT)
        link.wait_for_hover()
        rig.most_tilt = 0.0
        yield link


def placed(link, size, seconds):
    """A figure of eight, at up to 1.7 m/s and 1.9 m/s²: within the stock limits of both autopilots."""
    amplitudes, rates = np.array([*size, 0, 0]), math.tau / LAP * np.array([1, 2, 0, 0])

    def curve(times):
        phases = np.outer(times, rates)
        motion = np.array([amplitudes * rates**order * np.sin(phases + order * np.pi / 2) for order in range(4)])
        motion[0, :, 2] = HEIGHT
        return motion

    return PlacedPath(TimedPath(curve, seconds), link.state)


def scored(rig, link, path, seconds, controller=None, lead=0.0):
    """RMS error in mm by the estimate and by the truth, and the true rocking in °/s.

    With no controller, the autopilot's own is sent the position, velocity and acceleration at every state.
    """
    rows = []
    link.take_over()
    while (sample := link.read()).time < path.duration:
        if controller:
            target = path.at(sample.time)
            link.send(controller.step(sample.state, target, sample.dt), target)
        else:
            link.connection.setpoint = link.vehicle.setpoint(path.at(sample.time + lead))
            link.connection.mav.send(link.connection.setpoint)
        state, (north, west, up) = link.vehicle.state(), rig.autopilot.position
        rows.append((link.connection.clock, *state.position, -west, north, up, *rig.autopilot.tilt_rates))
    link.hand_back()
    times, estimate, truth, rates = np.split(np.array(rows), [1, 4, 7], axis=1)
    times = times[:, 0] - times[0, 0] + 0.01
    kept = (times > WARM_UP) & (times <= WARM_UP + seconds)
    targets = np.array([path.at(time).position for time in times[kept]])
    true_errors = truth[kept] - targets
    true_errors -= (truth - estimate)[kept].mean(axis=0)  # the two frames' origins differ

    def rms(vectors):
        return np.sqrt(np.mean(np.square(vectors).sum(axis=1)))

    return 1000 * rms(estimate[kept] - targets), 1000 * rms(true_errors), math.degrees(rms(rates[kept]))


def ours(link, model):
    controller = load_controller(model, link.airframe, 100, "rates")
    controller.step(link.state, placed(link, HOVER, 1).at(0), 0.01)
    controller.reset()
    return controller


def table_row(rig, link, name, model=None, lead=0.0):
    figures = []
    for size, seconds in ((EIGHT, 2 * LAP), (HOVER, LAP)):
        path = placed(link, size, WARM_UP + seconds)
        figures.append(scored(rig, link, path, seconds, model and ours(link, model), lead))
    (error, true_error, _), (*_, rocking) = figures
    latency = 1000 * link.connection.latency
    print(f"{name}: eight {error:.0f} mm, {true_error:.0f} true; hover {rocking:.1f}°/s; latency {latency:.0f} ms")


def eight(rig, options):
    for model in options.models:
        with hovering(rig, AGILE) as link:
            table_row(rig, link, model, model)


def stock(rig, options):
    with hovering(rig, AGILE) as link:
        table_row(rig, link, "its own, stock")


def rival(rig, options):
    """A coordinate search on the figure of eight itself, by the score that is reported."""
    with hovering(rig, AGILE) as link, ExitStack() as restoring:
        connection, tuned = link.connection, TUNED[rig.autopilot.kind]
        best = {names: start for names, (start, _) in tuned.items()}
        for name in {name for names in tuned for name in names} - {LEAD}:
            connection.read_parameters(name)
            stock = connection.parameters[name]
            restoring.enter_context(changed(connection, Change(name, stock, stock, "")))

        def apply(values):
            for names, value in values.items():
                for name in set(names) - {LEAD}:
                    assert math.isclose(connection.parameters[name], value, rel_tol=1e-6) or connection.write_parameter(
                        name, value
                    )

        def error_of(values):
            apply(values)
            path = placed(link, EIGHT, WARM_UP + LAP)
            try:
                return scored(rig, link, path, LAP, lead=values[LEAD,])[0]
            finally:
                apply(best)  # a trial that oscillates would never come to a hover

        least = error_of(best)
        print(f"{least:.0f} mm at the start")
        for factor in SEARCH_FACTORS:
            for names, (_, ceiling) in tuned.items():
                for step in (factor, 1 / factor):
                    start = best[names]
                    while (value := min(best[names] * step, ceiling)) != best[names]:
                        error = error_of(best | {names: value})
                        print(f"  {names[0]} {value:.3g}: {error:.0f} mm")
                        if error > 0.98 * least:
                            break
                        best[names], least = value, error
                    if best[names] != start:
                        break
            print(f"{least:.0f} mm with", {names[0]: round(value, 3) for names, value in best.items()})
        apply(best)
        table_row(rig, link, "its own, tuned", lead=best[LEAD,])


def missions(rig, options):
    """Through the command, from the ground to the ground: three waypoints, drawn afresh for each flight."""
    flown = 0
    for seed in range(options.missions):
        points = np.random.default_rng(seed).uniform((-3, -3, 2), (3, 3, 3.5), (3, 3))
        lines = [f"{row + 1}\t0\t4\t16\t0\t0\t0\t0\t{x}\t{y}\t{z}\t1" for row, (x, y, z) in enumerate(points)]
        (path := options.folder / "mission.waypoints").write_text("\n".join(["QGC WPL 110", *lines]))
        start, rig.most_tilt = rig.autopilot.position, 0.0
        status = quadmimic(["fly", options.models[0], str(path), "--connect", rig.address, "--arm", "--set-parameters"])
        rig.run(1)  # until the pilot's link has heard of the disarming too
        north, west, _ = rig.autopilot.position - start
        miss = math.dist((-west, north), points[-1, :2])
        flown += status == 0 and miss < GPS_ERROR and not rig.autopilot.armed
        print(f"mission {seed}: status {status}, landed {miss:.2f} m off, most tilt {rig.most_tilt:.0f}°")
    print(f"missions: {flown} of {options.missions}")


def faults(rig, options):
    rig.latency = 0.04
    with hovering(rig, AGILE) as link:
        table_row(rig, link, "40 ms more", options.models[0])
    rig.latency = 0.0

    def watch(name):
        start = rig.autopilot.position
        rig.run(8)
        distance, speed = np.linalg.norm(rig.autopilot.position - start), rig.autopilot.speed
        print(f"{name}: most tilt {rig.most_tilt:.0f}°; {distance:.1f} m on, {speed:.2f} m/s in {rig.autopilot.mode}")

    def die():
        rig.is_cut = True
        watch("companion dead at 2 m/s")
        rig.is_cut = False

    for fault in (lambda: setattr(rig, "latency", 0.1), die):
        with hovering(rig, Limits(2.3, GENTLE.tilt, GENTLE.body_rate)) as link, suppress(HandedBack):
            x, y, z = link.state.position
            rig.at_speed(2.0, fault)
            link.fly(ours(link, options.models[0]), Route([[x, y, z], [x + 30, y, z]], link.limits))
        if rig.latency:
            watch("100 ms more at 2 m/s")
            rig.latency = 0.0


def main():
    parts = {each.__name__: each for each in (missions, eight, stock, rival, faults)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("autopilot", choices=VARIABLES)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--rotors", type=int, choices=(4, 6), default=4)
    parser.add_argument("--missions", type=int, default=10)
    parser.add_argument("--models", nargs="+", default=["universal"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        with closing(RealAutopilot(options.autopilot, options.folder, options.rotors)) as autopilot:
            autopilot.wait_until_booted()
            with Rig(autopilot) as rig:
                for part in options.parts:
                    parts[part](rig, options)


if __name__ == "__main__":
    main()
