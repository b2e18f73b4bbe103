"""Where many jobs run: local processes, a Dask cluster, or any executor."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager
from typing import Any

from trackkit.core.cores import VARIABLE, usable_cores
from trackkit.core.errors import InputError, import_extra

CONNECT_SECONDS = 10


class Processes(ThreadPoolExecutor):
    """Local processes, of which one may crash without taking the others' jobs with it."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._threads_each = str(max(1, usable_cores() // workers))
        self._context = multiprocessing.get_context("spawn")
        self.abandoned = self._context.Event()  # set it to end the jobs that are under way
        self._idle: list[ProcessPoolExecutor] = []

    def submit(self, function: Any, /, *arguments: Any, **options: Any) -> Future[Any]:
        return super().submit(self._run, function, *arguments, **options)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        while self._idle:
            self._idle.pop().shutdown(wait)

    def _run(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        try:
            process = self._idle.pop()
        except IndexError:
            process = ProcessPoolExecutor(
                1, self._context, _start, (self._threads_each, self.abandoned)
            )
        future = process.submit(function, *arguments, **options)
        if not isinstance(future.exception(), BrokenExecutor):
            self._idle.append(process)
        return future.result()


def _start(threads: str, abandoned: Any) -> None:
    def watch() -> None:
        while parent and parent.is_alive() and not abandoned.is_set():
            parent.join(0.2)
        os._exit(1)

    os.environ[VARIABLE] = threads
    os.environ.setdefault("OMP_NUM_THREADS", threads)  # for torch
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    parent = multiprocessing.parent_process()
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def executor_for(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """The Dask cluster at `scheduler`, or else local processes: by default, one a core."""
    if scheduler is None:
        local = Processes(workers or usable_cores())
        try:
            yield local
        except BaseException:
            local.abandoned.set()
            raise
        finally:
            local.shutdown(cancel_futures=True)
        return
    distributed = import_extra("distributed", extra="dask")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {scheduler}.") from None
    with client:
        yield client.get_executor(pure=False)
