"""Any small table with groups, dates and sources gives a model and a forecast."""

import warnings

import numpy as np
import pandas as pd
import pytest

import transfer_risk as tr

pytestmark = pytest.mark.slow  # each claim takes many fits


def table(rng, is_number, people, days, first=None):
    """A source numbers its people from the `first`. Only a target may have one value alone."""
    count = rng.choice([3, 5, 12, 60])
    frame = pd.DataFrame(rng.normal(size=(count, 2)).round(2), columns=["mass", "pulse"])
    frame["ward"] = rng.choice(["east", "west"], count)
    frame["who"] = [f"P{n}" for n in (first or 0) + rng.integers(people, size=count)]
    frame["day"] = (
        np.datetime64("2024-01-01") + rng.choice([0, 400]) + rng.integers(days, size=count)
    )
    values = frame["mass"] * rng.choice([0, 1, 1, 1] if first is None else [1]) + rng.choice([0, 9])
    return frame.assign(label=values if is_number else np.resize(list("abaac"), count))


@pytest.mark.parametrize("seed", range(24))
def test_it_gives_a_model_whose_forecast_lies_in_its_interval(seed):
    rng, is_number = np.random.default_rng(seed), seed % 2
    shape = is_number, rng.choice([1, 2, 6, 40]), rng.choice([1, 2, 90])
    target, pool = table(rng, *shape), table(rng, *shape).drop(columns="label")
    sources = [table(rng, *shape, rng.choice([0, 50])) for _ in range(rng.integers(3))]
    options = {"group_column": "who"} if rng.random() < 0.7 else {}
    options |= {"time_column": "day"} if rng.random() < 0.5 else {}
    options |= {"unlabelled": pool} if rng.random() < 0.5 else {}
    options["outcome"] = "number" if is_number else "classes"
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        plan = tr.rank(target, sources, **options).plan
        model = tr.train(target, sources, **options)
        found = tr.predict(model, pool)
    assert plan.interval == model.forecast.interval and plan.question == model.forecast.question
    assert plan.interval[0] - 1e-9 <= model.forecast.value <= plan.interval[1] + 1e-9
    assert np.isfinite(found.values if is_number else found.probabilities).all()
