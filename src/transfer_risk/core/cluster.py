"""Run jobs on a Ray cluster, which schedules them and repeats those whose worker dies."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from transfer_risk.core.errors import InputError, TransferRiskError, missing_extra

T = TypeVar("T")
R = TypeVar("R")

_RETRIES = 5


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
            if "version" not in str(error).lower():
                raise InputError(
                    f"Cannot join Ray at {address} ({error}). Run this on one of its nodes, or "
                    "join one with `ray start --address`."
                ) from None
            raise InputError(
                f"Cannot join Ray at {address} ({error}). Install the same versions of Ray and "
                "Python here as on the cluster."
            ) from None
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
    """Yield the results in order, with a bounded number of jobs in flight."""
    ray = _connect(address)
    resources = ray.cluster_resources()
    if gpu and not resources.get("GPU"):
        raise InputError("The Ray cluster has no GPU. Set features.device or --device to cpu.")
    job = ray.remote(num_gpus=int(gpu), max_calls=0, max_retries=_RETRIES)(_run_job)
    shared, pending = ray.put(work), deque[Any]()

    def collect() -> R:
        result = ray.get(pending.popleft())
        if isinstance(result, TransferRiskError):
            raise result
        return result

    for item in items:
        pending.append(job.remote(str(Path.cwd()), shared, item))
        if len(pending) > 2 * resources.get("CPU", 1):
            yield collect()
    while pending:
        yield collect()
