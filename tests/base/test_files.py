import errno
import os
from contextvars import Context
from pathlib import Path

import numpy as np
import pytest

from quadmimic import QuadmimicError
from quadmimic.base.checkpoints import checkpoints_for
from quadmimic.base.files import (
    HDF5,
    check_output,
    check_outputs,
    locking_outputs,
    write_output,
    write_outputs,
    write_report_files,
)


def test_a_full_disk_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    path = write_output(tmp_path / "model.h5", b"good")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_output(path, b"new")
    assert [each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()] == [b"good"]


def test_a_different_old_file_is_kept_and_an_equal_one_is_not(tmp_path, caplog):
    for content in (b"first", b"first", b"second"):
        write_output(tmp_path / "model.h5", content)
    assert (tmp_path / "model.h5").read_bytes() == b"second"
    (kept,) = (tmp_path / "previous").iterdir()
    assert kept.read_bytes() == b"first"
    assert caplog.messages == [f"Kept the earlier {tmp_path / 'model.h5'} as {kept}."]


@pytest.mark.parametrize("spelling", ["data.h5", "./data.h5", "new/../data.h5", "soft.h5", "hard.h5", "here/data.h5"])
def test_an_input_is_refused_as_the_output_however_it_is_spelt(tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    source = write_output(tmp_path / "data.h5", b"flights")
    (tmp_path / "soft.h5").symlink_to("data.h5")
    os.link("data.h5", "hard.h5")
    (tmp_path / "here").symlink_to(".")
    with pytest.raises(QuadmimicError, match="also an input"):
        check_output(spelling, [None, "cf2x", object(), source])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("new/", "is a folder"),
        (".", "is a folder"),
        ("model.csv", r"End it in \.h5"),
        ("file/model.h5", "not a writable folder"),
        ("pipe", "not an ordinary file"),
        ("loop", "not an ordinary file"),
    ],
)
def test_a_name_that_cannot_hold_the_output_is_refused(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(tmp_path)
    write_output("file", b"")
    os.mkfifo("pipe")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(QuadmimicError, match=cause):
        check_output(name, suffixes=HDF5)


def test_two_outputs_may_not_be_one_file(tmp_path):
    with pytest.raises(QuadmimicError, match="two outputs"):
        check_outputs([tmp_path / "a", tmp_path / "b/../a"])


def test_a_link_stays_and_its_file_is_written_with_the_same_permissions(tmp_path):
    real = write_output(tmp_path / "store/model.h5", b"old")
    real.chmod(0o600)
    (tmp_path / "link.h5").symlink_to(real)
    write_output(tmp_path / "link.h5", b"new")
    assert (tmp_path / "link.h5").is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o600)
    assert [each.read_bytes() for each in (tmp_path / "store/previous").iterdir()] == [b"old"]


def test_an_outdated_file_is_moved_aside(tmp_path):
    write_outputs({}, outdated=[write_output(tmp_path / "glue.c", "old"), tmp_path / "absent.c"])
    assert [(each.parent.name, each.read_text()) for each in tmp_path.rglob("*.c")] == [("previous", "old")]


def test_only_our_own_unchanged_report_is_simply_replaced(tmp_path):
    (tmp_path / "results.csv").write_text("the user's own")
    write_report_files(tmp_path, {"results.csv": "1", "report.html": "1", "figures/a.svg": "1", "figures/b.svg": "1"})
    (tmp_path / "report.html").write_text("edited")
    (tmp_path / "figures/b.svg").write_text("edited")
    write_report_files(tmp_path, {"results.csv": "2", "report.html": "2"})
    assert {each.read_text() for each in (tmp_path / "previous").iterdir()} == {"the user's own", "edited"}
    assert [each.name for each in (tmp_path / "figures").iterdir()] == ["b.svg"]


def test_progress_outlives_a_failure_for_the_same_work_alone(tmp_path):
    with pytest.raises(KeyboardInterrupt), checkpoints_for(tmp_path / "out", "same") as checkpoints:
        checkpoints.save("step", {"done": 3}, [np.arange(2)])
        raise KeyboardInterrupt
    with checkpoints_for(tmp_path / "out", "changed") as checkpoints:
        assert checkpoints.load("step") is None
    with checkpoints_for(tmp_path / "out", "same") as checkpoints:
        record, (array,) = checkpoints.load("step")
        assert (record, array.tolist()) == ({"done": 3}, [0, 1])


def test_an_output_is_locked_under_every_spelling_until_its_run_ends_and_no_lock_is_left(tmp_path):
    @locking_outputs()
    def another_run(name):
        return check_output(tmp_path / name)

    with locking_outputs():
        another_run("new/out")  # part of this run, as it has the same context
        check_output(tmp_path / "new/out")
        assert Context().run(another_run, "new/other")
        with pytest.raises(QuadmimicError, match="Another run"):
            Context().run(another_run, "new/../new/out")
    assert Context().run(another_run, "new/out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("room", range(5))
def test_a_disk_that_fills_during_a_report_leaves_all_of_the_old_one(tmp_path, monkeypatch, room):
    def on_disk():
        return {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()}

    def fill(_):
        if next(written) == room:
            raise OSError(errno.ENOSPC, "No space left on device")

    write_report_files(tmp_path, {"results.csv": "1", "report.html": "1", "figures/a.svg": "1"})
    (tmp_path / "report.html").write_text("edited")
    before, written = on_disk(), iter(range(5))
    monkeypatch.setattr(os, "fsync", fill)
    with pytest.raises(OSError, match="No space"):
        write_report_files(tmp_path, {"results.csv": "2", "report.html": "2", "figures/b.svg": "2"})
    assert on_disk() == before


def test_an_interruption_among_the_renames_leaves_all_of_the_new_files(tmp_path, monkeypatch):
    def replace_and_interrupt(partial, real):
        os.replace(partial, real)  # noqa: PTH105
        raise KeyboardInterrupt

    write_report_files(tmp_path, {"a": "1", "b": "1", "c": "1"})
    monkeypatch.setattr(Path, "replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_report_files(tmp_path, {"a": "2", "b": "2"})
    assert {each.name: each.read_text() for each in tmp_path.glob("?")} == {"a": "2", "b": "2"}
