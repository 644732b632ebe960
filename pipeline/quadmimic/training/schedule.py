"""Running several searches' jobs in one pool, and saving each result as it comes."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait

from quadmimic.base.checkpoints import Checkpoints
from quadmimic.training.hyperband import Entry
from quadmimic.training.jobs import Job, Result

JobWaves = Generator[list[Job], list[Result], list[Entry]]


class _Search:
    """A plan, at its first wave that is not all in the checkpoints."""

    def __init__(self, plan: JobWaves, checkpoints: Checkpoints, progress: Callable[[int], object]) -> None:
        self._plan, self._checkpoints, self._progress = plan, checkpoints, progress
        self._results: dict[str, Result] = {}
        self.waiting: list[Job] = []
        self.entries: list[Entry] = []
        self._begin(next(plan))

    def finish(self, job: Job, result: Result) -> None:
        self._checkpoints.save(job.key, *result)
        self._results[job.key] = result
        self._progress(job.updates)
        self._advance()

    def _begin(self, wave: list[Job]) -> None:
        self._wave = wave
        for job in sorted(wave, key=lambda job: -job.updates):  # the longest first, for a short tail
            if kept := self._checkpoints.load(job.key):
                self._results[job.key] = Result(*kept)
                self._progress(job.updates)
            else:
                self.waiting.append(job)
        self._advance()

    def _advance(self) -> None:
        if all(job.key in self._results for job in self._wave):
            try:
                wave = self._plan.send([self._results[job.key] for job in self._wave])
            except StopIteration as finished:
                self.entries = finished.value
            else:
                self._begin(wave)


def run(
    plans: Sequence[JobWaves], pool: Executor, slots: float, checkpoints: Checkpoints, progress: Callable
) -> list[Entry]:
    """With no more jobs out than the pool has `slots`, the next goes to the worker that has just finished.

    So a worker stays with the search that it has compiled for, then begins another, and at last helps the others.
    """
    searches = [_Search(plan, checkpoints, progress) for plan in plans]
    running: dict[Future, tuple[_Search, Job]] = {}
    last: _Search | None = None
    while True:
        while len(running) < slots and (ready := [search for search in searches if search.waiting]):
            busy = [search for search, _ in running.values()]
            search = last if last and last.waiting else min(ready, key=busy.count)
            job, last = search.waiting.pop(0), None
            running[pool.submit(job.run)] = search, job
        if not running:
            return [entry for search in searches for entry in search.entries]
        future = wait(running, return_when=FIRST_COMPLETED).done.pop()
        last, job = running.pop(future)
        last.finish(job, future.result())
