"""Stages that run at the same time, with a bounded queue between them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
DEPTH = 4
_END: Any = object()


def overlapped(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, depth: int = DEPTH
) -> Iterator[Result]:
    """`map`, in order, with up to `depth` items under way in the background."""
    pool, pending = ThreadPoolExecutor(threads, "trackkit"), deque[Future[Result]]()
    try:
        for future in _submitted(pool, work, items):
            pending.append(future)
            if len(pending) >= depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _submitted(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Future[Result]]:
    """If making an item fails, the error waits its turn, so that no earlier result is lost."""
    try:
        for item in items:
            yield pool.submit(work, item)
    except Exception as error:
        failed = Future[Result]()
        failed.set_exception(error)
        yield failed


def spread(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map` on so many threads. One thread is the caller's, which a user's function may need."""
    return overlapped(work, items, threads, threads + 2) if threads > 1 else map(work, items)


def prefetched(items: Iterable[Item], depth: int = DEPTH) -> Iterator[Item]:
    """The items, made a few ahead on another thread."""
    source = iter(items)
    for item in overlapped(lambda _: next(source, _END), repeat(None), 1, depth):
        if item is _END:
            return
        yield item


@contextmanager
def in_background(work: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """A stand-in for `work` that returns at once, unless too many calls are waiting."""
    pending = deque[Future[None]]()

    def call(*arguments: Any) -> None:
        pending.append(pool.submit(work, *arguments))
        if len(pending) > DEPTH:
            pending.popleft().result()

    with ThreadPoolExecutor(1, "trackkit") as pool:
        yield call
    for future in pending:
        future.result()
