"""Keep second listings and copies of labelled examples from passing for evidence."""

from collections import Counter
from collections.abc import Callable, Hashable

import numpy as np

from transfer_risk.core.cache import memoised
from transfer_risk.core.wording import counted
from transfer_risk.data.cells import is_gap
from transfer_risk.data.classes import UNLABELLED, positions
from transfer_risk.data.examples import overlap_beyond_chance
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.footprint import recollection
from transfer_risk.engine.sources import Source
from transfer_risk.engine.workspace import Workspace
from transfer_risk.forecast.copies import Nearness
from transfer_risk.modalities.dataset import Dataset

Encoders = tuple[Encoder, ...]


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


class Overlaps:
    """The copies of the labelled rows of a target's sample: in the target, and in each source.

    A table's copies are known from its cells, and two of its rows are often near by chance.
    """

    def __init__(
        self,
        workspace: Workspace,
        target: Dataset,
        sample: np.ndarray,
        encoders_of: Callable[[Source], Encoders],
    ) -> None:
        self._workspace = workspace
        self._target = target
        self._sample = sample
        self._labels = target.labels[sample]
        self._encoders_of = encoders_of
        self.warnings: list[str] = []  # of the copies that were found so far

    @memoised
    def _near(self, encoders: Encoders) -> Nearness:
        return Nearness([self._target.features(encoder)[self._sample] for encoder in encoders])

    @memoised
    def leaders(self, encoders: Encoders) -> np.ndarray:
        """Return, for each row of the target, a row that all of its near copies have too."""
        target, sample = self._target, self._sample
        leaders = np.arange(len(target))
        if target.modality.has_columns or not target.is_distinctive:
            return leaders
        near, labelled = self._near(encoders), np.flatnonzero(self._labels >= 0)
        leaders[sample] = sample[near.groups(self._labels)]
        if len(rest := np.setdiff1d(np.flatnonzero(target.labels >= 0), sample)):
            features = [target.features(encoder)[rest] for encoder in encoders]
            ours, theirs = near.copies(labelled, features, target.labels[rest])
            leaders[rest[theirs]] = leaders[sample[ours]]
        if copies := np.sum((leaders[sample] != sample)[labelled]):
            self.warnings.append(
                f"{target.name} has near copies of {counted(int(copies), 'label')}, "
                "such as augmented ones. The forecast counts each group once."
            )
        return leaders

    def _pairs(self, data: Dataset, encoders: Encoders) -> tuple[np.ndarray, np.ndarray]:
        """Return the sample's labelled rows that have copies in a source, and those copies."""
        target, labelled = self._target, np.flatnonzero(self._labels >= 0)
        if not data.is_distinctive:
            is_made_from = overlap_beyond_chance(target.digests, data.digests)
            digests = target.digests[self._sample[labelled]]
            ours = labelled[np.isin(digests, data.digests) & is_made_from]
            return ours, np.flatnonzero(np.isin(data.digests, digests) & is_made_from)
        near, features = self._near(encoders), [data.features(encoder) for encoder in encoders]
        places = np.r_[positions(data.classes, target.classes), UNLABELLED][data.labels]
        if near.shares_noise(self._labels, features, places):
            return labelled, np.arange(len(data))
        return near.copies(labelled, features, data.labels)

    @memoised
    def copies_in(self, source: Source) -> np.ndarray:
        """Return a source's rows that copy a labelled example. They would only flatter it."""
        if source.data is None or source.data.modality.has_columns:
            return np.empty(0, int)
        ours, theirs = self._pairs(source.data, self._encoders_of(source))
        if len(theirs):
            self.warnings.append(
                f"{source.name} has copies or near copies of {counted(len(set(ours)), 'label')} of "
                f"{self._target.name}. The forecast does not count them twice."
            )
        return theirs

    @memoised
    def seen_by(self, source: Source) -> np.ndarray:
        """Return the sample's rows that are no evidence, since a source knows their labels."""
        target, sample, model = self._target, self._sample, source.model
        if source.data is not None:
            pool = sample[(self._labels < 0) & source.data.is_distinctive]
            return pool[np.isin(target.digests[pool], source.data.digests[source.data.labels >= 0])]
        if model is None or not (self._labels >= 0).any():
            return sample[:0]
        if model.trained_on is None:
            self.warnings.append(
                f"{source.name} does not record what it was trained on. If that included these "
                "labelled examples, its forecast is too high."
            )
            return sample[:0]
        rows = sample[self._labels >= 0]
        found = recollection(model, self._workspace.load_for(model, target.take(rows)))
        # A sketch cannot say which rows it holds, so all are in doubt.
        if any(shared and shared.is_likely for shared in (found.rows, found.groups)):
            seen, which = rows, "the same rows or groups as"
        else:
            seen = rows[found.marks]
            which = f"copies of {counted(len(seen), 'example')} of"
        if len(seen):
            self.warnings.append(
                f"{source.name} was trained on {which} {target.name}, so the forecast leaves them "
                "out. Label other examples to narrow it."
            )
        return seen
