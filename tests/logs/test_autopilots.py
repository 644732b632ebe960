"""What PX4, ArduPilot and the Crazyflie's firmware really log, as their sources have it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from quadmimic import QuadmimicError
from quadmimic.dataset.importing import import_logs
from quadmimic.export.crazyflie import find_hover_pwm, is_crazyflie
from quadmimic.identification.from_logs import identify_logs
from quadmimic.logs.formats import read_recordings
from quadmimic.maths import ARRAYS
from quadmimic.physics import typical
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.layouts import LAYOUTS
from quadmimic.physics.rotations import from_euler

ORDER = [0, 2, 3, 1]  # of the autopilots' motors, among the Crazyflie's


def recording(path):
    (only,) = read_recordings([path], None, lambda line: None, lambda name, error: pytest.fail(str(error)))
    return only


def old_ulog(flown, path, outputs, **parameters):
    """As PX4 1.13 and older write it: no control allocator, and an instance of outputs for each driver."""
    topics = {f"actuator_outputs {n}": {"output": np.pad(its, ((0, 4), (0, 0)))} for n, its in outputs.items()}
    topics["actuator_motors"] = None
    return flown.write_ulog(path, tachometers=0, layout=False, topics=topics, **parameters)


def hovering(flown, throttle):
    """A steady hover with a little noise."""
    rng, shape = np.random.default_rng(0), flown.position.shape
    return replace(
        flown,
        position=rng.normal([[0], [0], [1]], 1e-3, shape),
        quaternion=np.tile([[0.0], [0], [0], [1]], len(flown.time)),
        velocity=rng.normal(0, 0.01, shape),
        rates=rng.normal(0, 0.02, shape),
        force=rng.normal([[0], [0], [GRAVITY]], 0.2, shape),
        rpm=rng.normal(throttle, 0.002, flown.rpm.shape) * flown.truth.max_rpm,
    )


def heading_for(flown, yaw):
    return replace(flown, quaternion=np.array(from_euler(ARRAYS, *flown.angles[:2], yaw)))


def test_an_old_px4_log_gives_px4s_order_and_only_what_it_shows(flown, tmp_path):
    hover = hovering(flown, 0.5)
    found = identify_logs([old_ulog(hover, tmp_path / "a.ulg", {0: 1000 + 1000 * hover.throttle}, SYS_AUTOSTART=4001)])
    assert found.airframe.layout.order_in(LAYOUTS["quad_x"]) == [0, 1, 2, 3]
    assert found.airframe.stated().keys() == {"rotors", "spins", "hover_throttle", "uncertainty"}
    assert found.airframe.hover_throttle == pytest.approx(0.5, abs=0.005)
    assert "front right, rear left, front left, rear right" in " ".join(found.findings)


def test_an_old_px4_log_with_dshot_on_aux_gives_the_true_drone(flown, identified, tmp_path):
    gimbal = np.vstack([1500 + 100 * np.sin(flown.time), np.full((3, len(flown.time)), 1500)])
    outputs = {0: gimbal, 1: 1 + 1998 * flown.throttle[ORDER]}
    found = identified(old_ulog(flown, tmp_path / "a.ulg", outputs, DSHOT_CONFIG=600, SYS_USE_IO=1), order=ORDER)
    assert found.hover_throttle == pytest.approx(flown.truth.hover_rpm / flown.truth.max_rpm, rel=0.01)
    assert {"mass", "hover_rpm"} <= set(found.assumed)


@pytest.mark.parametrize(
    ("low", "high", "instance", "parameters", "expected"),
    [
        (1100, 1500, 0, {"DSHOT_CONFIG": 600, "SYS_USE_IO": 1, "PWM_MIN": 1075, "PWM_MAX": 1950}, (1075, 1950)),
        (1100, 1500, 1, {"PWM_AUX_MIN": 1100, "PWM_AUX_MAX": 1900, "PWM_MIN": 1230, "PWM_MAX": 1950}, (1100, 1900)),
        (1100, 1500, 0, {"DSHOT_CONFIG": 600}, (1, 1999)),
        (110, 1500, 0, {}, (1, 1999)),
        (800, 5000, 1, {}, (1, 8191)),
    ],
)
def test_each_of_px4s_drivers_has_its_range(flown, tmp_path, low, high, instance, parameters, expected):
    outputs = {instance: np.tile(np.linspace(low, high, len(flown.time)), (4, 1))}
    drive = recording(old_ulog(flown, tmp_path / "a.ulg", outputs, **parameters)).drive
    assert (drive.low, drive.high) == expected


@pytest.mark.parametrize(("number", "name"), [(5001, "quad_plus"), (10016, "quad_x"), (11001, "y6")])
def test_an_old_px4s_layout_follows_its_airframe_number(flown, tmp_path, number, name):
    path = old_ulog(flown, tmp_path / "a.ulg", {0: 1000 + 1000 * flown.throttle}, SYS_AUTOSTART=number, MAV_TYPE=2)
    assert recording(path).origin.layout == LAYOUTS[name]


@pytest.mark.parametrize("write", ["write_ulog", "write_dataflash"])
def test_a_reset_of_the_heading_splits_a_flight(flown, tmp_path, write):
    reset = heading_for(flown, flown.angles[2] + np.radians(20) * (flown.time >= 5))
    flights = import_logs([getattr(reset, write)(tmp_path / "log")], rate=100).flights
    assert [len(each) for each in flights] == pytest.approx([500, 500], abs=3)


def test_a_reset_that_px4_counts_splits_a_flight_however_small(flown, tmp_path):
    x, y, z, w = flown.quaternion
    attitude = {"q": np.array([w, x, -y, -z]), "quat_reset_counter": 1.0 * (flown.time >= 4)}
    path = flown.write_ulog(tmp_path / "a.ulg", topics={"vehicle_attitude": attitude})
    assert [len(each) for each in import_logs([path], rate=100).flights] == pytest.approx([400, 600], abs=3)


def test_a_steady_low_hover_takes_the_autopilots_curve_or_a_typical_one(flown, tmp_path):
    def lift(path):
        return identify_logs([path]).airframe.thrust_to_weight

    assert lift(hovering(flown, 0.13).write_ulog(tmp_path / "a.ulg")) == pytest.approx(typical.MOST_THRUST_TO_WEIGHT)
    # At a signal of 0.283, PX4 asks for 0.7 × 0.283 + 0.3 × 0.283² = 0.222 of the full thrust.
    assert lift(hovering(flown, 0.283).write_ulog(tmp_path / "a.ulg", bend=0.3)) == pytest.approx(4.5, rel=0.02)
    # Between its two limits ArduPilot is then at 0.25, and asks for 0.35 × 0.25 + 0.65 × 0.25² = 0.128.
    limits = {"MOT_THST_EXPO": 0.65, "MOT_SPIN_MIN": 0.1, "MOT_SPIN_MAX": 1.0}
    assert lift(hovering(flown, 0.325).write_dataflash(tmp_path / "a.bin", **limits)) == pytest.approx(7.8, rel=0.02)


def test_the_low_hover_sample(samples):
    found = identify_logs([samples / "low_hover/log.csv"], map_source=samples / "low_hover/map.toml").airframe
    assert found.hover_throttle == pytest.approx(0.13, abs=0.002) and "thrust_curve" not in found.stated()


def test_ardupilots_motors_may_be_on_any_output(flown, tmp_path):
    motors = recording(flown.write_dataflash(tmp_path / "a.bin", channels=(2, 15, 18, 20))).signals["motors"]
    assert motors.values == pytest.approx(1100 + 800 * flown.throttle[ORDER], abs=0.6)


def test_the_advice_on_a_native_log_can_be_followed(flown, tmp_path):
    def refusal(flight, **options):
        with pytest.raises(QuadmimicError) as raised:
            import_logs([flight.write_dataflash(tmp_path / "a.bin", **options)])
        assert not any(word in str(raised.value) for word in ("column", "map", "_unit", "tachometer", "faster"))
        return str(raised.value)

    assert "no setting raises that" in refusal(flown, every={"RCOU": 10})
    assert "angular velocity does not match" in refusal(replace(flown, rates=3 * flown.rates))
    assert "motor 2 was commanded nothing" in refusal(replace(flown, rpm=flown.rpm * np.c_[[1, 1, 0, 1]]))
    assert "it has no position" in refusal(flown, every={"XKF1": 1000})


@pytest.mark.parametrize("column", [{"controller.yaw": 0.0}, {}])
def test_a_target_yaw_that_mellinger_never_wrote_is_not_believed(flown, tmp_path, said, column):
    turned = heading_for(flown, np.radians(90) * np.clip(flown.time - 6.5, 0, 1))
    table = pd.DataFrame({"timestamp": 1000 * flown.time, **turned.variables()})
    table.filter(regex="^(?!gyro|acc|controller)").assign(**column).to_csv(tmp_path / "log.csv", index=False)
    targets = import_logs([tmp_path / "log.csv"], rate=100, say=said.append).flights[0].targets
    assert targets[[100, -100], 3] == pytest.approx([0, np.pi / 2], abs=0.05)
    assert "own heading stands for it" in said


def test_a_crazyflies_log_gives_a_file_that_its_glue_takes(flown, tmp_path, said):
    groups = ("acc", "gyro", "motor", "stateEstimate", "stabilizer", "ctrltarget", "controller")
    found = identify_logs([flown.write_usd(tmp_path / "log00", groups)], say=said.append).airframe
    assert is_crazyflie(found) and "mass" in found.assumed
    assert find_hover_pwm(None, found) == pytest.approx(65_535 * flown.truth.hover_rpm / flown.truth.max_rpm, rel=0.01)
    assert "limit of 20 variables" in said  # those of all but the motors are one event
