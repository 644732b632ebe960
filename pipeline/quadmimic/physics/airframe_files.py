"""The keys of an airframe file: TOML, or one of gym-pybullet-drones' URDFs. Other formats are refused by name."""

import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import read_toml
from quadmimic.physics.layouts import LAYOUTS
from quadmimic.physics.typical import GRAVITY

ROTORS = 4  # of a URDF
NAME_A_LAYOUT = f"Name its layout instead ({', '.join(LAYOUTS)}), or write its rotors and spins in a TOML file."
REMEDY = f"{NAME_A_LAYOUT} In a simulator, quadmimic.check_simulator measures the whole airframe."
MODELS = {"sdf": "a Gazebo SDF model", "mujoco": "a MuJoCo MJCF model"}  # by the XML's root
XML_SUFFIXES = (".urdf", ".xacro", ".sdf", ".world", ".xml", ".mjcf", ".jinja")
PARAMETER_SUFFIXES = (".param", ".params", ".parm")
SUFFIXES = (".toml", *XML_SUFFIXES, *PARAMETER_SUFFIXES)
_PARAMETER = re.compile(rb"\b(FRAME_CLASS|FRAME_TYPE|SYS_AUTOSTART|CA_ROTOR_COUNT|CA_AIRFRAME)[,\s]+\d")
HEAD_BYTES = 200_000


def read_airframe_file(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    suffix = path.suffix.lower()
    if suffix in XML_SUFFIXES or head.lstrip().startswith(b"<"):
        return _read_xml(path)
    if suffix in PARAMETER_SUFFIXES or (suffix != ".toml" and _PARAMETER.search(head)):
        raise QuadmimicError(
            f"{path} holds an autopilot's parameters, and is not an airframe file. {NAME_A_LAYOUT} "
            "`quadmimic identify` reads the layout from the parameters in a flight log."
        )
    return read_toml(path)


def _read_xml(path: Path) -> dict[str, Any]:
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two are of its stated encoding
        raise QuadmimicError(f"{path} is not valid XML: {error}. {NAME_A_LAYOUT}") from None
    if root.tag != "robot":
        raise QuadmimicError(f"{path} is {MODELS.get(root.tag, 'an XML file')}, which we do not read. {REMEDY}")
    return _read_urdf(path, root)


def _read_urdf(path: Path, robot: ElementTree.Element) -> dict[str, Any]:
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
        "max_rpm": math.sqrt(thrust_to_weight * mass * GRAVITY / (ROTORS * thrust)) if min(mass, thrust) > 0 else 1,
        "rotor_drag": numbers("properties", "drag_coeff_xy", "drag_coeff_xy", "drag_coeff_z"),
        "rotor_radius": rotor_radius,
        "body_radius": radius,
        "body_height": height,
    }
