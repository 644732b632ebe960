"""Ordinary damage is trimmed, or refused by name; it never gives a wrong drone or dataset quietly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from quadmimic import DSLPIDControl, QuadmimicError
from quadmimic.dataset.importing import import_logs
from quadmimic.evaluation.flight_files import log_text
from quadmimic.evaluation.viewing import fly_along
from quadmimic.identification.from_logs import identify_logs
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import Course, fly, resting_at

MOTORS, PWMS = [f"rpm_{rotor}" for rotor in range(4)], [f"motor.m{motor}" for motor in "1234"]
PLACE, TARGET, VELOCITY = list("xyz"), ["target_x", "target_y", "target_z"], ["vx", "vy", "vz"]


@pytest.fixture
def saved(tmp_path):
    def saved(table, name="log.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return saved


@pytest.fixture
def own_map(tmp_path):
    def own_map(text):
        (tmp_path / "map.toml").write_text(f'extends = "quadmimic"\n{text}')
        return tmp_path / "map.toml"

    return own_map


def cflib(flown):
    return pd.DataFrame({"timestamp": 1000 * flown.time, **flown.variables(), "pm.vbat": 3.7})


def changed(table, rows, columns, values):
    table = table.astype(float)
    table.loc[rows, columns] = values
    return table


def times(table, columns, factor):
    return changed(table, slice(None), columns, table[columns] * factor)


def line_from(table, row, columns, slopes):
    return changed(
        table, slice(row, None), columns, table.loc[row, columns].values + np.outer(range(1000 - row), slopes)
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: line_from(t, 700, PWMS, [900, 700, -90, 3]), "out of range"),
        (lambda t: line_from(t, 700, PWMS, [9, 7, -9, 3]), "motors stood still or ran in a straight line"),
        (lambda t: line_from(t, 700, ["acc.x", "acc.y", "acc.z"], [0, 0, 0]), "accelerometer stood still"),
        (lambda t: changed(t, 400, "acc.z", 16), "accelerometer (1) with a spike"),
        (lambda t: changed(t, [300, 301, 650], "gyro.x", 2000), "gyro (3) with a spike"),
        (lambda t: changed(t, slice(None), PWMS, 1000 + t[PWMS] / 65.535), "as 1,000 to 2,000 µs"),
        (lambda t: times(t, PWMS, 1 / 65_535), "as 0 to 1 throttle"),
        (lambda t: t.assign(**{"pm.vbat": 0}), "left out the battery"),
        (lambda t: changed(t, slice(500, 520), "pm.vbat", 0), "battery (21)"),
        (lambda t: times(t, [name for name in t if "Estimate" in name], 100), "left out the position and velocity"),
        (lambda t: changed(t, slice(300, None), "stateEstimate.x", np.nan), "missing for much of the flight"),
    ],
)
def test_damage_is_trimmed_and_told_and_the_drone_is_still_right(flown, saved, identified, said, spoil, words):
    identified(saved(spoil(cflib(flown))), within=0.1)
    assert words in said


def test_idling_under_a_barometer_and_a_crash_are_trimmed(flown, saved, identified, said):
    table, rng = cflib(flown.after_resting(70)), np.random.default_rng(0)
    table["stateEstimate.z"] += 2 + np.sin(table.timestamp / 9000)
    wreck = table.iloc[[-1] * 400].assign(timestamp=80_000 + 10 * np.arange(400))
    wreck[["gyro.x", "gyro.y", "acc.x", "acc.y"]] = (
        rng.normal(0, [900, 900, 8, 8], (400, 4)) * np.c_[np.arange(400) < 60]
    )
    wreck[["stabilizer.roll", "acc.z", *PWMS]] = 180, -1, 65_535, 30_000, 65_535, 30_000
    identified(saved(pd.concat([table, wreck])))
    assert "trimmed 70.1 s on the ground" in said and "in or after an impact" in said


def test_a_drone_that_only_idles_is_refused(flown, saved):
    table = cflib(flown.after_resting(20, idle=0.15))[:2000]
    with pytest.raises(QuadmimicError, match="takes off"):
        identify_logs([saved(table)])


def test_motors_that_do_not_move_the_drone_are_refused(flown, saved):
    table = cflib(flown)
    with pytest.raises(QuadmimicError, match="does not follow its motors"):
        identify_logs([saved(table.assign(**dict.fromkeys(PWMS, 47_000 + 4000 * np.sin(8 * flown.time))))])


@pytest.mark.parametrize("read", [import_logs, identify_logs])
def test_the_order_of_motors_that_fits_is_named(flown, saved, own_map, read):
    path = saved(changed(flown.table(), slice(None), MOTORS, flown.rpm[::-1].T))
    with pytest.raises(QuadmimicError, match="in the order 4, 3, 2, 1"):
        read([path])
    read([path], map_source=own_map('motors = ["rpm_3", "rpm_2", "rpm_1", "rpm_0"]'))


def test_a_plus_is_not_taken_for_an_x_nor_eight_rotors_for_four(flown, tmp_path):
    cf2p, targets = load_airframe("cf2p"), np.pad(flown.targets.T[:400], ((0, 0), (0, 3)))[..., None]
    course = Course(Plant(cf2p), 100, resting_at(*targets[0, :4]), targets)
    (tmp_path / "plus.csv").write_text(log_text(fly(DSLPIDControl(cf2p), course, "twin")))
    with pytest.raises(QuadmimicError, match=r"turned by 45°.*cf2p"):
        identify_logs([tmp_path / "plus.csv"])
    assert identify_logs([tmp_path / "plus.csv"], "cf2p").airframe.inertia == pytest.approx(cf2p.inertia, rel=0.05)
    (tmp_path / "eight.csv").write_text(log_text(fly_along(DSLPIDControl("octocopter"), "noise", 3)))
    with pytest.raises(QuadmimicError, match="8 motors, and cf2x has 4"):
        identify_logs([tmp_path / "eight.csv"])


@pytest.mark.parametrize(("factor", "words"), [(0, "motor 3 read nothing"), (0.5, "motor 3 is far from the others")])
def test_a_bad_tachometer_is_named(flown, saved, factor, words):
    with pytest.raises(QuadmimicError, match=words):
        identify_logs([saved(times(flown.table(), ["rpm_2"], factor))])


def test_a_tachometer_that_dies_in_flight_is_trimmed(flown, saved, identified, said):
    identified(saved(changed(flown.table(), slice(700, None), "rpm_2", 0)))
    assert "3.0 s where motor 3 read nothing" in said


def test_measured_speeds_show_no_lag(flown, saved, own_map):
    speeds = pd.DataFrame(flown.rpm.T).ewm(alpha=1 - np.exp(-1 / 3), adjust=False).mean()
    path = saved(changed(flown.table(), slice(None), MOTORS, speeds.values))
    found = identify_logs([path], map_source=own_map(f"motors = []\nrotor_speeds = {MOTORS}"))
    assert found.airframe.hover_rpm == pytest.approx(flown.truth.hover_rpm, rel=0.005)
    assert "Not determined: motor lag, as measured speeds show none" in " ".join(found.findings)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: times(t.drop(columns=VELOCITY), PLACE + TARGET, 100), "length_unit"),
        (lambda t: times(t, PLACE + TARGET + VELOCITY, 3.28), "length_unit"),
        (lambda t: times(t, PLACE + TARGET + VELOCITY, 0.001), "length_unit"),
        (lambda t: times(t, list(t.filter(regex="[yz]$|^[qr]$|yaw")), -1), "z_axis"),
        (lambda t: times(t, TARGET, 1000), "targets are in mm"),
        (lambda t: times(t, TARGET[1:], -1), "targets are with z down"),
        (lambda t: times(t, TARGET[2:], -1), "only z turned over"),
        (lambda t: t.assign(target_x=t.target_x + 5), "not positions in its frame"),
        (lambda t: times(t, ["target_yaw"], 57.3), "target_yaw_unit"),
    ],
)
def test_wrong_lengths_and_targets_are_refused(flown, saved, spoil, words):
    with pytest.raises(QuadmimicError, match=words):
        import_logs([saved(spoil(flown.table()))])


def test_targets_may_have_their_own_unit_and_frame(flown, saved, own_map):
    path = saved(times(flown.table(), [*TARGET, "target_yaw"], [1000, -1000, -1000, -1]))
    rows = import_logs([path], rate=100, map_source=own_map('target_length_unit = "mm"\ntarget_z_axis = "down"'))
    assert rows.flights[0].targets[:, :4] == pytest.approx(flown.targets.T, abs=1e-5)


@pytest.mark.parametrize(
    ("spoil", "words", "lost"),
    [
        (lambda t: changed(t, 280, "x", 9999), "position (1) with a spike", 0),
        (lambda t: changed(t, 280, "x", 9999).drop(columns=VELOCITY), "position (1) with a spike", 0),
        (lambda t: changed(t, slice(280, 300), "x", 9999), "in 2 parts", 30),
        (lambda t: changed(t, 280, "target_x", 9999), "targets (1) with a spike", 0),
        (lambda t: changed(t, 280, "rpm_1", 480_000), "motors (1) with a value out of range", 0),
        (lambda t: changed(t, 280, "t", 9999), "out of order", 0),
        (lambda t: changed(t, 0, "t", 9999), "out of order", 2),
        (lambda t: changed(t, slice(280, 290), "t", t.t[280:291] + 500), "out of order", 15),
        (lambda t: changed(t, slice(500, None), "t", t.t[500:] - 5), "in 2 parts", 2),
    ],
)
def test_one_bad_value_or_time_loses_nothing_else(flown, saved, said, spoil, words, lost):
    flights = import_logs([saved(spoil(flown.table()))], rate=100, say=said.append).flights
    assert 1000 - lost <= sum(map(len, flights)) <= 1000
    assert max(np.abs(each.states[:, 6:12]).max() + np.abs(each.targets).max() for each in flights) < 4
    assert max(each.labels.max() for each in flights) < 22_000
    assert words in said


def test_velocity_commands_are_not_taken_for_positions(flown, tmp_path):
    states = np.vstack([flown.position, flown.velocity, flown.angles, flown.rates, flown.rpm])
    controls = np.pad(flown.velocity / (np.linalg.norm(flown.velocity, axis=0) + 1e-9), ((0, 9), (0, 0)))
    np.savez(tmp_path / "log.npz", timestamps=flown.time[None], states=states[None], controls=controls[None])
    with pytest.raises(QuadmimicError, match=r"velocity commands.*identification only"):
        import_logs([tmp_path / "log.npz"])
    assert identify_logs([tmp_path / "log.npz"]).airframe.hover_rpm == pytest.approx(flown.truth.hover_rpm, rel=0.005)


def test_a_log_is_refused_by_its_own_name_and_the_rest_go_on(flown, saved, said, tmp_path):
    table = flown.table()
    (tmp_path / "notes.txt").write_text("A windy day.")
    paths = [saved(table[:500].drop(columns=TARGET), "mon/log.csv"), saved(table[500:], "tue/log.csv")]
    for files in ([*paths, tmp_path / "notes.txt"], paths[::-1], [tmp_path]):
        assert import_logs(files, say=said.append).provenance["imported"] == [str(paths[1])]
    assert "mon/log.csv: dropped, as it has no targets" in said and "notes.txt: dropped" in said
    with pytest.raises(QuadmimicError, match="does not exist"):
        import_logs([paths[1], tmp_path / "typo.csv"])


def test_a_log_of_another_drone_is_not_averaged_in(flown, saved, identified, said):
    table = flown.table()
    paths = [
        saved(table[:400], "a.csv"),
        saved(table[400:700], "b.csv"),
        saved(times(table, MOTORS, 0.8)[700:], "c.csv"),
    ]
    identified(*paths)
    assert "c.csv: dropped, as it has 1.5" in said
    with pytest.raises(QuadmimicError, match="not of one drone"):
        identify_logs(paths[1:])


def test_the_command_writes_a_picture_and_a_file_that_loads_whatever_the_names(flown, saved, run, tmp_path, cf2x):
    from quadmimic.base.recipes import to_toml

    (tmp_path / "base.toml").write_text(to_toml(replace(cf2x, name='Biene 🐝 "2"\x7f').as_table()), encoding="utf-8")
    printed = run("identify", saved(flown.table(), "$a_{b\nc.csv"), "--airframe=base.toml", "--out=mine.toml")
    assert load_airframe(tmp_path / "mine.toml").name == 'Biene 🐝 "2"\x7f'
    assert "mine.png" in printed and (tmp_path / "mine.png").read_bytes().startswith(b"\x89PNG")
    assert "also an input" in run("identify", tmp_path, "--plot", saved(flown.table(), "log"), status=2)


def test_the_damaged_sample_changes_little(samples, said):
    good = sorted(samples.glob("nanobench/*fast*.csv"))[:3]
    damaged = next(samples.glob("nanobench_damaged_*.csv"))
    lags = [identify_logs(paths).airframe.motor_lag for paths in (good, [*good, damaged])]
    assert lags[1] == pytest.approx(lags[0], abs=0.015) and lags[0] > 0.04
    assert import_logs([damaged], say=said.append).flights[0].labels.max() < 17_000
    assert "out of range" in said
