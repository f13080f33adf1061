"""An ordered map over threads, for work that releases the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_in_threads(
    work: Callable[[T], R],
    items: Iterable[T],
    workers: int | None = None,
    initializer: Callable[[], object] | None = None,
) -> Iterator[R]:
    """Like `Executor.map`, but only a few results wait in memory at a time."""
    workers = workers or min(os.cpu_count() or 1, 16)
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers, initializer=initializer) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
