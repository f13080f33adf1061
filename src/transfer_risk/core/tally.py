"""What the earlier blocks of a long table held, so that each warning speaks of all of them."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Tally:
    """`misfits` has a cell of each column that was spelt otherwise than the model expects."""

    counts: Counter[Hashable] = field(default_factory=Counter)
    firsts: dict[Hashable, Any] = field(default_factory=dict)
    misfits: dict[str, Any] = field(default_factory=dict)

    def add(self, key: Hashable, count: Any) -> int:
        """Return the total so far."""
        self.counts[key] += int(count)
        return self.counts[key]
