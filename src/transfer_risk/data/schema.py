"""What each column of a task is, as it was decided once and as a model stores it."""

from dataclasses import dataclass, field

from transfer_risk.core.wording import printable, some_of

_HEADINGS = {
    "number": "Numbers",
    "category": "Categories",
    "date": "Dates",
    "duration": "Durations",
    "text": "Free text",
    "time": "Time",
    "group": "Group",
    "id": "Identifier",
    "ignore": "Left out",
}
_MOST_SHOWN = 6


@dataclass(frozen=True)
class Schema:
    """The kind of each column by its title, and whether the `outcome` is `classes` or a `number`.

    An input is a `number`, `category`, `date`, `duration` or `text`. The `time` is an input that
    also orders the rows. A `group` or an `id` says which rows belong together, and is no input.
    Neither is a column to `ignore`.
    """

    kinds: dict[str, str] = field(default_factory=dict)
    outcome: str = "classes"

    def titles(self, *kinds: str) -> list[str]:
        """Return the columns of these kinds."""
        return [title for title, kind in self.kinds.items() if kind in kinds]

    def lines(self) -> list[str]:
        """Return a line for each kind of column, or none if the examples have no columns."""
        found = {heading: self.titles(kind) for kind, heading in _HEADINGS.items()}
        lines = [f"{key}: {some_of(some, _MOST_SHOWN)}" for key, some in found.items() if some]
        outcome = "Outcome: " + ("a number" if self.outcome == "number" else "classes")
        return [*map(printable, lines), outcome] if lines else []
