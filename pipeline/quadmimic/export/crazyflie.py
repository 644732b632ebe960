"""The glue between the C export and the Crazyflie firmware's out-of-tree controller."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.supervisor import Verdict
from quadmimic.export import functions, trial
from quadmimic.export.c import render
from quadmimic.export.graph import Graph
from quadmimic.export.program import Program
from quadmimic.physics.airframe import GRAVITY, Airframe, load_airframe
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant
from quadmimic.physics.pwm import FULL_PWM, PwmLine
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import Reference

# The glue has a folder of its own, so that `cc *.c` still builds the self-test.
GLUE = "crazyflie/controller_quadmimic.c"
FILES = (GLUE, "crazyflie/handback.h", "Makefile", "Kbuild", "oot-config")
REAL_CRAZYFLIE = "crazyflie21"

HOVER_PWM_RANGE = (10_000, 62_000)  # above this, too little is left to steer with
MAX_MASS = 0.08  # kg, which is all that the brushless Crazyflie can lift
MAX_SLICES, MAX_RAM = 4, 24_000  # ticks of 1 ms; bytes, of about 35,000 that the firmware leaves

# The firmware's stock rate loop as the glue uses it, which is on a share of the error in roll and pitch.
RATE_SHARE = 0.4
YAW_GAIN, RATE_INTEGRAL, DERIVATIVE_GAIN = 120, 2.0, 2.5  # counts per deg/s, 1/s, and counts per deg/s²
HIDDEN_LAG = 0.03  # s; under that loop, slower motors answer about as fast as this

# The trial: a move and a turn, with each lag that real Crazyflies' logs show, must end calmly at its goal.
LAGS, LATENCY = (0.03, 0.065), 0.004  # s; the gyro's filter and a tick, before the step's own slices
GOAL, SECONDS = Reference((0.4, -0.3, 0.1), 0.3), 5
NEAR, CALM, UPSET = 0.1, math.radians(15), math.radians(75)  # m and tilt in the last second; tilt at any time


class Platform(NamedTuple):
    """From the firmware's platform_defaults_cf2.h and platform_defaults_cf21bl.h."""

    name: str
    max_thrust: float  # N a motor, at full PWM
    tilt_gain: float  # of the rate loop, in counts per deg/s, which two motors share


BRUSHED, BRUSHLESS = Platform("cf2", 0.12, 250), Platform("cf21bl", 0.2, 200)
LEAST_BRUSHLESS_THRUST = 0.19  # N a motor; the strongest brushed ones give 0.18


def platform_of(airframe: Airframe) -> Platform:
    """An airframe that is identified from the Brushless as its base keeps that name."""
    is_strong = airframe.thrust_coefficient * airframe.max_rpm**2 > LEAST_BRUSHLESS_THRUST
    is_brushless = "brushless" in airframe.name.lower() or (is_strong and "mass" not in airframe.assumed)
    return BRUSHLESS if is_brushless else BRUSHED


def find_hover_pwm(given: float | None, airframe: Airframe | None) -> float | None:
    """From the option, or from an identified airframe's thrust map. None if there is neither."""
    if airframe is not None and (airframe.pwm_to_rpm[1] > 0 or airframe.has_hover_throttle_alone):
        if given is not None:
            raise QuadmimicError("Give the thrust map once: either --hover-pwm or an --airframe that has one.")
        line = PwmLine(*airframe.pwm_to_rpm)
        given = line.pwm(airframe.hover_rpm) if line.per_count > 0 else FULL_PWM * airframe.hover_throttle
    if given is not None and not HOVER_PWM_RANGE[0] <= given <= HOVER_PWM_RANGE[1]:
        raise QuadmimicError(
            f"The hover PWM must be from {HOVER_PWM_RANGE[0]:,} to {HOVER_PWM_RANGE[1]:,}, not {given:,.6g}. "
            "It is the mean of the logged motor.m1 to motor.m4 in a steady hover."
        )
    return given


def is_crazyflie(airframe: Airframe) -> bool:
    real = load_airframe(REAL_CRAZYFLIE)
    is_alike = airframe.spins == real.spins and np.array_equal(np.sign(airframe.rotors), np.sign(real.rotors))
    return is_alike and airframe.mass <= MAX_MASS


def as_flown(real: Airframe | None, output: str) -> Airframe:
    """What `universal` is told of the drone. Under the firmware's rate loop it tracks better for a short lag."""
    real = real or load_airframe(REAL_CRAZYFLIE)
    # The glue uses only each speed's ratio to the hovering one, so assumed speeds serve.
    real = replace(real, assumed=tuple(figure for figure in real.assumed if figure != "hover_rpm"))
    return replace(real, motor_lag=HIDDEN_LAG, falling_lag=0.0) if output == "rates" else real


def files(program: Program, hover_pwm: float, real: Airframe | None) -> dict[str, str]:
    """The glue, for a model that fits the processor and flies the `real` drone, or else a stock Crazyflie 2.1."""
    graph, real = program.graph, real or load_airframe(REAL_CRAZYFLIE)
    for airframe in (graph.airframe, real):
        if not is_crazyflie(airframe):
            raise QuadmimicError(
                f"The glue is for a Crazyflie: up to {MAX_MASS:g} kg, with rotors that lie and spin as cf2x's do. "
                f"{airframe.name} ({airframe.mass:.3g} kg) is not one. Export `universal` with --hover-pwm alone."
            )
    slices = len(program.slices)
    if slices > min(MAX_SLICES, 500 / graph.rate) or program.ram_bytes > MAX_RAM:
        raise QuadmimicError(
            f"This model is too large for a Crazyflie: a step takes {slices} of its 1 ms ticks, and "
            f"{program.ram_bytes:,} bytes of RAM. Export `universal`, or train a smaller one."
        )
    for lag in sorted({*LAGS, max(real.motor_lag, LAGS[0])}):
        rate_loop = _rate_loop(real) if graph.output == "rates" else None
        plant = Plant(replace(real, motor_lag=lag, falling_lag=0.0), rate_loop=rate_loop)
        if fault := _fault_in_flight(graph, plant, slices):
            raise QuadmimicError(
                f"This model would not fly a real Crazyflie: in the twin, with {1000 * lag:.0f} ms of motor lag, it "
                f"{fault}. Export `universal`, or fine-tune with `quadmimic finetune universal --airframe`."
            )
    facts = {"hover_pwm": hover_pwm, "output": graph.output, "gravity": GRAVITY, "rate_share": RATE_SHARE}
    facts["platform"] = platform_of(real).name
    facts |= {"verdicts": Verdict, "supervisor": functions.supervisor()}
    facts["supervisor_memory"] = functions.SUPERVISOR_MEMORY
    return {name: render(Path(name).name, **facts) for name in FILES}


def _rate_loop(real: Airframe) -> RateLoop:
    platform, leverage = platform_of(real), np.abs(real.allocation)[1:].sum(axis=1)  # m
    counts = np.array([*[RATE_SHARE * platform.tilt_gain / 2] * 2, YAW_GAIN])  # of one motor, per deg/s
    gain = np.degrees(counts) * platform.max_thrust / FULL_PWM * leverage / real.inertia
    derivative_time = DERIVATIVE_GAIN / platform.tilt_gain / RATE_SHARE
    return RateLoop(RateLoop.for_airframe(real).allocator, tuple(gain.tolist()), RATE_INTEGRAL, derivative_time)


def _fault_in_flight(graph: Graph, plant: Plant, slices: int) -> str | None:
    flight = trial.fly(graph, plant, [GOAL] * SECONDS * graph.rate, LATENCY + slices / 1000)
    for number, step in enumerate(flight):
        upright, distance = up_axis(step.state.quaternion)[2], math.dist(step.state.position, GOAL.position)
        if not upright > math.cos(UPSET):
            return f"turns over after {number / graph.rate:.1f} s"
        if number >= (SECONDS - 1) * graph.rate:
            if upright < math.cos(CALM):
                return f"keeps rocking by over {math.degrees(CALM):.0f}°"
            if not distance < NEAR:
                return f"ends {distance:.2f} m from its target"
    return None
