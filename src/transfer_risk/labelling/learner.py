"""Encode the pool and learn from the labels, both in the background."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from transfer_risk.core.errors import TransferRiskError
from transfer_risk.engine.choosing import AnyPlanner, Choice
from transfer_risk.engine.task import Task
from transfer_risk.labelling.rounds import Round, forecast_point, learn, outlook
from transfer_risk.methods.model import Model

log = logging.getLogger(__name__)

_FIRST_BATCH = 64
_GROWTH = 1.5  # of the encoded part, at which it is worth learning again


class BackgroundLearner:
    """`order` lists the target's rows as they are encoded, and `encoded` counts those done."""

    def __init__(
        self, task: Task, planner_of: Callable[[Task], AnyPlanner], goal: float | None
    ) -> None:
        self.task = task
        self.order = np.random.default_rng(task.seed).permutation(len(task.target))
        runs_a_network = any(
            encoder.backbone.sha256 for encoder in task.plan(task.sources).encoders
        )
        self.encoded = 0 if runs_a_network else len(self.order)
        self.round = Round()
        self.model: Model | None = None
        self.curve: list[dict[str, Any]] = []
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
        """Wait for the model that has heard every label."""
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
            point = forecast_point(task, model)
            self.curve = [p for p in self.curve if p["labels"] < point["labels"]] + [point]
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
