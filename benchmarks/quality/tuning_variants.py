"""Other ways to tune the network, each judged by the network's own accuracy at 20 labels."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torchvision.transforms import v2

from benchmarks.quality.families import Task
from benchmarks.quality.records import Record, measured
from benchmarks.quality.tuning import drawn, risks_of
from transfer_risk.engine.lesson import Fitted, Lesson
from transfer_risk.engine.members import network
from transfer_risk.engine.parts import Part
from transfer_risk.methods import one_cycle
from transfer_risk.paper.interface import SourceRisks

_ZOOM_AND_COLOUR = v2.Compose(
    [v2.RandomAffine(15, scale=(1.0, 1.25)), v2.ColorJitter(0.2, 0, 0.3, 0.05)]
)


def _lesson(risks: SourceRisks, sources: list | None = None) -> Lesson:
    return Lesson(risks.planner.materials, risks.planner.frozen(sources or risks.task.sources))


def _under(change: AbstractContextManager, risks: SourceRisks) -> Fitted:
    with change:
        return network.fit(_lesson(risks))


def _least_risk(risks: SourceRisks) -> Fitted:
    least = min(risks.task.sources, key=lambda source: risks.of(source).output.value)
    return network.fit(_lesson(risks, [least]))


def _more_varied(risks: SourceRisks) -> Fitted:
    usual = one_cycle.varied

    def varied(*arguments) -> torch.Tensor:
        return 255 * torch.stack([_ZOOM_AND_COLOUR(image / 255) for image in usual(*arguments)])

    torch.manual_seed(0)
    with patch.object(network, "TUNING_VERSION", "more varied"):
        return _under(patch.object(one_cycle, "varied", varied), risks)


def _with_confident_answers(risks: SourceRisks) -> Fitted:
    """The surer half of the network's answers in each class joins the labels of a second run."""
    lesson = _lesson(risks)
    first, own = network.fit(lesson), lesson.target
    pool = np.setdiff1d(np.arange(len(own.data)), own.rows)
    logits = first.predictor.logits(own.data.features(first.encoder)[pool])
    answers, margins = logits.argmax(1), np.diff(np.sort(logits)[:, -2:]).ravel()
    sure = pd.Series(margins).groupby(answers).rank(pct=True).to_numpy() > 0.5
    rows, worth = pool[sure], np.full(sure.sum(), own.worth.sum() / sure.sum())
    added = zip((own.rows, own.targets, own.units, own.worth), (rows, answers[sure], rows, worth))  # noqa: B905
    larger = Part(own.data, *map(np.concatenate, added))
    usual = network._stage

    def stage(lesson: Lesson, start, parts: list[Part], batches: np.ndarray, *rest):
        if parts[0] is own:
            is_own = batches < len(own)
            batches = batches + ~is_own * len(rows)
            batches[is_own] = network._draw([larger], 1, is_own.sum())[0]
            parts = [larger, *parts[1:]]
        return usual(lesson, start, parts, batches, *rest)

    with patch.object(network, "_stage", stage):
        return network.fit(lesson)


VARIANTS: dict[str, Callable[[SourceRisks], Fitted]] = {
    "as it is": lambda risks: _under(nullcontext(), risks),
    "confident answers": _with_confident_answers,
    "64 pixels": lambda risks: _under(patch.object(network, "_SIDE", 64), risks),
    "source of least risk": _least_risk,
    "zoom and colour": _more_varied,
    "128 pixels": lambda risks: _under(patch.object(network, "_SIDE", 128), risks),
}


def measure(variant: str, task: Task) -> list[Record]:
    risks, test = risks_of(task), task.parts()[2]
    fitted, inner = VARIANTS[variant](risks), risks.task
    held = inner.workspace.read("test", test).decoded(inner.target.decoding)
    guesses = fitted.predictor.logits(held.features(fitted.encoder)).argmax(1)
    return [{"variant": variant, "accuracy": np.mean(np.array(inner.classes)[guesses] == test[1])}]


def chosen() -> list[Task]:
    return [task for task in drawn() if task.labels == 20]


def tables() -> dict[str, pd.DataFrame]:
    rows = pd.concat(measured(name, partial(measure, name), chosen()) for name in VARIANTS)
    each = 100 * rows.pivot(index=["family", "seed"], columns="variant", values="accuracy")
    gains = each.sub(each["as it is"], axis=0)
    table = each.groupby("family").mean().T.assign(gain=gains.mean(), error=gains.sem())
    return {"variants": table.loc[list(VARIANTS)].rename(columns={"error": "standard error"})}
