"""Run independent torch jobs side by side, one core each."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import torch

from transfer_risk.jobs.parallel import map_jobs

T = TypeVar("T")
R = TypeVar("R")


def _on_one_core(work: Callable[[T], R], item: T) -> R:
    torch.set_num_threads(1)
    return work(item)


def map_on_cores(
    work: Callable[[T], R], items: Iterable[T], mapper: Callable[..., Iterator[R]] = map_jobs
) -> Iterator[R]:
    """Small products do not share cores well, and this way results ignore the number of cores."""
    threads = torch.get_num_threads()
    try:
        yield from mapper(partial(_on_one_core, work), items, threads)
    finally:
        torch.set_num_threads(threads)
