"""One `concurrent.futures` interface to this process, local processes or a Dask cluster."""

import os
import threading
import time
import warnings
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import cloudpickle
import loky
from threadpoolctl import threadpool_limits

from quadmimic.base.errors import QuadmimicError, import_extra

MAX_DEFAULT_WORKERS = 8  # each one that trains holds its own TensorFlow, about 1 GB
# Our matrices are too small to share out, so one process a core beats several threads a process.
WORKER_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"), "1"
)
# XLA keeps all that it has compiled, so a worker is replaced once it has grown by this many bytes.
WORKER_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = "7e8"
warnings.filterwarnings("ignore", "A worker was restarted", module="loky")


class Pickler(cloudpickle.Pickler):
    """cloudpickle 3.1 evaluates a function's annotations, which fails on a type imported for the type checker alone."""

    def reducer_override(self, obj: Any) -> Any:
        try:
            return super().reducer_override(obj)
        except NameError:
            if isinstance(obj, FunctionType):
                obj.__annotations__ = get_annotations(obj, format=Format.STRING)
            return super().reducer_override(obj)


loky.set_loky_pickler(__name__)


class InlineExecutor(Executor):
    """Runs each job at once, in this process."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        future.set_result(fn(*args, **kwargs))
        return future

    def map(self, fn: Callable[..., Any], *iterables: Iterable, **_: Any) -> Iterator:
        """Each job as its result is asked for, so that the caller can show progress."""
        return map(fn, *iterables, strict=False)


def worker_count(workers: int) -> int:
    return workers or min(loky.cpu_count(), MAX_DEFAULT_WORKERS)


@contextmanager
def executor(workers: int = 0, scheduler: str | None = None) -> Iterator[Executor]:
    """A Dask scheduler's workers if one is given, else `workers` local ones; 0 means one a core."""
    workers = worker_count(workers)
    if scheduler:
        with _connect(scheduler) as client:
            yield client.get_executor(pure=False)
    elif workers == 1:
        with threadpool_limits(1, "blas"):  # as in a worker
            yield InlineExecutor()
    else:
        # Unlike the standard pool, loky needs no `__main__` guard and can send classes made in a notebook.
        pool = loky.ProcessPoolExecutor(workers, env=WORKER_ENVIRONMENT, initializer=_follow, initargs=(os.getpid(),))
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)


def _connect(address: str) -> Any:
    distributed = import_extra("distributed", "cluster")
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise QuadmimicError(f"No Dask scheduler answers at {address}: {error}") from None


def _follow(parent: int) -> None:
    """End this worker when its parent is killed, which gives the parent no chance to do it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
