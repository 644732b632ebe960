import errno
import os

import numpy as np
import pytest

from quadmimic import QuadmimicError
from quadmimic.base.checkpoints import shelf_for
from quadmimic.base.files import HDF5, check_output, check_outputs, retire, write_output, write_report_files


def test_a_full_disk_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    path = write_output(tmp_path / "model.h5", b"good")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_output(path, b"new")
    assert [each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()] == [b"good"]


def test_a_different_old_file_is_kept_and_an_equal_one_is_not(tmp_path, capsys):
    for content in (b"first", b"first", b"second"):
        write_output(tmp_path / "model.h5", content)
    assert (tmp_path / "model.h5").read_bytes() == b"second"
    (kept,) = (tmp_path / "previous").iterdir()
    assert kept.read_bytes() == b"first"
    assert capsys.readouterr().out == f"Kept the earlier {tmp_path / 'model.h5'} as {kept}.\n"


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
    retire(write_output(tmp_path / "glue.c", "old"))
    retire(tmp_path / "absent.c")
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
    with pytest.raises(KeyboardInterrupt), shelf_for(tmp_path / "out", "same") as shelf:
        shelf.put("step", {"done": 3}, [np.arange(2)])
        raise KeyboardInterrupt
    with shelf_for(tmp_path / "out", "changed") as shelf:
        assert shelf.get("step") is None
    with shelf_for(tmp_path / "out", "same") as shelf:
        record, (array,) = shelf.get("step")
        assert (record, array.tolist()) == ({"done": 3}, [0, 1])


def test_a_second_run_on_one_output_is_refused(tmp_path):
    second = shelf_for(tmp_path / "out", "b")
    with shelf_for(tmp_path / "out", "a"), pytest.raises(QuadmimicError, match="Another run"):
        second.__enter__()
