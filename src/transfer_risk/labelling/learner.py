"""Encode the pool and learn from the labels, both in the background."""

import json
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import TransferRiskError
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.classes import SKIPPED
from transfer_risk.engine.choosing import Choice
from transfer_risk.engine.planner import Planner
from transfer_risk.engine.task import Task
from transfer_risk.labelling.rounds import Round, forecast_point, learn, outlook
from transfer_risk.methods.model import Model
from transfer_risk.outcomes.outcome import Marks
from transfer_risk.outcomes.results import Evaluation

log = logging.getLogger(__name__)

_LEAST_AUDIT = 20  # examples, to override the forecast
_FIRST_BATCH = 64
_GROWTH = 1.5  # of the encoded part, at which it is worth learning again


class BackgroundLearner:
    """`order` lists the target's rows as they are encoded, and `encoded` counts those done."""

    def __init__(
        self, task: Task, planner_of: Callable[[Task], Planner], goal: float | None, path: Path
    ) -> None:
        self.task = task
        self.order = np.random.default_rng(task.seed).permutation(len(task.target))
        runs_a_network = any(
            encoder.backbone.sha256 for encoder in task.plan(task.sources).encoders
        )
        self.encoded = 0 if runs_a_network else len(self.order)
        self.round = Round()
        self.model: Model | None = None
        self.audit: dict[int, str] = {}
        examples = len(task.pool) + int(task.counts.sum())
        self._curve_key = f"curve/{fingerprint(str(path.resolve()), examples)}"
        stored = json.loads(task.workspace.cache.get(self._curve_key) or "[]")
        self.curve: list[dict[str, Any]] = [p for p in stored if p["labels"] <= task.counts.sum()]
        self.sentences: list[str] = []
        self._planner_of = planner_of
        self._goal = goal
        self._labels: dict[int, str | None] = {}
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

    def tell(self, labels: dict[int, str | None]) -> None:
        """Learn again, with these rows labelled anew."""
        with self._changed:
            self._labels = self._labels | labels
            self._wanted += 1
            self._changed.notify_all()

    def settled_model(self) -> Model | None:
        """Wait for the model that has learnt every label."""
        with self._changed:
            self._changed.wait_for(lambda: not self.busy or self._stopped)
        return self.model

    def _encode(self) -> None:
        size, told = _FIRST_BATCH, 0
        encoders = self.task.plan(self.task.sources).encoders
        try:
            while self.encoded < len(self.order) and not self._stopped:
                started, rows = time.monotonic(), self.order[self.encoded :][:size]
                self.task.part(rows).target.joined(encoders)
                self.encoded += len(rows)
                size *= 2 if time.monotonic() - started < 1 else 1
                if self.encoded >= min(_GROWTH * told, len(self.order)):
                    told = self.encoded
                    self.tell({})
        except TransferRiskError as error:
            self.sentences = [str(error)]

    def _learn(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.busy or self._stopped)
                wanted, labels = self._wanted, self._labels
            if self._stopped:
                return
            try:
                self._learn_from(labels)
            except Exception as error:  # the labels are safe, and the next may cure it
                self.model, self.sentences = None, [f"There is no model yet. {error}"]
                log.debug("Learning failed.", exc_info=True)
            with self._changed:
                self._learnt = wanted
                self._changed.notify_all()

    def audit_marks(self, model: Model) -> Marks | None:
        audit = {row: label for row, label in dict(self.audit).items() if label != SKIPPED}
        if not audit:
            return None
        features = model.features_of(self.task.part(np.array(list(audit))).target)
        class_map = self.task.settings.class_map
        return model.outcome.mark(
            model.head, features, list(audit.values()), class_map, "the audit"
        )

    def _audited(self, model: Model) -> Evaluation | None:
        marks = self.audit_marks(model) if len(self.audit) >= _LEAST_AUDIT else None
        return None if marks is None else model.outcome.evaluate(marks)

    def _learn_from(self, labels: dict[int, str | None]) -> None:
        task, rows = self.task.with_labels(labels), np.arange(len(self.order))
        if not self.encoded:
            return
        if self.encoded < len(rows):
            rows = np.union1d(self.order[: self.encoded], np.flatnonzero(task.labels >= 0))
            task = task.part(rows)
        models: list[Model] = []

        def show(model: Model) -> None:
            models.append(model)
            point = forecast_point(task, model, self._audited(model))
            self.curve = [p for p in self.curve if p["labels"] < point["labels"]] + [point]
            task.workspace.cache.store(self._curve_key, self.curve)
            self.sentences = [point["text"], *outlook(self.curve, model, self._goal)]

        found = learn(task, self._planner_of, show)
        self.model = models[0] if models else None
        self.sentences = self.sentences if models else []
        queue: Choice = replace(found.queue, rows=rows[found.queue.rows].tolist())
        self.round = Round(
            queue,
            {name: rows[some].tolist() for name, some in found.grids.items()},
            {int(rows[row]): doubt for row, doubt in found.doubts.items()},
        )
