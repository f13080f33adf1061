"""Encode the pool and learn from the labels, both in the background."""

import json
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import TransferRiskError
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import SKIPPED
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Task
from transfer_risk.labelling.draws import may_have_unmet, random_order, unmet_share
from transfer_risk.labelling.rounds import Round, forecast_point, learn, outlook
from transfer_risk.methods.model import Model
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Evaluation

log = logging.getLogger(__name__)

_LEAST_AUDIT = 20  # examples, to override the forecast
_FIRST_BATCH = 64
_GROWTH = 1.5  # of the encoded part, at which it is worth learning again


@dataclass(frozen=True)
class Knowledge:
    """What is known at one moment: the task as it was read, with the `labels` that replace its own.

    `draws` are the rows that were drawn at random and answered, and `next_draws` those to come.
    """

    task: Task
    labels: Mapping[int, str | None] = field(default_factory=dict)
    audit: Mapping[int, str] = field(default_factory=dict)
    draws: Sequence[int] = ()
    next_draws: Sequence[int] = ()

    @property
    def audited(self) -> dict[int, str]:
        return {row: label for row, label in self.audit.items() if label != SKIPPED}

    def audit_marks(self, model: Model) -> Marks | None:
        if not (audit := self.audited):
            return None
        features = model.features_of(self.task.part(np.array(list(audit))).target)
        class_map = self.task.settings.class_map
        return model.outcome.mark(
            model.head, features, list(audit.values()), class_map, "the audit", model.decision
        )

    def measured(self, model: Model) -> Evaluation | None:
        """Return the audit's figures, once it is large enough to override the forecast."""
        marks = self.audit_marks(model) if len(self.audited) >= _LEAST_AUDIT else None
        return None if marks is None else model.outcome.evaluate(marks)


class BackgroundLearner:
    """`order` lists the target's rows as they are encoded, and `encoded` counts those done."""

    def __init__(
        self,
        task: Task,
        planner_of: Callable[[Task], Planner],
        goal: float | None,
        path: Path,
        labels: int,
    ) -> None:
        self.known = Knowledge(task)
        self.order = random_order(task)
        runs_a_network = any(
            encoder.backbone.sha256 for encoder in task.plan(task.sources).encoders
        )
        self.encoded = 0 if runs_a_network else len(self.order)
        self.round = Round()
        self.model: Model | None = None
        self._curve_key = f"curve/{fingerprint(str(path.resolve()))}"
        stored = json.loads(task.workspace.cache.get(self._curve_key) or "[]")
        self.curve: list[dict[str, Any]] = [p for p in stored if 0 < p["labels"] <= labels]
        self.sentences: list[str] = []
        self._planner_of = planner_of
        self._goal = goal
        self._wanted = self._learnt = 0
        self._changed = threading.Condition()
        self._stopped = False
        self._threads = [threading.Thread(target=work) for work in (self._encode, self._learn)]

    def start(self) -> None:
        for thread in self._threads:
            thread.daemon = True
            thread.start()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    @property
    def busy(self) -> bool:
        return self._learnt < self._wanted

    def tell(self, known: Knowledge | None = None) -> None:
        """Learn again, from what is known now."""
        with self._changed:
            if known and known.task.target.outcome is not self.known.task.target.outcome:
                self.curve = []
            self.known = known or self.known
            self._wanted += 1
            self._changed.notify_all()

    def settled_model(self) -> Model | None:
        """Wait for the model that has learnt every label."""
        with self._changed:
            self._changed.wait_for(lambda: not self.busy or self._stopped)
        return self.model

    def _encode(self) -> None:
        size, told = _FIRST_BATCH, 0
        task = self.known.task
        encoders = task.plan(task.sources).encoders
        try:
            while self.encoded < len(self.order) and not self._stopped:
                started, rows = time.monotonic(), self.order[self.encoded :][:size]
                task.part(rows).target.joined(encoders)
                self.encoded += len(rows)
                size *= 2 if time.monotonic() - started < 1 else 1
                if self.encoded >= min(_GROWTH * told, len(self.order)):
                    told = self.encoded
                    self.tell()
        except TransferRiskError as error:
            self.sentences = [str(error)]

    def _learn(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.busy or self._stopped)
                wanted, known = self._wanted, self.known
            if self._stopped:
                return
            try:
                self._learn_from(known)
            except Exception as error:  # the labels are safe, and the next may cure it
                self.model, self.sentences = None, [f"There is no model yet. {error}"]
                log.debug("Learning failed.", exc_info=True)
            with self._changed:
                self._learnt = wanted
                self._changed.notify_all()

    def _learn_from(self, known: Knowledge) -> None:
        task, rows = known.task.with_labels(known.labels), np.arange(len(self.order))
        if not self.encoded:
            return
        if self.encoded < len(rows):
            rows = np.union1d(self.order[: self.encoded], np.flatnonzero(task.labels >= 0))
            task = task.part(rows)
        models: list[Model] = []
        unmet = unmet_share(task, np.flatnonzero(np.isin(rows, known.draws)))

        def show(model: Model) -> None:
            models.append(model)
            point = forecast_point(task, model, unmet, known.measured(model))
            self.curve = [p for p in self.curve if p["labels"] < point["labels"]] + [point]
            task.workspace.cache.store(self._curve_key, self.curve)
            self.sentences = [point["text"], *outlook(self.curve, model, self._goal)]

        drawn = np.flatnonzero(np.isin(rows, known.next_draws))
        seeks_classes = may_have_unmet(task, known.draws, unmet)
        found = learn(task, self._planner_of, show, drawn, seeks_classes)
        self.model = models[0] if models else None
        self.sentences = self.sentences if models else []
        self.round = Round(
            rows[found.queue].tolist(),
            {int(rows[row]): label for row, label in found.suggestions.items()},
            {name: rows[some].tolist() for name, some in found.grids.items()},
            {int(rows[row]): doubt for row, doubt in found.doubts.items()},
            seeks_classes,
        )
