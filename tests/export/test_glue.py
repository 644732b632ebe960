"""The glue in a stand-in for Bitcraze's firmware, whose PID has the stock gains and integrators."""

import ctypes
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

STOP, POSITION, FULL_STATE, HIGH_LEVEL = range(4)
DISABLED, FLYING, NO_POSE, BAD_INPUT, STRAYED, TILTED = range(6)
HOME = (0, 0, 0.5, 0)
each_export = pytest.mark.parametrize("drone", ["rpm", "rates", "sliced"], indirect=True)


class Drone:
    """Hovering under the PID."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.library.fly.restype = ctypes.c_float
        state = np.ctypeslib.as_array(self.variable("state", ctypes.c_float * 13))
        self.attitude, self.quaternion, self.position, self.velocity = np.split(state, [3, 7, 10])
        self.pwm = np.ctypeslib.as_array(self.variable("pwm", ctypes.c_float * 4))
        self.library.start()
        self.fly(5, HOME)

    def variable(self, name, kind):
        return kind.in_dll(self.library, name)

    def __getitem__(self, name):
        return self.variable(f"quadmimic_{name}", ctypes.POINTER(ctypes.c_uint8))[0]

    def enable(self, value=1):
        self.variable("quadmimic_enable", ctypes.POINTER(ctypes.c_uint8))[0] = value
        self.library.quadmimic_enable_was_set()

    def fly(self, seconds, target=None, kind=POSITION):
        """The greatest distance from the setpoint."""
        if target is not None:
            self.library.send(kind, (ctypes.c_float * 16)(*target))
        return self.library.fly(round(1000 * seconds))

    def circle(self, kind, setpoints_a_second):
        """The mean distance over the second lap, at 1 m/s, of a circle that starts where the drone is."""
        distances = []
        for time in np.arange(0, 2 * np.pi, 1 / setpoints_a_second):
            path = [0.5 * 2j**order * np.exp(2j * time) for order in range(4)]
            p, v, a, j = ((each.real, each.imag, 0) for each in (path[0] - 0.5, *path[1:]))
            distances.append(np.hypot(*(self.position - p)[:2]))
            self.fly(1 / setpoints_a_second, (*p[:2], 0.5, 0, *v, 0, 0, 0, *a, *j), kind)
        assert self["flying"]
        return np.mean(distances[len(distances) // 2 :])


@pytest.fixture(scope="module")
def built(glued):
    @cache
    def build(name):
        folder, arguments = glued(name)
        subprocess.run(["cc", "-O1", "-shared", "-fPIC", *arguments, "-lm", "-o", folder / "glue.so"], check=True)
        return folder / "glue.so"

    return build


@pytest.fixture
def drone(request, built, tmp_path):
    return Drone(shutil.copy(built(getattr(request, "param", "rpm")), tmp_path))  # a copy has variables of its own


@each_export
@pytest.mark.parametrize("kind", [POSITION, FULL_STATE, HIGH_LEVEL])
def test_the_network_flies_every_kind_of_pose(drone, kind):
    assert (drone["flying"], drone["status"]) == (0, DISABLED)
    drone.enable()
    drone.fly(4, (0.3, -0.2, 0.7, np.radians(30)), kind)
    assert (drone["flying"], drone["status"]) == (1, FLYING)
    assert_allclose(drone.position, [0.3, -0.2, 0.7], atol=0.01)
    assert drone.attitude[2] == pytest.approx(30, abs=1)
    drone.fly(0.001, HOME, STOP)
    assert (drone["flying"], drone["status"], *drone.pwm) == (0, NO_POSE, 0, 0, 0, 0)


@each_export
def test_a_hand_back_after_two_minutes_barely_moves_the_drone(drone):
    drone.enable()
    drone.fly(120)
    assert drone["flying"]
    drone.enable(0)
    assert drone.fly(10) < 0.02  # the PID drifts 0.1 m from empty integrators, and crashes from wound-up ones
    assert not drone["flying"]


@pytest.mark.parametrize("kind", [FULL_STATE, HIGH_LEVEL])
def test_a_setpoints_acceleration_reaches_the_network(drone, kind):
    drone.enable()
    drone.fly(3)
    drone.fly(0.1, (*HOME, 0, 0, 0, 0, 0, 0, 0, 3, 0), kind)
    assert drone.attitude[0] < -3


def test_sparse_setpoints_are_carried_forward(drone):
    drone.enable()
    assert drone.circle(FULL_STATE, setpoints_a_second=20) < 0.008  # held, they would lag by 0.025 m


@pytest.mark.parametrize("tick", [1000, 1250, 900])
def test_steps_keep_time_whatever_the_ticks_do(drone, tick):
    drone.enable()
    drone.variable("tickUs", ctypes.c_int).value = tick
    for clock in (2**32 - 200_000, 0):  # one that wraps, and one that usec.reset has set back
        drone.variable("clockUs", ctypes.c_uint64).value = clock
        drone.fly(0.1, (0.5 * (clock > 0), 0, 0.5, 0))
        outputs = [(drone.fly(0.001), drone.pwm[0] / drone.pwm[2])[1] for _ in range(500_000 // tick)]
        assert np.sum(np.abs(np.diff(outputs)) > 1e-6) == pytest.approx(50, abs=1)


def test_the_firmware_makes_up_for_a_draining_battery(drone):
    drone.enable()
    drone.fly(4)
    drone.variable("battery", ctypes.c_float).value = 3.2
    assert drone.fly(2) < 0.005


def test_a_far_target_is_not_straying(drone):
    drone.enable()
    drone.fly(1)
    drone.fly(6, (3, 0, 1, 0))
    assert drone["flying"] and drone.fly(0.1) < 0.02


@pytest.mark.parametrize("fault", [BAD_INPUT, STRAYED, TILTED])
def test_the_network_hands_back_by_itself_until_it_is_enabled_again(drone, fault):
    drone.enable()
    drone.fly(3)
    drone.variable("held", ctypes.c_int).value, level = 1, drone.quaternion.copy()
    drone.position[0] += 0.6 * (fault == STRAYED)
    drone.quaternion[:] = (0.7, 0, 0, 0.7) if fault == TILTED else level
    drone.fly(0.011, (*HOME, 0, 0, 0, 0, 0, 0, np.nan if fault == BAD_INPUT else 0), FULL_STATE)
    assert (drone["flying"], drone["status"]) == (0, fault)

    drone.variable("held", ctypes.c_int).value, drone.quaternion[:] = 0, level
    drone.fly(5, HOME)
    assert drone.fly(1) < 0.05 and drone["status"] == fault
    for value in (0, 1):
        drone.enable(value)
        drone.fly(0.01)
    assert drone["flying"]


@each_export
def test_the_check_with_the_propellers_off(drone):
    drone.variable("held", ctypes.c_int).value = 1
    drone.enable()
    drone.quaternion[:] = np.sin(0.15), 0, 0, np.cos(0.15)  # the right side is low
    drone.fly(0.02)
    assert drone["flying"] and drone.pwm[:2].mean() > drone.pwm[2:].mean() + 3000


def test_firmware_without_force_mode_is_a_compile_error(glued):
    command = ["cc", "-fsyntax-only", "-DOLD_FIRMWARE", *glued("rpm")[1]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode and "needs crazyflie-firmware 2025.12 or later" in result.stderr


def test_enabling_the_network_selects_the_glue_whatever_crazyswarm_chose(drone):
    selected = drone.variable("controllerType", ctypes.c_int)
    drone.enable(0)
    assert selected.value == 2
    drone.enable()
    assert selected.value == 6
