"""Counts, lists and users' names, as they stand in a sentence."""

from collections.abc import Iterable
from difflib import get_close_matches


def counted(count: int, thing: str) -> str:
    """Return a count with its noun, as in "1 class" and "2 classes"."""
    return f"{count:,} {thing}" + ("" if count == 1 else "es" if thing.endswith("s") else "s")


def printable(text: str) -> str:
    """Replace control characters, which could rewrite a terminal or break a row."""
    return "".join(letter if letter.isprintable() or letter == " " else "�" for letter in text)


def some_of(names: list[str], most: int = 8, joint: str = ", ") -> str:
    return joint.join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest choice, or nothing."""
    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
