"""What a session's model gives in the end: the audit's promise, its file and its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from transfer_risk.checks.audit import promise_of
from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import write_text
from transfer_risk.data.outputs import refuse_filled
from transfer_risk.data.spreadsheet import csv_text
from transfer_risk.labelling.learner import BackgroundLearner
from transfer_risk.labelling.sheets import describe_example
from transfer_risk.methods.model import Model, save_model
from transfer_risk.modalities.links import group_numbers
from transfer_risk.reporting.terminal import evaluation_sentences

_MOST_POOL = 5000  # examples whose confidences give the audit its thresholds


def _model(learner: BackgroundLearner) -> Model:
    model = learner.settled_model()
    if model is None:
        raise InputError("There is no model yet. Label an example of each class first.")
    return model


def audit_promise(learner: BackgroundLearner, order: Sequence[int], precision: float) -> str:
    """`order` is the audit's, so its first rows are a sample of the pool."""
    model, known = _model(learner), learner.known
    if (marks := known.audit_marks(model)) is None:
        raise InputError("Audit some examples first.")
    if not model.classes:
        return evaluation_sentences(model.outcome.evaluate(marks), ("", ""))[0]
    task, rows = known.task, np.array(order[:_MOST_POOL])
    rows = rows[np.isin(rows, learner.order[: learner.encoded])]
    pool = model.head.probabilities(model.features_of(task.part(rows).target))
    groups = group_numbers(task.target.take(list(known.audited)))
    found = promise_of(
        marks, groups, precision, pool, model.classes, model.decision, task.settings.class_map
    )
    return f"{1 - marks.losses.mean():.0%} of the audit is right. {found.message}"


def save_results(learner: BackgroundLearner, files: Mapping[str, Path]) -> str:
    """The pool is all that was given as unlabelled, or else the whole target, labelled or not."""
    model, task = _model(learner), learner.known.task
    target = task.target
    refuse_filled(files["predictions"])
    save_model(model.self_contained(), files["model"])
    given_as_pool = np.flatnonzero(target.about["given_row"] < 0)
    rows = np.union1d(given_as_pool, task.pool) if len(given_as_pool) else np.arange(len(target))
    names = [describe_example(task, row)["name"] for row in rows.tolist()]
    found = model.outcome.predict(
        model.head, model.features_of(target)[rows], names, None, model.decision
    )
    table = replace(found, **target.take(rows).identified()).rows()
    write_text(files["predictions"], csv_text(table, list(table[0])))
    return f"Saved {files['model']} and {files['predictions']}."
