import errno
import os

import numpy as np
import pytest

from quadmimic import QuadmimicError
from quadmimic.base.checkpoints import shelf_for
from quadmimic.base.files import write_atomically


def test_a_full_disk_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    path = write_atomically(tmp_path / "model.h5", b"good")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"new", keep_previous=True)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"good"]


def test_a_different_old_file_is_kept_and_an_equal_one_is_not(tmp_path):
    for content in (b"first", b"first", b"second"):
        write_atomically(tmp_path / "model.h5", content, keep_previous=True)
    assert (tmp_path / "model.h5").read_bytes() == b"second"
    assert [each.read_bytes() for each in (tmp_path / "previous").iterdir()] == [b"first"]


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
