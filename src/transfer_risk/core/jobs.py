"""Ordered maps over threads or a Ray cluster, and their progress."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits
from tqdm import tqdm

from transfer_risk.core.errors import InputError, TransferRiskError, missing_extra

T = TypeVar("T")
R = TypeVar("R")
RAY_VARIABLE = "TRANSFER_RISK_RAY_ADDRESS"
_RETRIES = 5


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Yield `items`, with a bar on stderr once the work has taken a second."""
    return tqdm(items, desc=label, total=total, disable=None, leave=False, delay=1)


def _in_flight(submitted: Iterable[T], most: float) -> Iterator[T]:
    """Yield jobs in order, each once `most` later ones have been submitted."""
    pending: deque[T] = deque()
    for job in submitted:
        pending.append(job)
        if len(pending) > most:
            yield pending.popleft()
    yield from pending


def map_in_threads(
    work: Callable[[T], R], items: Iterable[T], workers: int | None = None
) -> Iterator[R]:
    """Like `Executor.map`, but only a few results wait in memory at a time."""
    workers = workers or min(os.cpu_count() or 1, 16)
    with ThreadPoolExecutor(workers) as pool:
        try:
            for job in _in_flight((pool.submit(work, item) for item in items), 2 * workers):
                yield job.result()
        finally:
            pool.shutdown(cancel_futures=True)


def ray_address() -> str | None:
    return os.environ.get(RAY_VARIABLE) or None


def map_jobs(
    work: Callable[[T], R], items: Iterable[T], workers: int | None = None, gpu: bool = False
) -> Iterator[R]:
    """Map on Ray if an address is set. If not, use threads, or with one worker, this thread."""
    if address := ray_address():
        return map_on_ray(work, items, address, gpu)
    return map(work, items) if workers == 1 else map_in_threads(work, items, workers)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """SciPy and NumPy each bring a BLAS, and the idle threads of one spin on the other's cores."""
    return _controller().limit(limits=1, user_api="blas")


def _in_a_worker(work: Callable[[T], R], item: T) -> R:
    threadpool_limits(1)  # a Ray worker does not share this process's limit
    return work(item)


def _in_a_thread(pools: ThreadpoolController, work: Callable[[T], R], item: T) -> R:
    with pools.select(user_api="openmp").limit(limits=1):  # each thread has a limit of its own
        return work(item)


def map_on_cores(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Small products do not share cores well, and this way results ignore the number of cores."""
    pools = ThreadpoolController()
    limited = partial(_in_a_worker, work) if ray_address() else partial(_in_a_thread, pools, work)
    with pools.limit(limits=1):
        yield from map_jobs(limited, items)


def _connect(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ModuleNotFoundError:
        raise missing_extra("A Ray address", "ray") from None
    if not ray.is_initialized():
        # Workers get this process's code, so that an experiment runs its own.
        packages = [sys.modules["transfer_risk"].__path__[0]]
        try:
            ray.init(address, runtime_env={"py_modules": packages}, logging_level=logging.ERROR)
        except RuntimeError as error:
            cure = "Run this on one of its nodes, or join one with `ray start --address`."
            if "version" in str(error).lower():
                cure = "Install the same versions of Ray and Python here as on the cluster."
            raise InputError(f"Cannot join Ray at {address} ({error}). {cure}") from None
        except (ConnectionError, ValueError) as error:
            raise InputError(
                f"Cannot reach Ray at {address} ({error}). Check the address, or unset it."
            ) from None
    return ray


def _run_job(folder: str, work: Callable[[T], R], item: T) -> R | TransferRiskError:
    try:
        os.chdir(folder)
    except OSError:
        return InputError(f"A Ray worker cannot open {folder}. Mount it on every node.")
    try:
        return work(item)
    except TransferRiskError as error:
        return error  # if raised, Ray would wrap it in a traceback


def map_on_ray(work: Callable[[T], R], items: Iterable[T], address: str, gpu: bool) -> Iterator[R]:
    """Ray schedules the jobs, and repeats those whose worker dies."""
    ray = _connect(address)
    resources = ray.cluster_resources()
    if gpu and not resources.get("GPU"):
        raise InputError("The Ray cluster has no GPU. Set features.device or --device to cpu.")
    job = ray.remote(num_gpus=int(gpu), max_calls=0, max_retries=_RETRIES)(_run_job)
    shared = ray.put(work)
    submitted = (job.remote(str(Path.cwd()), shared, item) for item in items)
    for result in map(ray.get, _in_flight(submitted, 2 * resources.get("CPU", 1))):
        if isinstance(result, TransferRiskError):
            raise result
        yield result
