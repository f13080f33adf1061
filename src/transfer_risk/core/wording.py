"""Counts in words."""


def counted(count: int, thing: str) -> str:
    """Return a count with its noun, as in "1 class" and "2 classes"."""
    return f"{count:,} {thing}" + ("" if count == 1 else "es" if thing.endswith("s") else "s")
