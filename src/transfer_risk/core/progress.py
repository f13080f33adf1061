"""Progress bars that appear on a terminal and stay out of logs."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Yield `items`, with a bar on stderr once the work has taken a second."""
    return tqdm(items, desc=label, total=total, disable=None, leave=False, delay=1)
