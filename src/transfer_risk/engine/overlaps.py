"""Keep second listings and copies of labelled examples from passing for evidence."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from transfer_risk.core.cache import memoised
from transfer_risk.core.wording import counted
from transfer_risk.data.cells import is_gap
from transfer_risk.data.classes import UNLABELLED, positions
from transfer_risk.data.examples import in_content_order, overlap_beyond_chance, short_digests
from transfer_risk.encoders.encoder import Encoder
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


@dataclass(frozen=True)
class Overlap:
    """A source's `original_rows` copy no labelled example, and it has not seen the `fresh` rows.

    A head needs every class, so its `source_rows` may hold copies of the sample's `copied` rows.
    """

    source_rows: np.ndarray
    original_rows: np.ndarray
    fresh: np.ndarray
    copied: np.ndarray


class Overlaps:
    """The copies within a target's sample, which is its `rows`, and between it and each source."""

    def __init__(
        self,
        workspace: Workspace,
        target: Dataset,
        rows: np.ndarray,
        encoders_of: Callable[[Source], Encoders],
    ) -> None:
        self._workspace = workspace
        self._target = target
        self._rows = rows
        self._labels = target.labels[rows]
        self._encoders_of = encoders_of
        self.warnings: list[str] = []  # of the copies that were found so far

    @memoised
    def _near(self, encoders: Encoders) -> Nearness:
        return Nearness([self._target.features(encoder)[self._rows] for encoder in encoders])

    @memoised
    def groups(self, encoders: Encoders) -> np.ndarray:
        """Return, for each row of the sample, the first labelled row that it is a copy of."""
        if not self._target.is_distinctive:
            return np.arange(len(self._rows))
        if self._target.modality.has_columns:  # two rows of a table are often near by chance
            digests = self._target.digests[self._rows]
            _, first, kinds = np.unique(digests, return_index=True, return_inverse=True)
            return np.where(self._labels[first[kinds]] >= 0, first[kinds], np.arange(len(kinds)))
        groups = self._near(encoders).groups(self._labels)
        if copies := np.sum((groups != np.arange(len(groups))) & (self._labels >= 0)):
            self.warnings.append(
                f"{self._target.name} has near copies of {counted(int(copies), 'label')}, "
                "such as augmented ones. The forecast counts each group once."
            )
        return groups

    @memoised
    def of(self, source: Source) -> Overlap:
        """Take copies of the target's labelled examples out of a source, or out of the evidence."""
        return self._with_data(source, source.data) if source.data else self._with_model(source)

    def _copies_in(
        self, data: Dataset, encoders: Encoders, order: np.ndarray, labelled: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sample's labelled rows that have copies in a source, and those copies."""
        if data.modality.has_columns or not data.is_distinctive:
            varied = data.is_distinctive or overlap_beyond_chance(
                self._target.digests, data.digests
            )
            digests = self._target.digests[self._rows[labelled]]
            ours = labelled[np.isin(digests, data.digests) & varied]
            return ours, np.flatnonzero(np.isin(data.digests, digests) & varied)
        near, features = self._near(encoders), [data.features(encoder) for encoder in encoders]
        places = np.r_[positions(data.classes, self._target.classes), UNLABELLED][data.labels]
        if near.shares_noise(self._labels, features, places):
            return labelled, order
        return near.in_source(labelled, features, data.labels, order)

    def _with_data(self, source: Source, data: Dataset) -> Overlap:
        encoders = self._encoders_of(source)
        order = in_content_order(data.labels, data.digests)
        labelled = np.flatnonzero(self._labels >= 0)
        ours, theirs = self._copies_in(data, encoders, order, labelled)
        fresh = ~np.isin(self._target.digests[self._rows], data.digests[order])
        fresh[labelled] = True
        fresh |= not data.is_distinctive
        copied = np.zeros(len(fresh), bool)
        if not len(ours):
            return Overlap(order, order, fresh, copied)
        self.warnings.append(
            f"{source.name} has copies or near copies of {counted(len(set(ours)), 'label')} of "
            f"{self._target.name}. The forecast does not count them twice."
        )
        kept = order[~np.isin(order, theirs)]
        if len(np.unique(data.labels[kept])) == len(data.classes):
            return Overlap(kept, kept, fresh, copied)
        copied[ours] = True
        return Overlap(order, kept, fresh, copied)

    def _with_model(self, source: Source) -> Overlap:
        model = source.model
        fresh = np.ones(len(self._rows), bool)
        if model is not None and model.trained_on is None and (self._labels >= 0).any():
            self.warnings.append(
                f"{source.name} does not record what it was trained on. If that included these "
                "labelled examples, its forecast is too high."
            )
        elif model is not None and model.trained_on is not None:
            sample = self._workspace.load_for(model, self._target.take(self._rows))
            ours = short_digests(sample.digests)
            if sample.is_distinctive or overlap_beyond_chance(ours, model.trained_on):
                fresh = ~np.isin(ours, model.trained_on)
            if not fresh.all():
                self.warnings.append(
                    f"{source.name} was trained on copies of "
                    f"{counted(int(np.sum(~fresh)), 'example')} of "
                    f"{self._target.name}, so the forecast leaves them out. Label other "
                    "examples to narrow it."
                )
        return Overlap(np.empty(0, int), np.empty(0, int), fresh, ~fresh)
