"""Tell an example that is listed twice from two examples that happen to be equal."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from transfer_risk.data.cells import is_gap
from transfer_risk.modalities.dataset import Dataset


def _identities(data: Dataset, row: int) -> list[Hashable]:
    """Return what names the example. Numbering starts anew in many files, so content counts too."""
    digest = data.digests[row]
    if data.modality.has_pixels and hasattr(data.items[row], "resolve"):
        return [data.items[row].resolve()]
    listed, identifier = data.fact("pool_row", row), data.fact("id", row)
    found: list[Hashable] = [
        ("row", str(data.fact("pool_index", row) if is_gap(listed) else listed), digest)
    ]
    return found if is_gap(identifier) else [*found, ("id", str(identifier), digest)]


def second_listings(data: Dataset) -> np.ndarray:
    """Mark the rows that only repeat another, such as the pool's row behind a filled label sheet.

    Where nothing names them, a label stands for an unlabelled row from elsewhere only if no other
    unlabelled row is equal to it.
    """
    _, kinds, counts = np.unique(data.digests, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts[kinds] > 1).tolist()
    answered = [row for row in repeated if data.label_texts[row] is not None]
    blank = [row for row in reversed(repeated) if data.label_texts[row] is None]
    marks, labels = np.zeros(len(data), bool), dict[Hashable, str | None]()
    for row in answered + blank:
        names = _identities(data, row)
        earlier = [labels[name] for name in names if name in labels]
        marks[row] = bool(earlier) and data.label_texts[row] in (None, *earlier)
        labels |= dict.fromkeys(names, data.label_texts[row])
    files = {kinds[row]: data.fact("file", row) for row in answered}
    equals = Counter(kinds[row] for row in blank)
    for row in blank:
        file = data.fact("file", row)
        is_apart = not data.fact("line", row) or files.get(kinds[row]) != file
        marks[row] |= kinds[row] in files and equals[kinds[row]] == 1 and is_apart
    return marks
