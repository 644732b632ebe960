"""Steps: the paper's 0.2 step, a seeded sweep of sizes and headings, and big steps."""

import math
from collections.abc import Sequence

import numpy as np

from quadmimic.evaluation import metrics
from quadmimic.evaluation.scenario import Baselines, Outcome, Rig, Scenario, Scores, mean_of, score_cases, until_failure
from quadmimic.simulation.flight import AXES, FlightRecord

HOVER_SECONDS, RESPONSE_SECONDS = 2.0, 15.0
STEP = 0.2  # m or rad
SWEEP_DRAWS = 6  # on each axis
BIG_STEPS = (0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0)  # m
BIG_TURNS = (0.5, 1.0, 2.0, 3.0, math.pi)  # rad
BIG_STEP_SECONDS = 25.0


def fly_steps(
    rig: Rig, axes: Sequence[int], sizes: np.ndarray, headings: np.ndarray, height: float, seconds: float
) -> FlightRecord:
    targets = rig.hold(HOVER_SECONDS + seconds, 0.0, 0.0, height, headings)
    targets[round(HOVER_SECONDS * rig.rate) :, axes, np.arange(len(axes))] += sizes
    return rig.fly(targets)


def _responses(rig: Rig, cases: Sequence[str], axes: Sequence[int], sizes: np.ndarray, headings: np.ndarray) -> Outcome:
    flights = fly_steps(rig, axes, sizes, headings, 1.0, RESPONSE_SECONDS)
    begin = round(HOVER_SECONDS * rig.rate)
    errors, commands = flights.errors[begin:], flights.commands[begin:]

    def measure(drone: int) -> dict[str, float]:
        response = metrics.StepResponse.of(errors[:, axes[drone], drone], sizes[drone], rig.rate)
        return {
            "Ts": response.settling_time,
            "settled": float(response.settled),
            "Os": response.overshoot,
            "ITSE": response.itse,
            "Q": metrics.effort(commands[..., drone], rig.airframe.hover_rpm),
            "cross_error": float(np.abs(np.delete(errors[..., drone], axes[drone], axis=1)).max()),
        }

    shown = rig.times(4.0)
    largest = {axes[drone]: drone for drone in np.argsort(np.abs(sizes))}
    curves = {
        AXES[axis]: until_failure(flights, drone, shown, 1 - errors[: len(shown), axis, drone] / sizes[drone], begin)
        for axis, drone in sorted(largest.items())
    }
    return Outcome(score_cases(flights, cases, measure), curves, dict.fromkeys(AXES, (shown, np.ones_like(shown))))


def _step(rig: Rig) -> Outcome:
    return _responses(rig, AXES, range(4), np.full(4, STEP), np.zeros(4))


def _sweep(rig: Rig) -> Outcome:
    rng, axes = rig.rng(), np.repeat(range(4), SWEEP_DRAWS).tolist()
    sizes = rng.uniform(0.1, 0.4, len(axes)) * np.resize([1, -1], len(axes))
    cases = [f"{AXES[axis]}_{draw % SWEEP_DRAWS}" for draw, axis in enumerate(axes)]
    return _responses(rig, cases, axes, sizes, rng.uniform(-math.pi, math.pi, len(axes)))


def with_f1(scores: Scores, baselines: Baselines) -> Scores:
    """Each case with F1 and F1_strict, then the mean of each axis and of all four."""
    compared = {case: dict(values) for case, values in scores.items()}
    for case, values in compared.items():
        if "Ts" in values:
            values["F1"] = metrics.f1(values, baselines.same_rate.get(case, {}))
            values["F1_strict"] = metrics.f1(values, baselines.fast[case], overshoot_offset=1.0)
    for axis in AXES:
        compared[axis] = mean_of([compared[case] for case in scores if case.partition("_")[0] == axis])
    mean = compared["mean"] = mean_of([compared[axis] for axis in AXES])
    if "Q" in mean and baselines.same_rate:
        baseline = mean_of(list(baselines.same_rate.values()))
        mean["Total"] = (mean["F1"] + metrics.ratio(mean["Q"], baseline.get("Q", math.nan))) / 2
    return compared


def _big_steps(rig: Rig) -> Outcome:
    ladders = [np.array(ladder) for ladder in (BIG_STEPS, BIG_STEPS, BIG_STEPS, BIG_TURNS)]
    axes, sizes = np.repeat(range(4), [len(ladder) for ladder in ladders]), np.concatenate(ladders)
    flights = fly_steps(rig, axes.tolist(), sizes, np.zeros(len(axes)), 2.0, BIG_STEP_SECONDS)
    errors = flights.errors
    # Distance alone would call a turn that never happened safe.
    safe = ~(flights.crashed | flights.lost) & (np.abs(errors[-1, 3]) < 0.25)
    scores, curves, times = {}, {}, rig.times(HOVER_SECONDS + 8.0) - HOVER_SECONDS
    for axis, name in enumerate(AXES):
        proven = np.logical_and.accumulate(safe[axes == axis])
        largest = float(ladders[axis][proven].max(initial=0.0))
        scores[name] = {"largest_safe_step": largest, "largest_safe_step_at_limit": float(proven.all())}
        drone = np.flatnonzero(axes == axis)[-3]
        unit = "rad" if name == "yaw" else "m"
        curves[f"{name}, {sizes[drone]:g} {unit}"] = until_failure(
            flights, drone, times, errors[: len(times), axis, drone]
        )
    scores["all"] = min((scores[name] for name in AXES[:3]), key=lambda each: each["largest_safe_step"]).copy()
    return Outcome(scores, curves)


step = Scenario(
    "step",
    "Step response",
    "From a hover at 1 m, one axis steps by 0.2 m or rad (the paper's 4.3.1 and Table 14). F1 divides by "
    "DSLPID's scores at the same rate, and F1_strict by those at 240 Hz.",
    _step,
    ("Ts", "Os", "ITSE", "Q", "F1", "F1_strict"),
    ("time (s)", "share of the step"),
    headline=("mean", "F1_strict"),
    compare=with_f1,
)
sweep = Scenario(
    "sweep",
    "Step sweep",
    f"{SWEEP_DRAWS} seeded steps an axis, from 0.1 to 0.4, of both signs and at any heading. "
    "The figure shows the largest of each axis.",
    _sweep,
    ("Ts", "Os", "ITSE", "Q", "cross_error", "F1_strict"),
    ("time (s)", "share of the step"),
    headline=("mean", "F1_strict"),
    cases=(*AXES, "mean"),
    compare=with_f1,
)
big_step = Scenario(
    "big_step",
    "Big steps",
    "From 2 m, steps of up to 20 m and π rad (4.3.2). A step is safe when it and every smaller one "
    f"neither crashes nor is lost after {BIG_STEP_SECONDS:g} s.",
    _big_steps,
    ("largest_safe_step",),
    ("time (s)", "error (m or rad)"),
    headline=("all", "largest_safe_step"),
)
