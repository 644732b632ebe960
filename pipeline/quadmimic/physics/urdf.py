"""The airframe in one of gym-pybullet-drones' URDF files."""

import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from quadmimic.base.errors import QuadmimicError

ROTORS = 4
REMEDY = "Write the drone as a TOML file."


def read_urdf(path: Path, gravity: float) -> dict[str, Any]:
    """The keys of an airframe file."""
    try:
        robot = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise QuadmimicError(f"{path} is not valid XML: {error}") from None

    def read(element: str, attribute: str) -> list[float]:
        try:
            return [float(text) for text in robot.findall(element)[0].attrib[attribute].split()]
        except LookupError, ValueError:
            raise QuadmimicError(
                f"{path} is not a gym-pybullet-drones URDF: it has no number for {attribute} in <{element}>. {REMEDY}"
            ) from None

    def numbers(element: str, *attributes: str) -> list[float]:
        return [value for attribute in attributes for value in read(element, attribute)]

    mass, thrust, torque, thrust_to_weight, rotor_radius, radius, height = (
        *numbers("link/inertial/mass", "value"),
        *numbers("properties", "kf", "km", "thrust2weight", "prop_radius"),
        *numbers("link/collision/geometry/cylinder", "radius", "length"),
    )
    if robot.find(f"link[@name='prop{ROTORS}_link']") is not None:
        raise QuadmimicError(f"{path} has over {ROTORS} rotors, and a URDF does not say how they spin. {REMEDY}")
    # A URDF does not say how its rotors spin; upstream's simulator reverses them for its racer.
    direction = -1 if path.stem == "racer" else 1
    return {
        "mass": mass,
        "inertia": numbers("link/inertial/inertia", "ixx", "iyy", "izz"),
        "rotors": [read(f"link[@name='prop{i}_link']/inertial/origin", "xyz")[:2] for i in range(ROTORS)],
        "spins": [-direction, direction, -direction, direction],
        "thrust_coefficient": thrust,
        "torque_coefficient": torque,
        "max_rpm": math.sqrt(thrust_to_weight * mass * gravity / (ROTORS * thrust)) if min(mass, thrust) > 0 else 1,
        "rotor_drag": numbers("properties", "drag_coeff_xy", "drag_coeff_xy", "drag_coeff_z"),
        "rotor_radius": rotor_radius,
        "body_radius": radius,
        "body_height": height,
    }
