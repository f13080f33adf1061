"""Write a new study, or bring one up to the installed release."""

import io
import os
import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import yaml
from ruamel.yaml import YAML

from transfer_risk.core.errors import InputError, log_warnings
from transfer_risk.core.settings import (
    ColumnSettings,
    FeatureSettings,
    SourceModelSettings,
    TrainingSettings,
)
from transfer_risk.core.storage import write_text
from transfer_risk.data.schema import Schema
from transfer_risk.datasets import digits, shops
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.reading import read_dataset
from transfer_risk.modalities.schema import find_roles
from transfer_risk.outcomes.classes import CLASSES
from transfer_risk.outcomes.registry import find_outcome
from transfer_risk.pipeline.layout import (
    DATASET,
    LABELS,
    LOCAL_PATHS,
    local_paths_text,
    relative_to,
)
from transfer_risk.pipeline.params import Params, parse_params, read_yaml
from transfer_risk.study import pipeline_folder
from transfer_risk.study.commands import clear_broken_lock, dvc, git
from transfer_risk.study.definition import (
    IMAGE_SECTIONS,
    PAPER_SECTIONS,
    added_stages,
    is_current,
    managed_files,
    pipeline_text,
    read_marker,
    starter_files,
    study_pipeline,
)
from transfer_risk.study.release import pin_release

_OUTPUTS = (
    "artifacts",
    "metrics",
    "plots",
    "stamps",
    "dvc.lock",
    ".checkpoints",
    "requirements.txt",
    "vendor",
)
_FOR_IMAGES = {
    "plan": ("effort", "tuning_images"),
    "features": ("weights", "architecture"),
    "columns": ("path",),
}
_IGNORED = f"/artifacts/\n/.checkpoints/\n/dvc_plots/\n/{LOCAL_PATHS}\n__pycache__/\n"


def _commit_new_repository(folder: Path) -> None:
    git(folder, "-c", "init.defaultBranch=main", "init", "--quiet")
    dvc(folder, "init", "--quiet")
    for key in ("core.analytics", "core.check_update"):
        dvc(folder, "config", key, "false")
    git(folder, "add", "--all")
    # Experiments need a commit to start from, even where Git has no identity yet.
    fallback = {"user.name": "transfer-risk", "user.email": "transfer-risk@localhost"}
    identity = []
    for key, value in fallback.items():
        known = git(folder, "config", "--default", value, key).strip()
        identity += ["-c", f"{key}={known}"]
    git(folder, *identity, "commit", "--quiet", "--message", "Start a transfer-risk study")


def _default_params() -> Any:
    params = YAML().load(pipeline_folder() / "params.yaml")
    params.ca.comment = None  # the heading names the repository's own experiment
    params["run_plan"] = True
    return params


def _yaml_text(content: Any) -> str:
    text, writer = io.StringIO(), YAML()
    writer.width = 4096
    writer.dump(content, text)
    return text.getvalue()


def _example_params(example: str | None) -> dict[str, Any]:
    if example is None:
        return {"domains": {}}
    if example == "office31":
        return {"domains": dict(_default_params()["domains"])}
    if example == "shops":
        return {
            "domains": {name: f"{DATASET}/{name}.csv" for name in shops.SHOPS},
            "targets": [shops.TARGET],
            "tests": {shops.TARGET: f"{DATASET}/{shops.TARGET}-test.csv"},
        }
    if example not in ("digits", "digits-target"):
        raise InputError(
            f"There is no example {example!r}. Choose digits-target, digits, shops or office31."
        )

    params: dict[str, Any] = {"domains": {name: f"{DATASET}/{name}" for name in digits.DOMAINS}}
    if example == "digits-target":
        target = digits.TARGET
        params |= {"targets": [target], "tests": {target: f"{DATASET}/{target}-test"}}
    return params


def _can_replay(params: Params, domains: Mapping[str, Dataset]) -> bool:
    """The paper's experiment splits each target itself, so it needs fully labelled images."""
    counts = [
        Counter(domains[name].label_texts) for name in params.plan_targets() if name in domains
    ]
    return (
        all(domain.modality.has_pixels for domain in domains.values())
        and all(None not in count and min(count.values()) > 1 for count in counts)
        and bool(params.pairs())
        and not (params.tests or params.unlabelled)
    )


def _require_replayable(params: Params, domains: Sequence[Dataset], example: str | None) -> None:
    labels = (label for domain in domains for label in domain.label_texts)
    is_table = any(domain.modality.has_columns for domain in domains)
    has_classes = find_outcome(params.columns.outcome, labels, is_table)[0] is CLASSES
    if not (params.pairs() and has_classes) or example == "shops" or params.columns.domain:
        raise InputError(
            "The paper's experiment needs two domains with classes, each in a folder or a file of "
            "its own. Leave out --replay."
        )


def _group_column(domains: Sequence[Dataset], chosen: ColumnSettings) -> str | None:
    """The stage that resizes images looks for no group, so the params name one that all have."""
    schemas = (Schema(find_roles([domain], chosen)[0]) for domain in domains)
    found = {next(iter(schema.titles("group")), None) for schema in schemas}
    return found.pop() if len(found) == 1 else None


def _drop_unused(params: Any, has_images: bool) -> None:
    """A study that only builds plans lists the params that apply to it."""
    unused = [*PAPER_SECTIONS, "scores", "regression", *IMAGE_SECTIONS * (not has_images)]
    for section in unused:
        del params[section]
    for section, keys in _FOR_IMAGES.items() if not has_images else ():
        for key in keys:
            del params[section][key]


def _migrate_choices(params: Any) -> None:
    """Up to version 2, the training settings chose the method, and the weights the encoder."""
    plan, features = params.setdefault("plan", {}), params.get("features", {})
    if plan.get("method") in ("auto", "closed_form"):
        plan["method"] = "stack"
    weights = features.get("weights", FeatureSettings().weights)
    if weights != FeatureSettings().weights and not plan.get("encoders"):
        architecture = features.get("architecture")
        is_file = architecture and str(weights).endswith(".safetensors")
        plan["encoders"] = [f"{weights}@{architecture}" if is_file else weights]


def _ignore_line(study: Path, path: Path, domain: Dataset) -> str:
    """Keep folders of images out of Git. Label files, text and features belong in it."""
    if not (domain.modality.has_pixels and path.is_dir() and path.is_relative_to(study)):
        return ""
    return re.sub(r"[][*?\\]", r"\\\g<0>", f"/{path.relative_to(study).as_posix()}\n")


def _write_study(study: Path, files: Mapping[str, str]) -> None:
    if (study / LABELS).exists():  # the user's own
        files = {name: text for name, text in files.items() if Path(name).parts[0] != LABELS.name}
    for name in {Path(name).parts[0] for name in files} | {".git", ".dvc", *_OUTPUTS}:
        if os.path.lexists(study / name):
            raise InputError(f"{study} already holds {name}. Choose a new or empty folder.")
    study.mkdir(parents=True, exist_ok=True)
    # Built aside, so that a failure leaves nothing and the commit holds none of the user's files.
    with tempfile.TemporaryDirectory(dir=study, prefix=".partial") as scratch:
        for name, text in files.items():
            write_text(Path(scratch, name), text)
        pin_release(Path(scratch))
        _commit_new_repository(Path(scratch))
        for entry in list(Path(scratch).iterdir()):
            entry.rename(study / entry.name)


def init_study(
    folder: str | Path,
    domains: Mapping[str, str | Path] | None = None,
    *,
    example: Literal["digits-target", "digits", "shops", "office31"] | None = None,
    sources: Sequence[str] = (),
    targets: Sequence[str] = (),
    tests: Mapping[str, str | Path] | None = None,
    unlabelled: Mapping[str, str | Path] | None = None,
    columns: Mapping[str, str] | None = None,
    replay: bool | None = None,
) -> Path:
    """Write a Git and DVC study in which `dvc repro` builds each target's best plan.

    Args:
        folder: Where to write it. No file that is already there is replaced.
        domains: Folders or label files by name, which stay where they are.
        example: Built-in domains to start from.
        sources: The domains that are sources. By default all are.
        targets: The domains that are targets. By default all are.
        tests: A test set for each target that has one.
        unlabelled: More examples for each target that has them.
        columns: The section `columns` of params.yaml.
        replay: Whether to run the paper's experiment too. By default it runs on fully labelled
            images with no test set.
    """
    if not (domains or example):
        raise InputError(
            "A study needs data. Give each file or folder as --domain NAME=PATH, after which "
            "--target and --source take those names. Or start from an --example."
        )
    study = Path(folder).expanduser().resolve()
    params = _default_params()
    built_in = _example_params(example)
    given = {"domains": domains or {}, "tests": tests or {}, "unlabelled": unlabelled or {}}
    if clash := built_in["domains"].keys() & given["domains"].keys():
        raise InputError(f"The example already has a domain {min(clash)}. Choose another name.")
    params["download"]["dataset"] = example or "none"
    # The examples are for trying things out, and users' own data deserves the strong encoder.
    params["plan"]["effort"] = "quick" if example else "standard"
    params["columns"].update(columns or {})
    params["sources"][:], params["targets"][:] = sources, targets or built_in.get("targets", [])
    params["split"]["hide_from_plan"] = not params["targets"]
    ignored, local, read = _IGNORED, {}, {}
    for section, paths in given.items():
        params[section] = built_in.get(section, {})
        for name, location in paths.items():
            path = Path(location).expanduser().resolve()
            chosen = ColumnSettings.parse(dict(columns or {}))
            read[section, name] = read_dataset(name, path, chosen, section != "unlabelled")
            log_warnings(read[section, name].warnings)
            if study.is_relative_to(path):
                raise InputError(
                    f"The study {study} would lie among the images of {path}. Move it out."
                )
            ignored += _ignore_line(study, path, read[section, name])
            params[section][name] = relative_to(study, path)
            local[params[section][name]] = str(path)
    checked = Params.parse(YAML(typ="safe").load(_yaml_text(params)), "The study")
    if replay is None:
        replay = _can_replay(checked, {k: v for (part, k), v in read.items() if part == "domains"})
    elif replay:
        _require_replayable(checked, list(read.values()), example)
    images = example != "shops" and all(one.modality.has_pixels for one in read.values())
    if not replay:
        params["split"]["hide_from_plan"] = not (
            params["targets"] or checked.tests or checked.unlabelled or checked.columns.domain
        )
        _drop_unused(params, images)
    else:  # the experiment is what was asked for, and the strong encoder is slow
        params["plan"]["effort"] = "quick"
        if images and not checked.columns.group:
            params["columns"]["group"] = _group_column(list(read.values()), checked.columns)
    files = {
        "params.yaml": _yaml_text(params),
        LOCAL_PATHS: local_paths_text(local),
        ".gitignore": ignored,
        ".gitattributes": "* text=auto eol=lf\n",
        ".dvcignore": "__pycache__\n.DS_Store\n",
    }
    for target in checked.plan_targets():
        files[f"{LABELS}/{target}/.gitkeep"] = ""
    if not (study / "README.md").exists():
        files["README.md"] = (
            Path(__file__).with_name("files").joinpath("README.md").read_text("utf-8")
        )
    _write_study(study, managed_files(replay, images) | starter_files() | files)
    return study


def _make_portable(study: Path, params: Any) -> None:
    """Replace the absolute paths that a study of version 1 holds."""
    local = {}
    for name, location in params["domains"].items():
        if Path(str(location)).is_absolute():
            params["domains"][name] = relative_to(study.resolve(), Path(location))
            local[params["domains"][name]] = str(location)
    if not (study / LOCAL_PATHS).exists():
        write_text(study / LOCAL_PATHS, local_paths_text(local))
        file = study / ".gitignore"
        ignored = file.read_text("utf-8") if file.exists() else ""
        write_text(file, f"{ignored.rstrip()}\n/{LOCAL_PATHS}\n")


def upgrade_study(folder: str | Path = ".") -> bool:
    """Rewrite a study's stages for the installed release. Return whether they were outdated.

    The user's params and added stages are kept, and new params get their defaults.

    Args:
        folder: The study.
    """
    study = Path(folder).expanduser()
    marker = read_marker(study)
    clear_broken_lock(study)
    repinned, replay = pin_release(study), marker.get("replay", True)
    images = marker.get("images", True)
    if is_current(study):
        return repinned
    given = read_yaml(study / "params.yaml")
    params, wanted = YAML().load(study / "params.yaml"), _default_params()
    was_automatic = given.get("plan", {}).get("method", "auto") == "auto"
    _migrate_choices(params)
    checked = parse_params(YAML(typ="safe").load(_yaml_text(params)), study / "params.yaml")
    usual = checked.transfer == TrainingSettings() and checked.source_model == SourceModelSettings()
    if was_automatic and not (replay or usual):
        params["plan"]["method"] = "head"
    if not replay:
        _drop_unused(wanted, images)
    for section, defaults in wanted.items():
        values = params.setdefault(section, defaults)
        if isinstance(defaults, Mapping) and section not in ("domains", "class_map", "scores"):
            for key, value in defaults.items():
                values.setdefault(key, value)
    if "replay" not in marker:
        _make_portable(study, params)
    old, new = yaml.safe_load((study / "dvc.yaml").read_bytes()), study_pipeline(replay, images)
    new["stages"] |= added_stages(old)
    new["plots"] += [plot for plot in old.get("plots", []) if plot not in new["plots"]]
    write_text(study / "params.yaml", _yaml_text(params))
    files = managed_files(replay, images) | {"dvc.yaml": pipeline_text(old | new)}
    for name, text in files.items():
        write_text(study / name, text)
    return True
