"""Completing an airframe file with typical figures that agree with those it gives.

Without a mass or an arm, the drone is taken to be of the typical size. Otherwise the typical figures are scaled by
laws that were read off the shipped airframes, from 27 g to 2.3 kg.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.maths import Number
from quadmimic.physics.layouts import Layout

GRAVITY = 9.8  # m/s²
SQUARE_LAW = (0.0, 0.0, 1.0)  # the thrust curve of a rotor whose speed follows its throttle

THRUST_TO_WEIGHT, MOST_THRUST_TO_WEIGHT = 2.5, 12.0
TILT_AUTHORITY, YAW_AUTHORITY = 150.0, 25.0  # rad/s² at the typical size; both fall as 1 / arm
AUTHORITY = (TILT_AUTHORITY, TILT_AUTHORITY, YAW_AUTHORITY)
MOTOR_LAG = 0.045  # s, at any size
MASS, ARM_LENGTH = 0.8, 0.17  # kg and m
ARM_EXPONENT = 0.45  # arms grow as this power of the mass
HOVER_RPM = 7000.0  # it falls as the square root of the arm
FLATNESS = 0.9  # yaw inertia over the sum of the other two, which is 1 for a flat body
BODY_RADIUS, BODY_HEIGHT, ROTOR_RADIUS = 1.4, 0.5, 0.5  # over the arm
AGREEMENT = 0.05  # by which a figure may differ from what the other keys make it

FULL_FILE = {"mass", "inertia", "thrust_coefficient", "torque_coefficient", "max_rpm"}
# The keys that may stand in for some of those.
SHORTHANDS = ("arm_length", "hover_throttle", "hover_rpm", "tilt_authority", "yaw_authority")
FIGURES = (
    "mass", "arm_length", "inertia", "tilt_authority", "yaw_authority", "hover_throttle", "hover_rpm", "max_rpm",
    "thrust_coefficient", "torque_coefficient", "motor_lag",
)  # fmt: skip
# Any one figure of each group follows from the others.
RELATED = (("mass", "thrust_coefficient", "hover_rpm"), ("hover_rpm", "max_rpm", "hover_throttle"))


class Prior(NamedTuple):
    """Standard deviations of natural logarithms, on top of what any real drone departs from a full file."""

    thrust: Number = 0.0  # of thrust per unit mass
    tilt: Number = 0.0  # of the authority in roll and pitch
    yaw: Number = 0.0  # of the authority in yaw
    lag: Number = 0.0  # of the motors' lag


LAYOUT_ALONE = Prior(thrust=0.5, tilt=1.0, yaw=1.0, lag=0.8)
WITH_MASS = LAYOUT_ALONE._replace(tilt=0.6, yaw=0.9)
WITH_ARM = LAYOUT_ALONE._replace(tilt=0.5, yaw=0.9)
HOVER_THROTTLE_DOUBT, HOVER_RPM_DOUBT = 0.1, 0.25  # of thrust, where only one of the two is known


def completed(given: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of an `Airframe`, from the checked keys of a file."""
    layout = Layout(given["rotors"], given["spins"])
    layout.check()
    known = known_figures(given)
    prior = _prior(known)._replace(**given.get("prior", {}))
    if given.keys() >= FULL_FILE and not given.keys() & set(SHORTHANDS):
        if "lag" not in given.get("prior", {}):  # a full file without a lag has none
            known, prior = {*known, "motor_lag"}, prior._replace(lag=0.0)
        lag = 0.0 if "motor_lag" in known else MOTOR_LAG
        return {"motor_lag": lag, "assumed": _assumed(known), **given, "prior": prior}

    if "hover_throttle" in given and "hover_throttle" not in known_figures(given.keys() - {"hover_throttle"}):
        given = {"thrust_curve": usual_curve(given["hover_throttle"]), **given}
    mass, arm = _size(given, layout)
    if not math.isclose(arm, layout.arm_length):
        layout = layout._replace(rotors=tuple(map(tuple, (np.array(layout.rotors) * arm / layout.arm_length).tolist())))
    torques = layout.leverage() * mass * GRAVITY  # N·m, and N for yaw
    roll, pitch = _tilt_authority(given, arm)
    tilt_inertia = torques[0] / roll, torques[1] / pitch
    inertia = given.get("inertia", (*tilt_inertia, FLATNESS * sum(tilt_inertia)))
    yaw = given.get("yaw_authority", np.mean(torques[:2] / inertia[:2]) * YAW_AUTHORITY / TILT_AUTHORITY)
    twist = yaw * inertia[2] / torques[2]  # m, a rotor's torque over its thrust

    rotor_weight = mass * GRAVITY / len(layout.rotors)  # N
    if "thrust_coefficient" in given:
        hover_rpm = math.sqrt(rotor_weight / given["thrust_coefficient"])
    elif given.keys() & {"hover_rpm", "max_rpm"}:
        hover_rpm = _hover_rpm(given)
    elif given.get("torque_coefficient"):
        hover_rpm = math.sqrt(rotor_weight * twist / given["torque_coefficient"])
    else:
        hover_rpm = HOVER_RPM * math.sqrt(ARM_LENGTH / arm)
    thrust_coefficient = rotor_weight / hover_rpm**2
    if given.keys() >= {"yaw_authority", "torque_coefficient"}:
        inertia = (*inertia[:2], torques[2] * given["torque_coefficient"] / thrust_coefficient / yaw)
    typical = {
        "mass": mass,
        "inertia": inertia,
        "thrust_coefficient": thrust_coefficient,
        "torque_coefficient": twist * thrust_coefficient,
        "max_rpm": hover_rpm * math.sqrt(_thrust_to_weight(given)),
        "motor_lag": min(MOTOR_LAG, given.get("falling_lag") or MOTOR_LAG),
        **body_of(arm),
        "assumed": _assumed(known),
    }
    stated = {key: value for key, value in given.items() if key not in SHORTHANDS}
    return {**typical, **stated, "rotors": layout.rotors, "prior": prior}


def body_of(arm: float) -> dict[str, float]:
    """The keys that only a simulator's contacts and ground effect read."""
    shares = {"rotor_radius": ROTOR_RADIUS, "body_radius": BODY_RADIUS, "body_height": BODY_HEIGHT}
    return {key: round(share * arm, 4) for key, share in shares.items()}


def thrust_share(curve: tuple[Number, ...], throttle: Number) -> Number:
    """The share of its greatest thrust that a rotor gives at a throttle from 0 to 1."""
    idle, slope, bend = curve
    return (idle + slope * throttle + bend * throttle**2) / (idle + slope + bend)


def usual_curve(hover_throttle: float) -> tuple[float, float, float]:
    """The square law, unless that would give more thrust than any drone has.

    A drone that hovers at so low a throttle has rotors that already spin at none, so its thrust goes as (u + idle)².
    """
    top_speed = math.sqrt(MOST_THRUST_TO_WEIGHT)  # over the hovering one
    idle = max(0.0, (1 - top_speed * hover_throttle) / (top_speed - 1))
    return idle**2, 2 * idle, 1.0


def check_curve(curve: tuple[float, ...]) -> None:
    idle, slope, bend = curve
    if not (slope + 2 * bend > 0 and slope + bend > 0 and idle + slope + bend > 0):
        raise QuadmimicError(f"thrust_curve must rise to its greatest thrust at full throttle: {curve}.")


def known_figures(given: Iterable[str]) -> set[str]:
    """The figures that are given, or that follow from those."""
    known = set(given)
    for group in (*RELATED, *RELATED):
        if len(known.intersection(group)) == len(group) - 1:
            known.update(group)
    if "inertia" in known:  # it means nothing unless the rotors are in metres
        known.add("arm_length")
    if known >= {"mass", "inertia"}:
        known.add("tilt_authority")
        if "thrust_coefficient" in known and known & {"torque_coefficient", "yaw_authority"}:
            known |= {"torque_coefficient", "yaw_authority"}
    return known


def _assumed(known: set[str]) -> tuple[str, ...]:
    return tuple(figure for figure in FIGURES if figure not in known)


def _prior(known: set[str]) -> Prior:
    prior = WITH_ARM if "arm_length" in known else WITH_MASS if "mass" in known else LAYOUT_ALONE
    if "hover_throttle" in known:
        prior = prior._replace(thrust=0.0 if "hover_rpm" in known else HOVER_THROTTLE_DOUBT)
    elif "hover_rpm" in known:
        prior = prior._replace(thrust=HOVER_RPM_DOUBT)
    certain = {"tilt": "tilt_authority", "yaw": "yaw_authority", "lag": "motor_lag"}
    return prior._replace(**{doubt: 0.0 for doubt, figure in certain.items() if figure in known})


def _size(given: Mapping[str, Any], layout: Layout) -> tuple[float, float]:
    """The mass and the longest arm."""
    arm = given.get("arm_length", layout.arm_length if "inertia" in given else None)
    if "mass" in given:
        mass = given["mass"]
    elif "thrust_coefficient" in given and given.keys() & {"hover_rpm", "max_rpm"}:
        mass = len(layout.rotors) * given["thrust_coefficient"] * _hover_rpm(given) ** 2 / GRAVITY
    elif "inertia" in given:
        roll, _ = _tilt_authority(given, arm)
        mass = given["inertia"][0] * roll / (GRAVITY * layout.leverage()[0] * arm / layout.arm_length)
    else:
        mass = MASS * ((arm or ARM_LENGTH) / ARM_LENGTH) ** (1 / ARM_EXPONENT)
    return mass, arm or ARM_LENGTH * (mass / MASS) ** ARM_EXPONENT


def _tilt_authority(given: Mapping[str, Any], arm: float) -> tuple[float, float]:
    return given.get("tilt_authority", (TILT_AUTHORITY * ARM_LENGTH / arm,) * 2)


def _hover_rpm(given: Mapping[str, Any]) -> float:
    return given.get("hover_rpm") or given["max_rpm"] / math.sqrt(_thrust_to_weight(given))


def _thrust_to_weight(given: Mapping[str, Any]) -> float:
    if "hover_throttle" not in given:
        return THRUST_TO_WEIGHT
    check_curve(curve := given.get("thrust_curve", SQUARE_LAW))
    if (share := thrust_share(curve, given["hover_throttle"])) <= 0:
        raise QuadmimicError(f"thrust_curve gives no thrust at a hover_throttle of {given['hover_throttle']:g}.")
    return 1 / share
