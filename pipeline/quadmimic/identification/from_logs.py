"""Fitting an airframe to flight logs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import to_comments, to_toml
from quadmimic.identification.airframes import Assembly, rebuilt
from quadmimic.identification.estimates import Estimates, estimate
from quadmimic.identification.motion import motions_of
from quadmimic.identification.motors import Motors
from quadmimic.logs.cleaning import Flight, Purpose, read_flights
from quadmimic.logs.layouts import layout_of
from quadmimic.logs.records import Log, Say
from quadmimic.logs.resampling import usual_line
from quadmimic.physics.airframe import GRAVITY, Airframe, load_airframe
from quadmimic.physics.pwm import FULL_PWM

SMALL_BASE, LARGE_BASE = "cf2x", "x500"  # where the user names none: the second is for PX4 and ArduPilot
MASS_RANGE = (1e-3, 1e3)  # kg
FAR_MASS = 10.0  # times the base's


@dataclass(frozen=True)
class Identified:
    airframe: Airframe
    findings: list[str]
    estimates: Estimates

    def toml(self) -> str:
        return to_comments(["From `quadmimic identify`.", *self.findings]) + to_toml(self.airframe.as_table())

    def picture(self, format: str = "png") -> bytes:
        from quadmimic.identification.picture import draw  # Matplotlib is slow to import

        return draw(self.estimates, format)


def identify_logs(
    paths: Sequence[str | Path],
    base: str | Path | None = None,
    map_source: str | Path | None = None,
    say: Say = lambda line: None,
    mass: float | None = None,
) -> Identified:
    """`base` is the nearest airframe, which gives whatever the logs do not. `say` is told what was done to them."""
    if mass is not None and not MASS_RANGE[0] <= mass <= MASS_RANGE[1]:
        raise QuadmimicError(f"The mass must be from {MASS_RANGE[0]:g} to {MASS_RANGE[1]:g} kg, not {mass:g}.")
    nearest = load_airframe(base or SMALL_BASE)
    flights = read_flights(paths, Purpose(nearest, teaching=False, assumed=base is None), map_source, say)
    first = _of_one_kind(flights)
    if base is None and first.layout:
        nearest = load_airframe(LARGE_BASE)
    try:
        airframe = rebuilt(nearest, first.layout or layout_of(nearest), mass or nearest.mass)
    except QuadmimicError as error:
        raise QuadmimicError(f"The parameters of {first.name} give an impossible airframe. {error}") from None

    motions = motions_of(flights)
    found = estimate(motions, first.drive, layout_of(airframe), assumed_motors(flights, airframe), say)
    kept = [log for stretches in flights for log in stretches if log.name in {each.name for each in found.motions}]
    try:
        assembly = Assembly(found, airframe, base is not None or _near_hover(found, airframe), _hover_rpm(kept))
        airframe = assembly.airframe()
    except QuadmimicError as error:
        raise QuadmimicError(f"The logs give an impossible airframe: {error}") from None
    return Identified(airframe, [*_assumptions(nearest, first, base is None, mass), *assembly.findings], found)


def assumed_motors(flights: Sequence[Flight], base: Airframe) -> Motors:
    """The base's, around the logs' usual command."""
    first = flights[0][0]
    usual = float(np.median([np.median(log.motors.mean(axis=0)) for stretches in flights for log in stretches]))
    line = usual_line(first, base)
    slope = 1 - line.at_zero / line.rpm(FULL_PWM * usual) if first.drive.is_throttle else 1.0
    return Motors(usual, float(np.clip(slope, 0.1, 2)), lag=0.0 if first.drive.measured else base.motor_lag)


def _of_one_kind(flights: Sequence[Flight]) -> Log:
    kinds = Counter((log.drive, log.layout) for log, *_ in flights)
    if len(kinds) > 1:
        first, second, *_ = (next(log for log, *_ in flights if (log.drive, log.layout) == kind) for kind in kinds)
        raise QuadmimicError(
            f"{first.name} and {second.name} differ in their motors' unit or layout. Identify each kind apart."
        )
    return flights[0][0]


def _near_hover(found: Estimates, base: Airframe) -> bool:
    """Whether these could be the base's own rotors, under another load."""
    return abs(found.thrust.motors.usual / base.hover_rpm - 1) < 0.2


def _hover_rpm(logs: Sequence[Log]) -> float | None:
    """By the tachometers. Over a whole flight, the rotors' mean thrust is the mean force along body z."""
    squares = [
        np.mean(log.rotor_speeds.astype(float) ** 2)
        * (1.0 if log.specific_force is None else GRAVITY / log.specific_force[2].mean())
        for log in logs
        if log.rotor_speeds is not None
    ]
    return float(np.sqrt(np.median(squares))) if squares and min(squares) > 0 else None


def _assumptions(base: Airframe, log: Log, assumed: bool, mass: float | None) -> list[str]:
    lines = [f"The base, for whatever the logs do not show, is {base.name}{'; --airframe names another' * assumed}."]
    if mass is None:
        lines.append(f"Not determined: the mass, as logs hold only accelerations. Kept the base's {base.mass:g} kg.")
    elif mass > FAR_MASS * base.mass:
        times = mass / base.mass
        lines.append(f"Mass: {mass:g} kg, as given, {times:,.0f} times the base's. Is it in kg, and the base near?")
    else:
        lines.append(f"Mass: {mass:g} kg, as given.")
    if log.layout is None:
        return [
            *lines,
            "Not determined: the rotors' places and spins. Kept the base's, in the order of the log's motors.",
        ]
    size = "" if log.layout.to_scale else ", on arms as long as the base's"
    return [*lines, f"Rotors: {len(log.layout.rotors)}, as the log's parameters order, place and spin them{size}."]
