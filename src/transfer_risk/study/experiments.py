"""The experiments that DVC holds for a commit, side by side."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import write_bytes
from transfer_risk.data.outputs import output_paths
from transfer_risk.study.commands import dvc
from transfer_risk.study.definition import OUR_METRICS

_WORKSPACE = "workspace"


@dataclass(frozen=True)
class Experiment:
    """A run's headline metrics, and those of its params that differ between the runs.

    Those of a file that you added are named FILE:KEY.
    """

    name: str
    params: dict[str, Any]
    metrics: dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    """The finished experiments, and the names of the failed ones and of those still to finish."""

    experiments: list[Experiment]
    failed: list[str]
    unfinished: list[str]


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _values(files: Mapping[str, Any], main: str, left_out: Sequence[str] = ()) -> dict[str, Any]:
    """Return the values of the `main` file, and then those of the others under their names."""
    others = [name for name in files if name != main and name not in left_out]
    prefixes = {main: ""} | {name: f"{name}:" for name in others}
    return {
        key: value
        for name, prefix in prefixes.items()
        if isinstance(content := files.get(name, {}).get("data"), Mapping)
        for key, value in _flatten(content, prefix)
    }


def _order(experiment: Experiment) -> list[tuple[float, str]]:
    values = experiment.params.values()
    return [(v, "") if isinstance(v, int | float) else (0, str(v)) for v in values]


def compare(
    folder: str | Path = ".", *, revision: str = "HEAD", figure: str | Path | None = None
) -> Comparison:
    """Return the params and the metrics of the workspace and of its experiments.

    Args:
        folder: The study.
        revision: The commit that the experiments started from.
        figure: Where to draw them, if anywhere.
    """
    [path] = output_paths([], figure)
    shown = json.loads(dvc(Path(folder).expanduser(), "exp", "show", "--json", f"--rev={revision}"))
    runs, failed, unfinished = [], [], []
    entries = [entry for commit in shown for entry in commit.get("experiments") or ()]
    for entry in [{"revs": shown[:1]}, *entries]:
        last, state = entry["revs"][0], (entry.get("executor") or {}).get("state", "success")
        name, data = last.get("name") or last["rev"][:7], last.get("data") or {}
        name = _WORKSPACE if last["rev"] == _WORKSPACE else name
        metrics = _values(data.get("metrics", {}), OUR_METRICS[0], OUR_METRICS)
        if state in ("queued", "running"):
            unfinished.append(name)
        elif state != "success" or not metrics:
            failed += [name] * (name != _WORKSPACE)
        else:
            runs.append((name, _values(data["params"], "params.yaml"), metrics))
    if not (runs or failed or unfinished):
        raise InputError(
            f"No experiment starts from {revision}. Run some with `dvc exp run -S KEY=VALUE`, or "
            "name their commit with --rev."
        )
    keys = dict.fromkeys(key for _, params, _ in runs for key in params)
    counts = {key: len({str(params.get(key)) for _, params, _ in runs}) for key in keys}
    varied = sorted((key for key in keys if counts[key] > 1), key=lambda key: counts[key])
    experiments = [Experiment(n, {key: p.get(key) for key in varied}, m) for n, p, m in runs]
    experiments.sort(key=_order)
    if path is not None and experiments:
        from transfer_risk.reporting.style import png
        from transfer_risk.reporting.sweep import sweep  # matplotlib is slow to load

        write_bytes(path, png(sweep([(e.name, e.params, e.metrics) for e in experiments])))
    return Comparison(experiments, sorted(failed), sorted(unfinished))
