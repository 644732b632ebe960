import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from quadmimic.dataset.collect import collect
from quadmimic.training.tune import tune

distributed = pytest.importorskip("distributed")


def test_a_search_outlives_a_worker(dataset, smoke, tmp_path):
    # With the same inputs, the two families share one compilation.
    recipe = smoke.overridden(
        {
            "features": {"last_command": True},
            "search": {"families": ["ann", "ann_feedback"]},
            "training": {"steps": 100, "optimizer": "adam"},
        }
    )
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None, "memory_limit": 0}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as thread,
    ):
        assert collect(smoke.dataset, scheduler=cluster.scheduler_address).hash == dataset.hash
        workers = client.run(os.getpid)
        search = thread.submit(tune, dataset, recipe, tmp_path, cluster.scheduler_address)
        while not search.done() and not list(tmp_path.glob(".progress/*/*.npz")):
            time.sleep(0.02)
        assert not search.done()
        os.kill(next(iter(workers.values())), signal.SIGKILL)
        board = search.result()
    assert board.loss.notna().all()
    assert board[board.finalist].family.sort_values().tolist() == ["ann", "ann_feedback"]
