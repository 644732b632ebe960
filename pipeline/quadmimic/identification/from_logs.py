"""Fitting an airframe to flight logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import to_comments, to_toml
from quadmimic.identification.airframes import FittedKeys
from quadmimic.identification.estimates import Estimates, estimate
from quadmimic.identification.motion import motions_of
from quadmimic.identification.motors import Motors
from quadmimic.logs.cleaning import Flight, Purpose, read_flights
from quadmimic.logs.records import PWM, Log, Origin, Say
from quadmimic.logs.resampling import known_curve
from quadmimic.physics.airframe import GRAVITY, Airframe, load_airframe
from quadmimic.physics.typical import SHORTHANDS, usual_curve

CRAZYFLIE = "cf2x"  # the order of motors that a CSV is taken to have, where the user names no airframe
CRAZYFLIE_MASS = 0.08  # kg, the most that one can lift
MASS_RANGE = (1e-3, 1e3)  # kg
FAR_MASS = 10.0  # times the base's
# What a base says in these keys is carried over as authority, or measured anew.
REFITTED = {"inertia", "thrust_coefficient", "torque_coefficient", "max_rpm", "prior", *SHORTHANDS}


@dataclass(frozen=True)
class Identified:
    airframe: Airframe
    findings: list[str]
    estimates: Estimates

    def toml(self) -> str:
        return to_comments(["From `quadmimic identify`.", *self.findings]) + to_toml(self.airframe.stated())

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
    """An airframe of what the logs show. `base`, the nearest airframe, gives what they do not; else that is left out.

    `say` receives a sentence on each thing that was done to the logs.
    """
    if mass is not None and not MASS_RANGE[0] <= mass <= MASS_RANGE[1]:
        raise QuadmimicError(f"The mass must be from {MASS_RANGE[0]:g} to {MASS_RANGE[1]:g} kg, not {mass:g}.")
    purpose = Purpose(load_airframe(base or CRAZYFLIE), teaching=False, assumed=base is None)
    nearest = None if base is None else purpose.airframe
    flights = read_flights(paths, purpose, map_source, say)
    first = _of_one_kind(flights)
    keys = _keys_beforehand(first, purpose, mass)
    try:
        unfitted = Airframe.from_table(keys)
    except QuadmimicError as error:
        raise QuadmimicError(f"The parameters of {first.name} give an impossible airframe. {error}") from None

    motors, curve_is_known = assumed_motors(flights, purpose.airframe)
    found = estimate(motions_of(flights), first, unfitted.layout, motors, say)
    kept = [log for stretches in flights for log in stretches if log.name in {each.name for each in found.motions}]
    try:
        fitted = FittedKeys(found, keys, nearest, _hover_rpm(kept), curve_is_known)
        airframe = fitted.airframe()
    except QuadmimicError as error:
        raise QuadmimicError(f"The logs give an impossible airframe: {error}") from None
    return Identified(airframe, [*_assumptions(first, nearest, mass), *fitted.findings], found)


def assumed_motors(flights: Sequence[Flight], base: Airframe) -> tuple[Motors, bool]:
    """The motors before any fit, around the logs' usual command; and whether anything states their thrust curve."""
    first = flights[0][0]
    usual = float(np.median([np.median(log.motors.mean(axis=0)) for stretches in flights for log in stretches]))
    lag = 0.0 if first.drive.measured else base.motor_lag
    if not first.drive.is_throttle:
        return Motors(usual, lag=lag), False
    known = known_curve(first, base, usual)
    curve = known or Polynomial(usual_curve(usual))
    slope = float(np.clip(usual * curve.deriv()(usual) / (2 * curve(usual)), 0.1, 2))
    return Motors(usual, slope, curve.coef[2] * usual**2 / curve(usual) - slope**2, lag), known is not None


def _keys_beforehand(log: Log, purpose: Purpose, mass: float | None) -> dict[str, Any]:
    """The keys of an airframe file that the user and the log's header give."""
    base, keys = purpose.airframe, {}
    layout = log.origin.layout or base.layout
    if not purpose.assumed:
        keys = {key: value for key, value in base.stated().items() if key not in REFITTED}
        carried = {"arm_length", "tilt_authority", "yaw_authority"} - set(base.assumed)
        keys |= {key: getattr(base, key) for key in carried}
    elif log.origin.layout is None and log.drive == PWM and (mass or 0) <= CRAZYFLIE_MASS:
        keys["arm_length"] = base.arm_length  # only a Crazyflie logs a 16-bit PWM
    if log.origin.layout and layout.to_scale:
        keys["arm_length"] = layout.arm_length
    return keys | {"rotors": layout.rotors, "spins": layout.spins} | ({"mass": mass} if mass else {})


def _of_one_kind(flights: Sequence[Flight]) -> Log:
    kinds = {(log.drive, log.origin.layout): log for log, *_ in reversed(flights)}
    if len(kinds) > 1:
        *_, second, first = kinds.values()
        raise QuadmimicError(
            f"{first.name} and {second.name} differ in their motors' unit or layout. Identify each kind apart."
        )
    return flights[0][0]


def _hover_rpm(logs: Sequence[Log]) -> float | None:
    """By the tachometers. Over a whole flight, the rotors' mean thrust is the mean force along body z."""
    squares = [
        np.mean(log.rotor_speeds.astype(float) ** 2)
        * (1.0 if log.specific_force is None else GRAVITY / log.specific_force[2].mean())
        for log in logs
        if log.rotor_speeds is not None
    ]
    return float(np.sqrt(np.median(squares))) if squares and min(squares) > 0 else None


def _assumptions(log: Log, base: Airframe | None, mass: float | None) -> list[str]:
    return [
        f"Whatever the logs do not show is taken from {base.name}, where it gives that."
        if base
        else "Whatever the logs do not show is left out of the file, and `universal` learns it in flight.",
        _on_mass(base if base and "mass" not in base.assumed else None, mass),
        _on_rotors(log.origin, base),
    ]


def _on_mass(base: Airframe | None, mass: float | None) -> str:
    if mass is None:
        taken = f"Kept the base's {base.mass:g} kg" if base else "--mass gives it"
        return f"Not determined: the mass, as logs hold only accelerations. {taken}."
    if base and mass > FAR_MASS * base.mass:
        return f"Mass: {mass:g} kg, as given, {mass / base.mass:,.0f} times the base's. Is it in kg, and the base near?"
    return f"Mass: {mass:g} kg, as given."


def _on_rotors(origin: Origin, base: Airframe | None) -> str:
    if origin.layout and not origin.layout_is_guessed:
        return f"Rotors: {len(origin.layout.rotors)}, as the log's parameters order, place and spin them."
    if base and not origin.layout:
        return "Not determined: the rotors' places and spins. Kept the base's, in the order of the log's motors."
    whose = f"{origin.format}'s usual ones for this drone" if origin.layout else "the Crazyflie's"
    places = ", ".join(place for place, _ in (origin.layout or load_airframe(CRAZYFLIE).layout).in_words())
    return (
        f"Not determined: the rotors' places and spins. Took {whose}: {places}. "
        "If the motors are in another order, give the layout with --airframe."
    )
