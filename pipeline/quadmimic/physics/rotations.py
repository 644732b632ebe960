"""Rotations. Quaternions are xyzw and turn body into world; R = Rz(yaw) Ry(pitch) Rx(roll)."""

import numpy as np

from quadmimic.maths import Maths, Number, Vector, dot

DEGREE = np.pi / 180  # rad
Quaternion = tuple[Number, Number, Number, Number]
Frame = tuple[Vector, Vector, Vector]  # the body's x, y and z axes in the world: the columns of R


def frame(quaternion: Quaternion) -> Frame:
    x, y, z, w = quaternion
    x2, y2, z2 = x + x, y + y, z + z
    xx, yy, zz, xy, xz, yz = x * x2, y * y2, z * z2, x * y2, x * z2, y * z2
    wx, wy, wz = w * x2, w * y2, w * z2
    return ((1.0 - yy - zz, xy + wz, xz - wy), (xy - wz, 1.0 - xx - zz, yz + wx), (xz + wy, yz - wx, 1.0 - xx - yy))


def up_axis(quaternion: Quaternion) -> Vector:
    """The body's z axis alone, for a third of the work."""
    x, y, z, w = quaternion
    x2, y2 = x + x, y + y
    return x2 * z + y2 * w, y2 * z - x2 * w, 1.0 - x * x2 - y * y2


def to_body(axes: Frame, world: Vector) -> Vector:
    (a, b, c), (d, e, f), (g, h, i) = axes
    x, y, z = world
    return a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z


def to_world(axes: Frame, body: Vector) -> Vector:
    (a, b, c), (d, e, f), (g, h, i) = axes
    x, y, z = body
    return a * x + d * y + g * z, b * x + e * y + h * z, c * x + f * y + i * z


def heading(xp: Maths, axes: Frame) -> Number:
    return xp.arctan2(axes[0][1], axes[0][0] + 1e-12)  # the offset keeps the gradient finite nose up


def euler_angles(xp: Maths, axes: Frame) -> Vector:
    (xx, xy, xz), (_, _, yz), (_, _, zz) = axes
    return xp.arctan2(yz, zz), xp.arctan2(-xz, xp.sqrt(xx * xx + xy * xy)), heading(xp, axes)


def from_euler(xp: Maths, roll: Number, pitch: Number, yaw: Number) -> Quaternion:
    about_x = (xp.sin(roll / 2), 0.0, 0.0, xp.cos(roll / 2))
    about_y = (0.0, xp.sin(pitch / 2), 0.0, xp.cos(pitch / 2))
    about_z = (0.0, 0.0, xp.sin(yaw / 2), xp.cos(yaw / 2))
    return compose(about_z, compose(about_y, about_x))


def flip(vector: Vector) -> Vector:
    """Half a turn about x, which takes z up to z down and back."""
    return vector[0], -vector[1], -vector[2]


def flip_attitude(quaternion: Quaternion) -> Quaternion:
    """The same attitude with both the world and the body flipped."""
    x, y, z, w = quaternion
    return (*flip((x, y, z)), w)


def compose(first: Quaternion, second: Quaternion) -> Quaternion:
    """Turn by `first`, then by `second` about the turned axes."""
    ax, ay, az, aw = first
    bx, by, bz, bw = second
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def normalise(xp: Maths, quaternion: Quaternion) -> Quaternion:
    x, y, z, w = quaternion
    inverse = 1.0 / xp.sqrt(x * x + y * y + z * z + w * w)
    return x * inverse, y * inverse, z * inverse, w * inverse


def spin(quaternion: Quaternion, body_rates: Vector, dt: Number) -> Quaternion:
    """Turn at `body_rates` for one physics step, by the exponential map.

    The series in the squared half angle is good to 1e-10 at 100 rad/s, and smooth at rest.
    """
    square = dot(body_rates, body_rates) * (dt * dt / 4)
    sine = dt / 2 + square * (-dt / 12 + square * (dt / 240 - square * (dt / 10080)))
    cosine = 1.0 + square * (-1 / 2 + square * (1 / 24 - square * (1 / 720)))
    return compose(quaternion, (body_rates[0] * sine, body_rates[1] * sine, body_rates[2] * sine, cosine))


def continuous(quaternions: np.ndarray) -> np.ndarray:
    """A series [4, steps] with no jump from q to −q."""
    flips = (quaternions[:, 1:] * quaternions[:, :-1]).sum(axis=0) < 0
    return quaternions * np.cumprod(np.append(1, np.where(flips, -1, 1)))


def body_rates_from(quaternions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """[3, steps], from the change in a series of attitudes [4, steps]."""
    x, y, z, w = quaternions = continuous(quaternions)
    return 2 * np.array(compose((-x, -y, -z, w), tuple(np.gradient(quaternions, times, axis=1)))[:3])
