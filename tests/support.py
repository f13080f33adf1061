"""Helpers that several test files share."""

import csv
import json
import os
import re
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given, strategies
from hypothesis.extra.numpy import arrays
from ruamel.yaml import YAML

from transfer_risk.data.examples import Examples

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("TRANSFER_RISK_MIRROR") or ROOT.parent / "shared" / "data")
needs_real_data = pytest.mark.skipif(
    not (DATA / "office31.tar.gz").is_file(), reason="TRANSFER_RISK_MIRROR has no Office-31"
)
WORDS = {
    "good": ["fine", "great", "lovely", "superb"],
    "bad": ["awful", "broken", "dull", "poor"],
    None: ["book", "film", "is", "it", "lamp", "meal", "phone", "so", "the", "very", "was"],
}
# A property holds for any seed. A claim about accuracy is checked on a few fixed ones.
any_seed = given(seed=strategies.integers(0, 2**31))
seeds = pytest.mark.parametrize("seed", range(8))


def samples(width):
    """Small sets of points, with the ties and zeros that random draws never have."""
    shapes = strategies.tuples(strategies.integers(1, 20), strategies.just(width))
    return arrays(float, shapes, elements=strategies.integers(-500, 500).map(lambda n: n / 8))


def run(folder, *command, status=0, env=None):
    """Run a real process, and return all that it printed."""
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=1800,
    )
    assert status is None or result.returncode == status, result.stdout
    return result.stdout


def repro(folder, *arguments, **options):
    """Return the stages that `dvc repro` ran, except a study's stamp, which always runs."""
    output = run(folder, "dvc", "repro", *arguments, **options)
    return set(re.findall(r"^Running stage '(.+)':", output, re.MULTILINE)) - {"stamp"}


def commit(folder, message="Change"):
    run(folder, "git", "add", "--all")
    run(folder, "git", "commit", "--quiet", "--message", message)


def set_params(folder, **changes):
    """Update the given sections of params.yaml. A key set to ... is removed."""
    params = YAML().load(folder / "params.yaml")
    for section, values in changes.items():
        if isinstance(values, dict):
            values = {k: v for k, v in {**params[section], **values}.items() if v is not ...}
        params[section] = values
    YAML().dump(params, folder / "params.yaml")


def read_summary(folder):
    return json.loads((folder / "metrics" / "summary.json").read_text())


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def child_running(command):
    """Return a process under this one whose command line holds `command`, or None."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if command in " ".join(process.cmdline()):
                return process
    return None


def blobs(per_class, seed=0, noise=0.5, classes=4, shift=0.0):
    """Return features and labels around class centres that every seed shares."""
    centres = np.random.default_rng(99).normal(size=(classes, 16))
    labels = np.repeat(np.arange(classes), per_class)
    spread = np.random.default_rng(seed).normal(size=(len(labels), 16))
    return (centres[labels] + noise * spread + shift).astype(np.float32), labels


def as_examples(features, labels):
    classes = tuple(map(str, range(labels.max() + 1)))
    return Examples(features, labels, classes, np.array([r.tobytes().hex() for r in features]))


def sentences(per_class, seed=0):
    """Return texts and labels. Each text has three words that tell its class, and five more."""
    rng, labels = np.random.default_rng(seed), ["good", "bad"] * per_class
    words = ([*rng.choice(WORDS[label], 3), *rng.choice(WORDS[None], 5)] for label in labels)
    return [" ".join(rng.permutation(some)) for some in words], labels


def shifted(per_class, seed, classes=8, noise=3.0, shift=0.5, width=48):
    """Return a domain whose class centres, and whose origin, are moved in a way of its own.

    Domains with the same `seed // 100` are samples of one law.
    """
    centres = np.random.default_rng(99).normal(size=(classes, width))
    own = np.random.default_rng(seed // 100)
    centres += shift * own.normal(size=centres.shape) + 2 * shift * own.normal(size=width)
    labels = np.repeat(np.arange(classes), per_class)
    spread = np.random.default_rng(seed).normal(size=(len(labels), width))
    return (centres[labels] + noise * spread).astype(np.float32), labels


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def amounts(count, seed, level=0.0, scale=1.0, noise=0.5):
    """Return features, and a number that depends on them alike in every domain."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(count, 12))
    signal = features @ np.random.default_rng(99).normal(size=12) / 2 + np.abs(features[:, 0])
    return features.astype(np.float32), level + scale * (signal + noise * rng.normal(size=count))


def patients(count, seed=0):
    """Return a frame of mixed columns with gaps, whose label depends on the age and on smoking."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    age, smokes = rng.integers(20, 80, count), rng.choice(["never", "once", "daily"], count)
    risk = (age - 50) / 10 + 2 * (smokes == "daily") - 0.7 + 0.3 * rng.normal(size=count)
    columns = {
        "age": age,
        "income": np.where(rng.random(count) < 0.1, np.nan, rng.normal(4e4, 9e3, count).round(2)),
        "smokes": smokes,
        "seen": (np.datetime64("2024-01-01") + rng.integers(0, 365, count)).astype(str),
        "label": np.where(risk > 0, "ill", "well"),
    }
    return pd.DataFrame(columns)


def saved(path, frame, **options):
    frame.to_csv(path, index=False, **options)
    return path
