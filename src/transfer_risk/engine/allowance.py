"""All that one fit may see: the rows that its fold allows, and the unlabelled pool."""

from functools import cached_property

import numpy as np

from transfer_risk.data.classes import UNLABELLED
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.parts import Part
from transfer_risk.engine.sources import Source
from transfer_risk.engine.task import Plan, given_shares
from transfer_risk.forecast.class_shares import drawn_evenly, resembles_pool
from transfer_risk.forecast.splitter import WHOLE, Fold


class Allowance:
    """Every label that a guide or a member reads comes through here."""

    def __init__(self, materials: Materials, plan: Plan, fold: Fold = WHOLE) -> None:
        self.materials, self.plan, self.fold = materials, plan, fold
        self.task = task = materials.task
        self.is_table = materials.is_table(plan)
        self.classes = task.target.outcome.names(task.classes)
        self.target = materials.part(None, plan.encoders, fold)
        self.counts = np.bincount(task.labels[self.target.rows], minlength=len(task.classes))
        self.pool_rows = task.sample[task.sample_labels < 0]
        # The places in the task's sample of the rows that are not hidden.
        self.shown = np.flatnonzero(np.isin(task.sample, np.r_[self.target.rows, self.pool_rows]))
        self.shown_labels = task.sample_labels[self.shown]
        if not len(self.shown):  # without their labels, the hidden rows still show the target
            self.pool_rows, self.shown = task.sample, np.arange(len(task.sample))
            self.shown_labels = np.full(len(task.sample), UNLABELLED)

    def whole_part(self, source: Source) -> Part:
        """Return a source's allowed rows, even of classes that the target lacks."""
        return self.materials.part(source, self.plan.encoders, self.fold)

    def part(self, source: Source) -> Part:
        return self.materials.shared(self.whole_part(source))

    def features(self, part: Part) -> np.ndarray:
        if part.data is self.task.target:
            return self.task.features(self.plan, part.rows)
        return part.data.joined(self.plan.encoders, rows=part.rows)

    @cached_property
    def given_shares(self) -> np.ndarray | None:
        """The class shares as the user gave them, or None if they are to be estimated."""
        stated = self.task.stated_shares
        if stated == "labels" and not self.counts.any():
            return None
        return given_shares(stated, self.classes, self.counts)

    @cached_property
    def labels_are_random(self) -> bool:
        """Whether the labels show the class shares. A table's pool may differ all the same."""
        if drawn_evenly(self.counts, is_fold=self.fold is not WHOLE):
            return False
        geometry = self.materials.geometry(self.plan.encoders[0], self.plan.transport)
        return self.is_table or resembles_pool(geometry.rows[self.shown], self.shown_labels)
