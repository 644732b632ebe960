"""Where a multirotor's rotors lie and how they spin: by name, and from an autopilot's parameters."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.maths import Number, Rotors

ROTOR_COUNTS = range(4, 17)
PX4_MAX_ROTORS = 12
SAME_PLACE = math.radians(20)  # between the bearings of two rotors that are taken for one


class Layout(NamedTuple):
    """The rotors, in the order of the motors."""

    rotors: tuple[tuple[float, float], ...]  # body x (forward) and y (left)
    spins: tuple[int, ...]  # sign of each one's torque about body z: 1 turns clockwise, seen from above
    to_scale: bool = True  # in metres; otherwise only the shape is known

    @classmethod
    def on_circle(cls, bearings: Sequence[float], turns: str) -> Self:
        """`bearings` are in degrees clockwise from the nose. Each turn is "c"lockwise or "a"nticlockwise."""
        rotors = tuple((round(math.cos(each), 12) + 0, 0 - round(math.sin(each), 12)) for each in np.radians(bearings))
        return cls(rotors, tuple(1 if turn == "c" else -1 for turn in turns), to_scale=False)

    @property
    def places(self) -> np.ndarray:
        """[rotors]: x + iy."""
        return np.array(self.rotors) @ np.array([1, 1j])

    @property
    def arm_length(self) -> float:
        """Of the longest arm."""
        return float(np.abs(self.places).max())

    def check(self) -> None:
        if len(self.rotors) not in ROTOR_COUNTS:
            raise QuadmimicError(f"An airframe has 4 to 16 rotors, not {len(self.rotors)}.")
        if len(self.spins) != len(self.rotors) or 0 in self.spins:
            raise QuadmimicError(f"spins must give 1 or -1 for each of the {len(self.rotors)} rotors.")
        allocation = allocation_of(self.rotors, self.spins, self.arm_length)
        if np.linalg.matrix_rank(allocation, tol=1e-7) < 4:
            raise QuadmimicError(
                "The airframe's mixer is singular: its rotors cannot set thrust and three torques "
                "independently. Diagonal rotors of a quadrotor must spin alike, and not all lie on one line."
            )
        if self.level_shares().min() <= 0:
            raise QuadmimicError("The airframe cannot hover level: its centre of mass is too far off centre.")

    def level_shares(self) -> np.ndarray:
        """[rotors]: the share of the weight that each bears in a level hover."""
        return self._unit_mixer()[:, 0]

    def leverage(self) -> np.ndarray:
        """[3]: the torque at which the first rotor stops in a hover, over the weight.

        Yaw's is still to be multiplied by a rotor's ratio of torque to thrust.
        """
        return 1 / np.abs(self._unit_mixer()[:, 1:] / self.level_shares()[:, None]).max(axis=0)

    def order_in(self, other: Layout) -> list[int] | None:
        """For each of our rotors, the one of `other` that stands and spins as it does."""
        if len(other.rotors) != len(self.rotors):
            return None
        apart = np.abs(np.angle(self.places[:, None] * other.places.conj()))
        apart += np.not_equal.outer(self.spins, other.spins)
        order: list[int] = []
        for row in apart:
            row[order] = np.inf
            if row.min() > SAME_PLACE:
                return None
            order.append(int(row.argmin()))
        return order

    def in_words(self) -> list[tuple[str, str]]:
        """Where each rotor lies, and how it turns as seen from above."""

        def side(offset: float, positive: str, negative: str) -> str:
            return "" if abs(offset) < 0.1 * self.arm_length else positive if offset > 0 else negative

        places = [f"{side(x, 'front', 'rear')} {side(y, 'left', 'right')}".strip() or "centre" for x, y in self.rotors]
        return list(zip(places, ("clockwise" if spin > 0 else "anticlockwise" for spin in self.spins), strict=True))

    def _unit_mixer(self) -> np.ndarray:
        return np.linalg.pinv(allocation_of(self.rotors, self.spins, 1.0))


def allocation_of(rotors: Sequence[tuple[Number, Number]], spins: Rotors, twist: Number) -> tuple[Rotors, ...]:
    """[4, rotors]: total thrust and the three body torques, per newton of each rotor.

    `twist` is a rotor's ratio of torque to thrust, in m.
    """
    return (
        tuple(1.0 + 0.0 * x for x, _ in rotors),
        tuple(y for _, y in rotors),
        tuple(-x for x, _ in rotors),
        tuple(spin * twist for spin in spins),
    )


# ArduPilot's FRAME_CLASS, with its number of rotors. The other classes are not multirotors with a fixed mixer.
QUAD, HEXA, OCTA, OCTA_QUAD, Y6, DODECA_HEXA, DECA = 1, 2, 3, 4, 5, 12, 14
ARDUPILOT_ROTOR_COUNTS = {QUAD: 4, HEXA: 6, OCTA: 8, OCTA_QUAD: 8, Y6: 6, DODECA_HEXA: 12, DECA: 10}
# Its FRAME_TYPE.
PLUS, X, V, H, PLUS_REVERSED, Y6B, Y6F, BETAFLIGHT, DJI, CLOCKWISE, BETAFLIGHT_REVERSED = (
    0, 1, 2, 3, 6, 10, 11, 12, 13, 14, 18,
)  # fmt: skip
# The arguments of `Layout.on_circle`, as ArduPilot's AP_MotorsMatrix sets each frame up.
_FRAMES = {
    (QUAD, PLUS): ((90, -90, 0, 180), "aacc"),
    (QUAD, X): ((45, -135, -45, 135), "aacc"),
    (QUAD, V): ((45, -135, -45, 135), "aacc"),
    (QUAD, H): ((45, -135, -45, 135), "ccaa"),
    (QUAD, PLUS_REVERSED): ((90, -90, 0, 180), "ccaa"),
    (QUAD, BETAFLIGHT): ((135, 45, -135, -45), "caac"),
    (QUAD, DJI): ((45, -45, -135, 135), "acac"),
    (QUAD, CLOCKWISE): ((45, 135, -135, -45), "acac"),
    (QUAD, BETAFLIGHT_REVERSED): ((135, 45, -135, -45), "acca"),
    (HEXA, PLUS): ((0, 180, -120, 60, -60, 120), "cacaac"),
    (HEXA, X): ((90, -90, -30, 150, 30, -150), "cacaac"),
    (HEXA, DJI): ((30, -30, -90, -150, 150, 90), "acacac"),
    (HEXA, CLOCKWISE): ((30, 90, 150, -150, -90, -30), "acacac"),
    (OCTA, PLUS): ((0, 180, 45, 135, -45, -135, -90, 90), "ccaaaacc"),
    (OCTA, X): ((22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), "ccaaaacc"),
    (OCTA, DJI): ((22.5, -22.5, -67.5, -112.5, -157.5, 157.5, 112.5, 67.5), "acacacac"),
    (OCTA, CLOCKWISE): ((22.5, 67.5, 112.5, 157.5, -157.5, -112.5, -67.5, -22.5), "acacacac"),
    (OCTA_QUAD, PLUS): ((0, -90, 180, 90, -90, 0, 90, 180), "acacacac"),
    (OCTA_QUAD, X): ((45, -45, -135, 135, -45, 45, 135, -135), "acacacac"),
    (OCTA_QUAD, V): ((45, -45, -135, 135, -45, 45, 135, -135), "acacacac"),
    (OCTA_QUAD, H): ((45, -45, -135, 135, -45, 45, 135, -135), "cacacaca"),
    (OCTA_QUAD, BETAFLIGHT): ((135, 45, -135, -45, 135, 45, -135, -45), "caacacca"),
    (OCTA_QUAD, CLOCKWISE): ((45, 45, 135, 135, -135, -135, -45, -45), "accaacca"),
    (OCTA_QUAD, BETAFLIGHT_REVERSED): ((135, 45, -135, -45, 135, 45, -135, -45), "accacaac"),
    **dict.fromkeys([(Y6, PLUS), (Y6, X), (Y6, V), (Y6, H)], ((60, -60, -60, 180, 60, 180), "acacca")),
    (Y6, Y6B): ((60, 60, 180, 180, -60, -60), "cacaca"),
    (Y6, Y6F): ((180, 60, -60, 180, 60, -60), "aaaccc"),
    (DODECA_HEXA, PLUS): ((0, 0, 60, 60, 120, 120, 180, 180, -120, -120, -60, -60), "acca" * 3),
    (DODECA_HEXA, X): ((30, 30, 90, 90, 150, 150, -150, -150, -90, -90, -30, -30), "acca" * 3),
    (DECA, PLUS): (range(0, 360, 36), "ac" * 5),
    **dict.fromkeys([(DECA, X), (DECA, CLOCKWISE)], (range(18, 360, 36), "ac" * 5)),
}
ARDUPILOT_LAYOUTS = {frame: Layout.on_circle(*motors) for frame, motors in _FRAMES.items()}
# PX4's generic airframes number and spin their motors as these do.
LAYOUTS = {
    "quad_x": ARDUPILOT_LAYOUTS[QUAD, X],
    "quad_plus": ARDUPILOT_LAYOUTS[QUAD, PLUS],
    "hexa_x": ARDUPILOT_LAYOUTS[HEXA, X],
    "hexa_plus": ARDUPILOT_LAYOUTS[HEXA, PLUS],
    "octo_x": ARDUPILOT_LAYOUTS[OCTA, X],
    "octo_plus": ARDUPILOT_LAYOUTS[OCTA, PLUS],
    "octo_quad": ARDUPILOT_LAYOUTS[OCTA_QUAD, X],
    "y6": ARDUPILOT_LAYOUTS[Y6, Y6B],
}
# By the thousands of SYS_AUTOSTART, and by MAV_TYPE.
_PX4_AUTOSTARTS = {
    4: "quad_x", 5: "quad_plus", 6: "hexa_x", 7: "hexa_plus", 8: "octo_x", 9: "octo_plus", 11: "y6", 12: "octo_quad",
}  # fmt: skip
_MAV_TYPES = {2: "quad_x", 13: "hexa_x", 14: "octo_x"}
USUAL_LAYOUTS = {len(LAYOUTS[name].rotors): LAYOUTS[name] for name in _MAV_TYPES.values()}  # by the number of rotors


def ardupilot_layout(parameters: Mapping[str, float]) -> Layout | None:
    """From FRAME_CLASS and FRAME_TYPE, which was FRAME before version 3.5. None for a frame that we do not know."""
    frame_class, frame_type = parameters.get("FRAME_CLASS"), parameters.get("FRAME_TYPE", parameters.get("FRAME"))
    if frame_class is not None and frame_class not in ARDUPILOT_ROTOR_COUNTS:
        raise QuadmimicError(f"FRAME_CLASS is {frame_class:g}, which is not a multirotor that we know.")
    if frame_class is None or frame_type is None:
        return None
    return ARDUPILOT_LAYOUTS.get((int(frame_class), int(frame_type)))


def px4_layout(parameters: Mapping[str, float]) -> Layout | None:
    """From CA_ROTOR_COUNT and each CA_ROTORn_PX, _PY and _KM. None where the control allocator is not in use."""
    count = int(parameters.get("CA_ROTOR_COUNT", 0))
    if parameters.get("SYS_CTRL_ALLOC") == 0:
        return None
    if parameters.get("CA_AIRFRAME", 0) != 0:
        raise QuadmimicError(f"CA_AIRFRAME is {parameters['CA_AIRFRAME']:g}, and a multirotor's is 0.")
    if count not in ROTOR_COUNTS or count > PX4_MAX_ROTORS:
        return None
    forward, right, moment = (
        [parameters.get(f"CA_ROTOR{rotor}_{key}", 0.0) for rotor in range(count)] for key in ("PX", "PY", "KM")
    )
    if not (any(forward) and any(right) and all(moment)):
        return None
    rotors = tuple((round(x, 6), 0 - round(y, 6)) for x, y in zip(forward, right, strict=True))
    spins = tuple(-1 if each > 0 else 1 for each in moment)  # KM is positive for a rotor that turns anticlockwise
    # Only ratios matter to PX4, and its generic airframes put the rotors on a circle of 0.5 or at ±1.
    arm = Layout(rotors, spins).arm_length
    return Layout(rotors, spins, to_scale=arm < 0.99 and abs(arm - 0.5) > 0.01)


def px4_mixer_layout(parameters: Mapping[str, float]) -> Layout | None:
    """The likely layout of PX4 1.13 and older, whose mixer file is named by no parameter.

    SYS_AUTOSTART numbers the airframes by their geometry, and a few of each kind have a mixer of their own.
    """
    number = int(parameters.get("SYS_AUTOSTART", 0))
    name = _PX4_AUTOSTARTS.get(number // 1000) or _MAV_TYPES.get(int(parameters.get("MAV_TYPE", 0)))
    if name == "quad_x" and parameters.get("MOT_ORDERING") == 1:
        return ARDUPILOT_LAYOUTS[QUAD, BETAFLIGHT]
    return LAYOUTS[name] if name else None
