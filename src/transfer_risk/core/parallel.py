"""Ordered maps over threads or a cluster, for work that releases the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

T = TypeVar("T")
R = TypeVar("R")

RAY_VARIABLE = "TRANSFER_RISK_RAY_ADDRESS"


def map_in_threads(
    work: Callable[[T], R],
    items: Iterable[T],
    workers: int | None = None,
) -> Iterator[R]:
    """Like `Executor.map`, but only a few results wait in memory at a time."""
    workers = workers or min(os.cpu_count() or 1, 16)
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def ray_address() -> str | None:
    return os.environ.get(RAY_VARIABLE) or None


def map_jobs(
    work: Callable[[T], R], items: Iterable[T], workers: int | None = None, gpu: bool = False
) -> Iterator[R]:
    """Map on Ray if an address is set. If not, use threads, or with one worker, this thread."""
    if address := ray_address():
        from transfer_risk.core.cluster import map_on_ray

        return map_on_ray(work, items, address, gpu)
    return map(work, items) if workers == 1 else map_in_threads(work, items, workers)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """SciPy and NumPy each bring a BLAS, and the idle threads of one spin on the other's cores."""
    return _controller().limit(limits=1, user_api="blas")


def batches(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _on_one_core(work: Callable[[T], R], item: T) -> R:
    threadpool_limits(1)  # a Ray worker does not share this process's limit
    return work(item)


def map_on_cores(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Small products do not share cores well, and this way results ignore the number of cores."""
    with threadpool_limits(1):
        yield from map_jobs(partial(_on_one_core, work) if ray_address() else work, items)
