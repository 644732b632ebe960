import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from quadmimic import QuadmimicError
from quadmimic.dataset.importing import import_logs
from quadmimic.identification.from_logs import identify_logs

AUTOPILOT_ORDER = [0, 2, 3, 1]
EVERY_GROUP = ("acc", "gyro", "motor", "stateEstimate", "stabilizer", "ctrltarget", "controller")
WRITERS = {
    "usd": lambda flown, path: flown.write_usd(path, EVERY_GROUP),
    "cfclient": lambda flown, path: flown.write_cfclient(path),
    "px4": lambda flown, path: flown.write_ulog(path, bend=0.6),
    "ardupilot": lambda flown, path: flown.write_dataflash(path),
}


@pytest.mark.parametrize("format", WRITERS)
def test_each_format_gives_the_true_drone_and_the_flight(flown, identified, tmp_path, format):
    path = WRITERS[format](flown, tmp_path / "log")
    found = identified(path, order=AUTOPILOT_ORDER if format in ("px4", "ardupilot") else range(4))
    assert found.linear_drag[0] == pytest.approx(0.3, rel=0.1)
    throttle = flown.truth.hover_rpm / flown.truth.max_rpm
    assert np.polyval(found.thrust_curve[::-1], throttle) == pytest.approx(1, abs=0.01)

    rows = import_logs([path], rate=100).flights[0]
    steps = len(rows)
    assert steps > 990
    assert_allclose(rows.states[:, 6:9], flown.position.T[:steps], atol=3e-3)
    assert_allclose(rows.states[:, :3], flown.angles.T[:steps], atol=0.01)
    assert np.median(np.abs(rows.targets[:, :4] - flown.targets.T[:steps]), axis=0).max() < 1e-3
    assert min(np.corrcoef(*pair)[0, 1] for pair in zip(rows.labels.T, flown.rpm[:, :steps], strict=True)) > 0.999


@pytest.mark.parametrize("version", [1, 2])
def test_an_accelerometer_a_gyro_and_motors_are_enough(flown, identified, said, tmp_path, version):
    identified(flown.after_resting(20).write_usd(tmp_path / "log00", version=version), within=0.1)
    assert "s on the ground" in said and "have no velocity" in said


def test_a_logger_folder_reads_as_a_folder_or_as_its_files(flown, identified, tmp_path):
    folder = flown.write_logger_folder(tmp_path / "save-flight")
    assert identified(folder) == identified(*folder.iterdir())
    with pytest.raises(QuadmimicError, match="identification only"):
        import_logs([folder])
    (folder / "vy0.csv").unlink()
    with pytest.raises(QuadmimicError, match=r"vy0\.csv"):
        identify_logs([folder])


def test_cfclients_files_are_joined_by_connection(flown, said, tmp_path):
    flown.write_cfclient(tmp_path)
    flown.write_cfclient(tmp_path, started="20240301T11-30-20")
    assert len(import_logs(sorted(tmp_path.glob("*.csv")), say=said.append).flights) == 1
    assert "and 3 more: dropped, as it repeats" in said


def test_the_firmwares_compressed_variables_read_as_the_plain_ones(flown, tmp_path):
    plain = flown.variables()
    columns = {"Timestamp": 1000 * flown.time} | {name: plain[name] for name in plain if re.match("motor|contr", name)}
    for name in plain:
        if re.match(r"stateEstimate|ctrltarget\.[xyz]$", name):
            columns[name.replace(".", "Z.")] = np.round(1000 * plain[name])
    for axis, rate in zip(("Roll", "Pitch", "Yaw"), flown.rates * [[1], [-1], [1]], strict=True):
        columns[f"stateEstimateZ.rate{axis}"] = np.round(1000 * rate)
    fields = np.round(511 * np.abs(flown.quaternion[:3]) * 2**0.5).astype(int) + 512 * (flown.quaternion[:3] < 0)
    columns["stateEstimateZ.quat"] = (3 << 30) + (fields << [[20], [10], [0]]).sum(axis=0)
    pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
    rows = import_logs([tmp_path / "log.csv"], rate=100).flights[0]
    assert_allclose(rows.states[:, :9], np.vstack([flown.angles, flown.rates, flown.position]).T, atol=3e-3)


def test_tachometers_beside_the_commands_give_the_rotors_speed(flown, identified, said, tmp_path):
    found = identified(flown.write_ulog(tmp_path / "a.ulg"), order=AUTOPILOT_ORDER, mass=0.031)
    assert (found.hover_rpm, found.inertia[0]) == pytest.approx((flown.truth.hover_rpm, 1.7e-5), rel=0.04)
    identified(flown.write_ulog(tmp_path / "a.ulg", tachometers=(1, 1, 0, 1)), order=AUTOPILOT_ORDER)
    assert "tachometer 3" in said and "Not determined: rotor speed" in said


def test_a_layout_that_the_flight_contradicts_is_refused(flown, tmp_path):
    with pytest.raises(QuadmimicError, match=r"usual rotors.* as those of quad_x are\.$"):
        identify_logs([flown.write_ulog(tmp_path / "a.ulg", layout=False, MAV_TYPE=2, MOT_ORDERING=1)])
    with pytest.raises(QuadmimicError, match="spin the other way than the rotors of its parameters"):
        identify_logs([flown.write_dataflash(tmp_path / "a.bin", frame_type=3)])


@pytest.mark.parametrize("format", ["usd", "ardupilot"])
def test_reading_goes_on_after_damaged_bytes(flown, identified, said, tmp_path, format):
    path = WRITERS[format](flown, tmp_path / "log")
    data = bytearray(path.read_bytes()[:-30])
    data[40_000:41_000] = b"\xa3\x95\x03\xff" * 250
    path.write_bytes(data)
    identified(path, order=range(4) if format == "usd" else AUTOPILOT_ORDER)
    assert "kipped" in said and "in the air" in said


@pytest.mark.parametrize("content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\x1f\x8b\x08\0" + bytes(range(256))])
def test_an_unknown_binary_file_is_called_that(tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(QuadmimicError, match="binary file of no format that we know") as raised:
        identify_logs([tmp_path / "log"])
    assert "UTF-8" not in str(raised.value)


@pytest.mark.parametrize("format", ["usd", "px4", "ardupilot"])
def test_mutated_binary_logs_give_a_flight_or_our_own_error(flown, tmp_path, capfd, format):
    content, rng, refused = WRITERS[format](flown, tmp_path / "log").read_bytes(), np.random.default_rng(0), 0
    content = content[: len(content) // 3]
    for number in range(40):
        damaged = bytearray(content[: rng.integers(2000)] if number % 10 == 0 else content)
        for place in rng.integers(min(len(damaged), 900 if number % 2 else len(damaged)), size=rng.integers(1, 20)):
            damaged[place] = rng.choice([0, 255, rng.integers(256)])
        (tmp_path / "log").write_bytes(damaged)
        try:
            assert np.isfinite(import_logs([tmp_path / "log"]).flights[0].states).all()
        except QuadmimicError:
            refused += 1
    assert 4 <= refused < 40
    assert capfd.readouterr() == ("", "")


def test_the_public_samples(samples):
    def findings(name):
        found = identify_logs([samples / name])
        return found.airframe, " ".join(found.findings)

    assert 0.055 < findings("usd/log10")[0].motor_lag < 0.08
    airframe, text = findings("ardupilot/log171.bin")
    assert 1455 < int(re.search(r"hovers at (\S+) µs", text)[1].replace(",", "")) < 1485
    assert 1.8 < (airframe.max_rpm / airframe.hover_rpm) ** 2 < 3.5
    airframe, text = findings("px4/sample_px4_events.ulg")
    assert airframe.rotors[0] == (0.1515, -0.245) and airframe.spins == (-1, -1, 1, 1)
    assert "hovers at 0.49" in text and "Not determined: motor lag, as motors at 10 Hz" in text
