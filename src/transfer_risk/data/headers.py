"""What the titles of a table's columns mean, and which row holds them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.core.wording import did_you_mean
from transfer_risk.data.folders import has_image_suffix

MOST_TITLE_ROWS = 100
USUAL_TITLES = {
    "path": "path filepath imagepath file filename image imagename img",
    "text": "text sentence review content document",
    "features": "features embedding embeddings vector",
    "label": "label labels class classname category target choice",
    "id": "id imageid index unnamed0 name",
    "group": "",
    "time": "",
    "domain": "",
}
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|row[\W_]?(names?|num.*)|(patient|image)id|patient|participant)"
    r"|.*[a-z]I[dD]"
)
# These often name a row or a person, and often do not.
_PERHAPS_IDENTIFIER = re.compile(
    r"(?i)(.*[\W_])?(idx|key)|index|unnamed\W*0|name|mrn"
    r"|(subject|person|customer|client|user|member|student|employee)([\W_]?(no|num.*|code|name))?"
)
NO_GROUP = "none"  # as the group column, this says that no column is one


@lru_cache(4096)
def plain(title: str) -> str:
    """Return what is left of a title without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", title).casefold()


def names_an_identifier(title: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(title))


def hints_at_identifier(title: str) -> bool:
    return bool(_PERHAPS_IDENTIFIER.fullmatch(title))


def has_usual_role(title: str) -> bool:
    """Whether a file's reader would take the column for the examples or their labels."""
    roles = ("path", "text", "features", "label")
    return any(plain(title) in USUAL_TITLES[role].split() for role in roles)


def title_words(header: Sequence[str]) -> set[str]:
    """Return the cells by which another header would be known."""
    words = {*header, *" ".join(USUAL_TITLES.values()).split()}
    words = {word for word in words if word and not _NUMBER.fullmatch(word)}
    return words | set(map(str.lower, words)) | set(map(str.capitalize, words))


@dataclass(frozen=True)
class Titles:
    """The titles that the user chose, and the usual ones for the rest."""

    chosen: ColumnSettings

    def _candidates(self, role: str) -> list[str]:
        given = getattr(self.chosen, role, None)
        inputs = set(map(plain, self.chosen.inputs))
        usual = [title for title in USUAL_TITLES[role].split() if title not in inputs]
        if given and role == "label":  # our own sheets have this title, whatever the user's have
            usual = [title for title in usual if title == "label"]
        return [plain(given), *usual] if given else usual

    @cached_property
    def _known(self) -> list[set[str]]:
        """The titles of each role, and those of the inputs."""
        roles = [set(self._candidates(role)) for role in USUAL_TITLES]
        return [*roles, set(map(plain, self.chosen.inputs))]

    def count_known(self, row: Sequence[str]) -> int:
        cells = set(map(plain, row))
        return sum(not cells.isdisjoint(titles) for titles in self._known)

    def find(self, role: str, header: Sequence[str], origin: object, demand: bool) -> int | None:
        """Return the place of a role's column. With `demand`, one that was named must be there."""
        titles = list(map(plain, header))
        given = getattr(self.chosen, role, None)
        if role == "group" and given == NO_GROUP:
            return None
        if given in header:
            return header.index(given)
        if given and demand and plain(given) not in titles:
            raise InputError(
                f"{origin} has no column named {given!r}.{did_you_mean(given, header)} Check "
                f"--{role}-column (columns.{role} in params.yaml)."
            )
        for title in self._candidates(role):
            if titles.count(title) > 1:
                raise InputError(f"{origin} has two columns named {title}. Rename one of them.")
            if title in titles:
                return titles.index(title)
        return None


def _could_be_titles(row: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    if cells == list(map(str, range(len(cells)))):  # as pandas names the columns of an array
        return True
    values = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    files = any(has_image_suffix(Path(cell)) for cell in cells)
    return not files and 2 * values < len(cells)


def find_header(rows: Sequence[Sequence[str]], titles: Titles) -> int | None:
    """Return the header's place among the first rows, some of which may be a title or notes."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [titles.count_known(row) for row in rows]
    # The header is the first row of words that is as wide as the data, but for an unnamed index.
    least = max(2, max(widths, default=0) - 1)
    wide = (n for n, row in enumerate(rows) if widths[n] >= least and _could_be_titles(row))
    full = list(islice(wide, 1))
    named = [n for n, count in enumerate(known) if count]
    if named and (not full or known[named[0]] > 1):
        return named[0]
    return min([*named, *full], default=None)
