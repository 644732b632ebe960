import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from quadmimic import QuadmimicError
from quadmimic.control.foreign import aviary_rows
from quadmimic.dataset.importing import import_logs
from quadmimic.evaluation.flight_files import log_text
from quadmimic.evaluation.viewing import fly_along
from quadmimic.physics.rotations import frame, to_world


@pytest.fixture(scope="module")
def flight():
    return fly_along("dslpid_retuned", "noise", 8)


@pytest.fixture
def table(flight, tmp_path):
    (tmp_path / "clean.csv").write_text(log_text(flight))
    return pd.read_csv(tmp_path / "clean.csv")


@pytest.fixture
def imported(tmp_path):
    def imported(*tables, said=None, saving=None, **options):
        paths = [tmp_path / f"log{index}.csv" for index in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False, **(saving or {}))
        return import_logs(paths, say=([] if said is None else said).append, **options)

    return imported


def assert_is(rows, flight):
    steps = len(rows)
    assert steps >= len(flight.states) - 1
    assert_allclose(rows.states[:, 6:12], flight.states[:steps, [0, 1, 2, 7, 8, 9], 0], atol=1e-5)
    assert_allclose(rows.states[:, 3:6], flight.states[:steps, 10:, 0], atol=1e-4)
    assert_allclose(rows.targets[:, :4], flight.targets[:steps, :4, 0], atol=1e-5)
    assert_allclose(rows.labels, flight.commands[:steps, :, 0], atol=0.5)


def test_a_log_comes_back_however_it_was_saved(flight, table, imported):
    assert_is(imported(table).flights[0], flight)
    european = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}
    assert_is(imported(table.rename(columns=str.upper), saving=european).flights[0], flight)


@pytest.mark.parametrize("documented", [False, True])
def test_a_logger_files_commands_are_moved_to_their_states(flight, tmp_path, documented):
    rows = aviary_rows(
        flight.only(0).state._make(np.array(part)[..., 0] for part in flight.state), flight.commands[..., 0].T
    )
    states = rows[:, np.r_[:3, 10:13, 7:10, 13:20]]
    states[1:, 12:] = states[:-1, 12:]
    targets, controls = np.roll(flight.targets[..., 0], 1, axis=0), np.zeros((len(rows), 12))
    controls[:, [0, 1, 2, 8, 3, 4, 5] if documented else [0, 1, 2, 5]] = targets[:, : 7 if documented else 4]
    with (tmp_path / "log.npy").open("wb") as file:
        np.savez(file, timestamps=flight.times[None], states=states.T[None], controls=controls.T[None])
    assert_is(import_logs([tmp_path / "log.npy"]).flights[0], flight)


def test_a_map_reads_other_columns_units_and_frames(flight, table, imported, tmp_path):
    (tmp_path / "map.toml").write_text(
        'extends = "quadmimic"\ntime = "Stamp"\ntime_unit = "ms"\nlength_unit = "mm"\nz_axis = "down"'
    )
    table[[name for name in table if name[-1] in "xyz" and name[0] != "q"]] *= 1000
    table[[name for name in table if name[-1] in "yzqrw" and name != "qw"]] *= -1
    assert_is(imported(table.assign(stamp=table.t * 1000), map_source=tmp_path / "map.toml").flights[0], flight)


def test_ground_gaps_and_copies_are_dealt_with_and_told(table, imported):
    resting = table.iloc[[0] * 48].assign(t=np.arange(-48, 0) / 48, z=0.01, **{f"rpm_{i}": 0 for i in range(4)})
    said = []
    made = imported(pd.concat([resting, table[:150], table[200:]]), table[20:140].round(6), said=said)
    assert [len(flight) for flight in made.flights] == [150, 184]
    assert len(set(made.splits)) == 1
    assert all(words in " ".join(said) for words in ("in 2 parts", "trimmed 1.0 s on the ground", "repeats log0.csv"))


def test_rates_in_the_other_frame_are_turned_and_told(flight, table, imported):
    turned = to_world(frame(tuple(table[["qx", "qy", "qz", "qw"]].T.values)), tuple(table[["p", "q", "r"]].T.values))
    said = []
    assert_is(imported(table.assign(**dict(zip("pqr", turned, strict=True))), said=said).flights[0], flight)
    assert "in the world frame" in " ".join(said)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(vx=t.vx * 100, vy=t.vy * 100, vz=t.vz * 100), "velocity does not match"),
        (lambda t: t.assign(p=t.p * 57.3, q=t.q * 57.3, r=t.r * 57.3), r"it is 5\d(\.\d)? times"),
        (lambda t: t.assign(qx=t.qw, qy=t.qx, qz=t.qy, qw=t.qz), "upside down"),
        (lambda t: t.assign(t=t.t * 1000), "time_unit"),
        (lambda t: t.assign(**{f"rpm_{i}": t[f"rpm_{i}"] / 9.55 for i in range(4)}), "motor_unit"),
        (lambda t: t.drop(columns=["qx", "qy", "qz", "qw"]), "no attitude"),
        (lambda t: t.assign(rpm_3=np.nan), "rpm_3 is empty"),
        (lambda t: t.drop(columns=t.filter(like="target").columns), "identification only"),
    ],
)
def test_wrong_units_and_missing_signals_are_named(table, imported, spoil, message):
    with pytest.raises(QuadmimicError, match=message):
        imported(spoil(table))


def test_the_public_samples(samples):
    assert len(import_logs(sorted(samples.glob("nanobench/*.csv"))).flights) == 5
    assert len(import_logs([samples / "aviary_logger_two_drones.npy"]).flights) == 2
    with pytest.raises(QuadmimicError, match="no attitude, no motors, no targets"):
        import_logs([samples / "cflib_stateEstimate1.csv"])
