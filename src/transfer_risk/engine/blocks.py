"""Give a model its new examples a block at a time, so that a table may be of any length."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from transfer_risk.core.arrays import batches
from transfer_risk.core.tally import Tally
from transfer_risk.engine.workspace import Workspace, beyond_forecast
from transfer_risk.methods.model import Model
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.reading import Data, modality_of

MOST_FEATURES = 4_000_000  # rows × features, in one block


class Block(NamedTuple):
    """The examples that could be read, their features, and the warnings of all blocks so far."""

    data: Dataset
    features: np.ndarray
    warnings: list[str]


class Blocks:
    """It can be walked more than once. `first` is the start of the examples, before decoding.

    `tally` is that of the walk in hand.
    """

    def __init__(self, workspace: Workspace, model: Model, name: str, data: Data) -> None:
        self._workspace, self._model = workspace, model
        self._modality = modality_of(model.encoders)
        self._read = lambda: workspace.parts_for(model, name, data)
        self._unread: Iterator[Dataset] | None = self._read()
        self._only: Block | None = None
        self.first = next(self._unread)
        self.tally = Tally()
        self.skipped = 0

    def _parts(self) -> Iterator[Dataset]:
        parts = self._read() if self._unread is None else chain([self.first], self._unread)
        self._unread, most = None, max(1, MOST_FEATURES // self._model.head.width)
        for part in parts:
            if len(part) <= most or not self._modality.comes_in_blocks:
                yield part
            else:
                yield from (part.take(range(len(part))[rows]) for rows in batches(len(part), most))

    def _decoded(self, given: Dataset) -> Block:
        workspace, model = self._workspace, self._model
        warnings = beyond_forecast(workspace.other_domains(model, given, self.tally)[1])
        if len(given) == 1 and given.modality is self._modality:
            one = given.modality.encode_one(given, model.reader, workspace.settings)
            if one is not None:
                return Block(given, one, warnings)
        data = workspace.decoded_for(model, given, self.tally)
        self.skipped += len(given) - len(data)
        if self.tally.add("examples", len(data)) == len(data):
            workspace.note(data)
        receipts = workspace.receipts
        receipts[data.name] = replace(receipts[data.name], examples=self.tally.counts["examples"])
        return Block(data, model.features_of(data), [*warnings, *data.warnings])

    def _walk(self) -> Iterator[Block]:
        self.tally = Tally(misfits=self.tally.misfits)
        return map(self._decoded, self._parts())

    def __iter__(self) -> Iterator[Block]:
        if self._only is not None:
            yield self._only
            return
        known, count = len(self.tally.misfits), 0
        for block in self._walk():
            count += 1
            yield block
        if count == 1:
            self._only = block
        elif len(self.tally.misfits) > known:  # a late spelling puts earlier cells in doubt
            for _ in self._walk():
                pass
