"""What the name of a waypoint file's column says: its quantity, and its unit if it states one."""

import functools
import math
import re
import unicodedata
from typing import NamedTuple

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.tables import Table
from quadmimic.physics.rotations import DEGREE


def _units(*spellings: tuple[str, float]) -> dict[str, float]:
    return {name: factor for names, factor in spellings for name in names.split()}


def _per_second(units: dict[str, float], power: str = "") -> dict[str, float]:
    return {name + per + power: factor for name, factor in units.items() for per in ("s", "ps", "sec", "pers")}


# Names and units are compared by their letters and digits alone: "m/s²" is "ms2", and "Pos_X" is "posx".
LENGTHS = _units(
    ("m meter meters metre metres", 1.0), ("dm", 0.1), ("cm centimeters centimetres", 0.01),
    ("mm millimeters millimetres", 0.001), ("km", 1000.0), ("ft feet", 0.3048), ("in inch inches", 0.0254),
)  # fmt: skip
TIMES = _units(
    ("s sec secs second seconds", 1.0), ("ms msec millis milliseconds", 1e-3), ("us usec micros microseconds", 1e-6),
    ("ns nsec nanoseconds", 1e-9), ("min minutes", 60.0),
)  # fmt: skip
ANGLES = _units(("rad radian radians", 1.0), ("deg degree degrees", DEGREE))
_DEGREES = _units(("deg degree degrees", 1.0))
_ROLE = "(?:target|ref|reference|des|desired|cmd|goal|setpoint|sp|wp|waypoint|pose|stateestimate)?"
_YAW = "(?:yaw|heading|psi|hdg)"
_MOTIONS = {
    "": ("(?:|p|t|pos|position|coord|coordinate)", LENGTHS),
    "v": ("(?:v|vel|velocity|vlin|linvel)", _per_second(LENGTHS) | {"kmh": 1 / 3.6}),
    "a": ("(?:a|acc|accel|acceleration|alin|linacc)", _per_second(LENGTHS, "2")),
    "j": ("(?:j|jerk|jlin)", _per_second(LENGTHS, "3")),
}
_QUANTITIES = {
    "t": ("t|time|timestamp|timestamps|stamp|elapsed|elapsedtime|timeelapsed|timefromstart|arrival|arrivaltime", TIMES),
    **{
        prefix + axis: (f"{words}{axis}|{axis}{words}" + "|alt|altitude|height" * (prefix + axis == "z"), units)
        for prefix, (words, units) in _MOTIONS.items()
        for axis in "xyz"
    },
    **{f"q{axis}": (f"(?:q|quat|quaternion|orientation){axis}", {}) for axis in "xyzw"},
    "lat": ("lat|latitude", _DEGREES),
    "lon": ("lon|lng|long|longitude", _DEGREES),
    "yaw": (f"{_YAW}(?:angle)?", ANGLES),
    "yaw_rate": (f"{_YAW}(?:rate|dot)", _per_second(ANGLES)),
}
_PATTERNS = {
    quantity: re.compile(f"{_ROLE}(?:{stem}){_ROLE}(?:in)??(?P<unit>{'|'.join(units)})?")
    for quantity, (stem, units) in _QUANTITIES.items()
}
# A column that looks like one of these and is not understood is refused, as to leave it out would change the path.
_LOOKALIKES = {"t": re.compile(r"t[\W_]|.*time"), "yaw": re.compile(f".*{_YAW}(?!.*(rate|dot))")}


class Meaning(NamedTuple):
    quantity: str  # t, x, y, z, yaw, vx, ax, jx, yaw_rate and so on
    factor: float | None  # to SI; None where no unit is stated, and NaN for one that we do not know


class Column(NamedTuple):
    name: str
    factor: float | None


@functools.cache
def meaning(name: str) -> Meaning | None:
    spelt = unicodedata.normalize("NFKC", name.replace("º", "°")).replace("°", "deg").replace("μ", "u")
    whole, stem = (re.sub(r"[\W_]", "", text) for text in (spelt, re.split(r"[(\[]", spelt)[0]))
    if whole in TIMES and len(whole) > 2:  # `seconds`; `s` may be a distance along the path
        return Meaning("t", TIMES[whole]) if whole != "min" else None
    for text in (whole, stem):
        for quantity, pattern in _PATTERNS.items():
            if found := pattern.fullmatch(text):
                return Meaning(quantity, _QUANTITIES[quantity][1].get(found["unit"]) if text == whole else math.nan)
    return None


def find_columns(table: Table) -> dict[str, Column]:
    """By quantity. Where several names mean the same, the plain one is taken: `x` before `target_x`."""
    candidates: dict[str, list[Column]] = {}
    for name in dict.fromkeys(table.names):
        if meant := meaning(name):
            candidates.setdefault(meant.quantity, []).append(Column(name, meant.factor))
    found = {}
    for quantity, its in candidates.items():
        if quantity in ("lat", "lon") and "x" in candidates:
            continue  # a log may hold both, and its metres are used
        chosen, *rivals = [each for each in its if re.split(r"\W", each.name)[0] == quantity] or its
        if rivals:
            raise QuadmimicError(
                f"{table.path}: {chosen.name!r} and {rivals[0].name!r} both give {quantity}. Keep one."
            )
        if chosen.factor is not None and math.isnan(chosen.factor):
            units = ", ".join({factor: unit for unit, factor in reversed(_QUANTITIES[quantity][1].items())}.values())
            raise QuadmimicError(
                f"{table.path}: the unit of {chosen.name!r} is not one that we know: {units or 'it takes none'}."
            )
        found[quantity] = chosen
    geographic = "x" not in found and "y" not in found and ("lat" in found or "lon" in found)
    if missing := [axis for axis in (("lat", "lon", "z") if geographic else "xyz") if axis not in found]:
        names = ", ".join("alt" if geographic and axis == "z" else axis for axis in missing)
        raise QuadmimicError(f"{table.path} lacks these columns of a waypoint file: {names}.")
    for quantity, pattern in _LOOKALIKES.items():
        if quantity not in found and (odd := next(filter(pattern.match, table.names), None)):
            raise QuadmimicError(
                f"{table.path} has a column {odd!r}, whose meaning is not plain. "
                "Name it t[s] if it holds the times of arrival, or yaw[rad] or yaw[deg]. Otherwise remove it."
            )
    return found
