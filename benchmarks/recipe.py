"""Check that the learners' constants owe nothing to the family that they are judged on.

Each constant is halved and doubled. For each family, every constant then takes the value that did
best on the other six, and the family is measured again with those.
"""

from dataclasses import asdict, replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import RESULTS
from benchmarks.quality.families import FAMILIES, QUICK, Task, tasks
from benchmarks.quality.records import Record, measured
from transfer_risk import Settings
from transfer_risk.engine import portfolio
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.reading import read_task
from transfer_risk.methods import members
from transfer_risk.methods.recipe import RECIPE

CHANGES = [
    {name: type(value)(min(value * factor, 0.9) if value < 0.9 else value * factor)}
    for name, value in asdict(RECIPE).items()
    for factor in (0.5, 2)
]


def measure(changes: list[dict], task: Task) -> list[Record]:
    labelled, pool, test = task.parts()
    inner = read_task(Settings.of(QUICK), labelled, task.sources, pool[0])
    plan, materials, records = inner.plan(inner.sources), Materials(inner), []
    [held] = inner.workspace.load([inner.workspace.read("test", test)])
    for number, change in enumerate(changes):
        recipe = replace(RECIPE, **change)
        with patch.object(portfolio, "RECIPE", recipe), patch.object(members, "RECIPE", recipe):
            model = portfolio.PortfolioLearner(materials, plan).model()[0]
        predicted = np.array(model.classes)[model.head.logits(held.seen_by(model)).argmax(1)]
        records.append({"change": number, "accuracy": np.mean(predicted == np.array(test[1]))})
    return records


def main() -> None:
    trials = tasks(range(200, 201), (3,), (False, True))
    tried = measured("recipe", partial(measure, [{}, *CHANGES]), trials)
    means, rows = tried.pivot_table("accuracy", "change", "family"), {}
    for family in FAMILIES:
        others, chosen = means.drop(columns=family).mean(axis=1), {}
        for number in others[others > others[0]].sort_values().index:
            chosen |= CHANGES[number - 1]
        judged = tasks(range(1), (1, 3), (False, True), (family,))
        found = measured("held-out recipe", partial(measure, [{}, chosen]), judged)
        rows[family] = 100 * found.groupby("change")["accuracy"].mean()
    table = pd.DataFrame(rows).T.set_axis(["shipped", "chosen without the family"], axis=1)
    table.loc["mean"] = table.mean()
    (RESULTS / "recipe.md").write_text(table.to_markdown(floatfmt=".1f") + "\n")
    print(table, means.mean(axis=1).set_axis(map(str, [{}, *CHANGES])), sep="\n")


if __name__ == "__main__":
    main()
