"""Answer a model's new examples as their blocks come."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from transfer_risk.api.deciding import class_for_list, list_length, short_list, with_reasons
from transfer_risk.checks.drift import strangers
from transfer_risk.engine.blocks import Block, Blocks
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import UNFAMILIAR
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.outcomes.results import Predictions, ShortList, combined


@dataclass
class RowAnswers:
    """Once the parts have been walked, `result` has the warnings and, with `keep`, the rows."""

    workspace: Workspace
    model: Model
    blocks: Blocks
    abstain: float | None
    explain: bool
    reject_unfamiliar: bool
    keep: bool
    _kept: list[Predictions] = field(default_factory=list)

    def _checked(self) -> Iterator[Block]:
        """Only the last block's warnings speak of all the rows."""
        warnings: list[str] = []
        for block in self.blocks:
            outside = strangers(self.model, block.data, block.features, self.blocks.tally)
            warnings = [*block.warnings, *outside]
            yield block
        self.workspace.warn(*warnings)

    def _answer(
        self, data: Dataset, features: np.ndarray, listed: ShortList | None = None
    ) -> Predictions:
        model, names = self.model, data.all_names
        found = model.outcome.predict(model.head, features, names, self.abstain, model.decision)
        found = replace(found, short_list=listed, **data.identified())
        if self.explain:
            found = with_reasons(found, model, data, features)
        if model.reference is None or not (self.keep or self.reject_unfamiliar):
            return found
        unfamiliarity = model.reference.unfamiliarity(features)
        if self.reject_unfamiliar:
            pairs = zip(found.labels, unfamiliarity > UNFAMILIAR, strict=True)
            found = replace(found, labels=[None if strange else label for label, strange in pairs])
        return replace(found, unfamiliarity=unfamiliarity)

    def _remembered(self, part: Predictions) -> Predictions:
        if self.keep:
            self._kept.append(part)
        elif not self._kept:
            self._kept.append(combined([part], np.empty(0, int)))
        return part

    def of_all(self) -> Iterator[Predictions]:
        for block in self._checked():
            yield self._remembered(self._answer(block.data, block.features))

    def of_top(self, top: int | float | str) -> Iterator[Predictions]:
        """The first walk keeps one number for each row, and the second answers the chosen rows."""
        model, parts, start = self.model, [], 0
        place = model.classes.index(class_for_list(model))
        outputs = (model.outcome.outputs(model.head, one.features) for one in self._checked())
        chances = np.concatenate([one[:, place].copy() for one in outputs])
        rows, listed = short_list(model, place, chances, list_length(top, len(chances)))
        in_order = np.sort(rows)
        for data, features, _ in self.blocks:
            own = in_order[(start <= in_order) & (in_order < start + len(data))] - start
            start += len(data)
            if len(own):
                parts.append(self._answer(data.take(own), features[own], listed))
        yield self._remembered(combined(parts, np.searchsorted(in_order, rows)))

    @cached_property
    def result(self) -> Predictions:
        return self.workspace.signed(replace(combined(self._kept), skipped=self.blocks.skipped))
