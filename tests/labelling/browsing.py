"""What the tests of the labelling page do in a browser, and in a spreadsheet."""

import numpy as np
import pandas as pd

from tests.support import blobs, read_rows, wait_for


def open_page(tab, address):
    tab.goto(address)
    wait_for(lambda: tab.evaluate("Boolean(current())"))
    return tab


def shown(tab):
    return tab.evaluate("current().id")


def wait_until_idle(tab):
    wait_for(lambda: tab.evaluate("!page.working && performance.now() > page.frozenUntil"))


def press(tab, key):
    wait_until_idle(tab)
    tab.keyboard.press(key)
    wait_until_idle(tab)


def enter(tab, text):
    """Type a label, and wait until the page has moved on or shows a problem."""
    wait_until_idle(tab)
    tab.keyboard.press("/")
    tab.keyboard.type(f"{text}\n")
    wait_until_idle(tab)


def labels_in(path):
    return [row["label"] for row in read_rows(path) if row["label"]]


def started(serve, tmp_path, classes=("north", "south")):
    path, names = tmp_path / "labels.csv", np.array(classes)
    features, labels = blobs(8, 1, classes=len(classes))
    session, address = serve(
        path, blobs(9, classes=len(classes))[0], {"s": (features, names[labels])}
    )
    session.learner.settled_model()
    return path, session, address


def opened(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def sales(count, seed=0):
    """Return rows as a program writes them, whose dates and amounts a spreadsheet spells anew."""
    rng = np.random.default_rng(seed)
    columns = {
        "id": [f"s{number:03}" for number in range(count)],
        "day": (np.datetime64("2017-06-01") + rng.integers(0, 12, count)).astype(str),
        "price": [f"{price:.2f}" for price in rng.permutation(count) / 2 + 10],
        "weight": rng.random(count).astype(str),
        "shop": rng.choice(["north", "south", "NA"], count),
    }
    return pd.DataFrame(columns)


def survey(count, seed=0):
    """Return rows with no identifier, most of which have equals."""
    rng = np.random.default_rng(seed)
    answers = {title: rng.choice(["no", "some", "lots"], count) for title in ("tea", "sport")}
    return pd.DataFrame(answers | {"rooms": rng.integers(1, 4, count).astype(str), "label": ""})


def respelt(frame, day_first=False):
    """Return the rows as Excel saves them: local dates, no final zeros, and nine decimals."""
    days = pd.to_datetime(frame["day"], format="mixed")
    parts = (days.dt.day, days.dt.month) if day_first else (days.dt.month, days.dt.day)
    texts = [f"{a}/{b}/{year}" for a, b, year in zip(*parts, days.dt.year, strict=True)]
    numbers = {t: [f"{float(x):.9g}" for x in frame[t]] for t in ("price", "weight")}
    is_iso = frame["day"].str.contains("-")
    return frame.assign(day=np.where(is_iso, texts, frame["day"]), **numbers)
