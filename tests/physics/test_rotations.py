import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from quadmimic.maths import ARRAYS, wrap_angle
from quadmimic.physics import rotations

RANDOM = Rotation.random(200, random_state=0)
QUATERNIONS = tuple(RANDOM.as_quat().T)
VECTORS = np.random.default_rng(0).normal(size=(3, 200))


def test_frames_turn_vectors_as_scipy_does():
    axes = rotations.frame(QUATERNIONS)
    assert_allclose(rotations.to_world(axes, VECTORS), RANDOM.apply(VECTORS.T).T, atol=1e-12)
    assert_allclose(rotations.to_body(axes, VECTORS), RANDOM.inv().apply(VECTORS.T).T, atol=1e-12)
    assert_allclose(rotations.up_axis(QUATERNIONS), axes[2], atol=1e-12)


def test_euler_angles_go_there_and_back():
    angles = rotations.euler_angles(ARRAYS, rotations.frame(QUATERNIONS))
    assert_allclose(angles, RANDOM.as_euler("xyz").T, atol=1e-9)
    assert_allclose(rotations.frame(rotations.from_euler(ARRAYS, *angles)), rotations.frame(QUATERNIONS), atol=1e-9)


def test_spin_is_the_exponential_map():
    turned = Rotation.from_quat(np.transpose(rotations.spin(QUATERNIONS, 30 * VECTORS, 1 / 240)))
    assert (turned.inv() * RANDOM * Rotation.from_rotvec(VECTORS.T / 8)).magnitude().max() < 1e-9


def test_wrapping_keeps_the_angle():
    angles = 30 * VECTORS[0]
    assert np.abs(wrap_angle(ARRAYS, angles)).max() <= np.pi
    assert_allclose(np.exp(1j * wrap_angle(ARRAYS, angles)), np.exp(1j * angles))
