"""Write a new study, or bring one up to the installed release."""

import io
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import yaml
from ruamel.yaml import YAML

from transfer_risk.data.listing import list_images
from transfer_risk.data.storage import write_text
from transfer_risk.errors import InputError
from transfer_risk.study import pipeline_folder
from transfer_risk.study.commands import dvc, git
from transfer_risk.study.definition import (
    is_current,
    managed_files,
    pipeline_text,
    starter_files,
    study_pipeline,
)
from transfer_risk.study.params import Params, read_params

_OUTPUTS = ("artifacts", "metrics", "plots", "stamps", "dvc.lock", ".checkpoints")
_IGNORED = "/artifacts/\n/.checkpoints/\n/dvc_plots/\n__pycache__/\n"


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
    return params


def _yaml_text(content: Any) -> str:
    text, writer = io.StringIO(), YAML()
    writer.width = 4096
    writer.dump(content, text)
    return text.getvalue()


def _example_domains(example: str) -> dict[str, str]:
    if example == "digits":
        from transfer_risk.datasets.digits import DOMAINS

        return {name: f"artifacts/dataset/{name}" for name in DOMAINS}
    if example == "office31":
        return dict(_default_params()["domains"])
    raise InputError(f"There is no example {example!r}. Choose digits or office31.")


def init_study(
    folder: str | Path,
    domains: Mapping[str, str | Path] | None = None,
    *,
    example: Literal["digits", "office31"] | None = None,
    sources: Sequence[str] = (),
    targets: Sequence[str] = (),
) -> Path:
    """Write a Git and DVC study in which `dvc repro` runs the whole pipeline.

    `domains` maps names to folders or manifests, which stay where they are. They can be added
    to an `example`. No file that is already in `folder` is replaced.
    """
    study = Path(folder).expanduser().resolve()
    paths = {name: Path(path).expanduser().resolve() for name, path in (domains or {}).items()}
    ignored = _IGNORED
    for path in paths.values():
        list_images(path)
        if study.is_relative_to(path):
            raise InputError(
                f"The study {study} would lie among the images of {path}. Move it out."
            )
        if path.is_relative_to(study):
            ignored += re.sub(r"[][*?\\]", r"\\\g<0>", f"/{path.relative_to(study).as_posix()}\n")
    built_in = _example_domains(example) if example else {}
    if clash := built_in.keys() & paths.keys():
        raise InputError(f"The example already has a domain {min(clash)}. Choose another name.")
    params = _default_params()
    params["download"]["dataset"] = example or "none"
    # Absolute, because DVC runs experiments in a copy of the study elsewhere.
    params["domains"] = built_in | {name: str(path) for name, path in paths.items()}
    params["sources"][:], params["targets"][:] = sources, targets
    Params.parse(YAML(typ="safe").load(_yaml_text(params)), "The study")
    files = (
        managed_files()
        | starter_files()
        | {
            "params.yaml": _yaml_text(params),
            ".gitignore": ignored,
            ".gitattributes": "* text=auto eol=lf\n",
            ".dvcignore": "__pycache__\n.DS_Store\n",
        }
    )
    for name in {Path(name).parts[0] for name in files} | {".git", ".dvc", *_OUTPUTS}:
        if os.path.lexists(study / name):
            raise InputError(f"{study} already holds {name}. Choose a new or empty folder.")
    study.mkdir(parents=True, exist_ok=True)
    # Built aside, so that a failure leaves nothing and the commit holds none of the user's files.
    with tempfile.TemporaryDirectory(dir=study, prefix=".partial") as scratch:
        for name, text in files.items():
            write_text(Path(scratch, name), text)
        _commit_new_repository(Path(scratch))
        for entry in list(Path(scratch).iterdir()):
            entry.rename(study / entry.name)
    return study


def upgrade_study(folder: str | Path = ".") -> bool:
    """Rewrite a study's stages for the installed release. Return whether they were outdated.

    The user's params and added stages are kept, and new params get their defaults.
    """
    study = Path(folder).expanduser()
    if is_current(study):
        return False
    read_params(study / "params.yaml")
    params = YAML().load(study / "params.yaml")
    for section, defaults in _default_params().items():
        values = params.setdefault(section, defaults)
        if isinstance(defaults, Mapping) and section not in ("domains", "class_map"):
            for key, value in defaults.items():
                values.setdefault(key, value)
    old, new = yaml.safe_load((study / "dvc.yaml").read_bytes()), study_pipeline()
    new["stages"] |= {
        name: stage
        for name, stage in old["stages"].items()
        if not str(stage.get("do", stage)["cmd"]).startswith("python -m stages.")
    }
    new["plots"] += [plot for plot in old.get("plots", []) if plot not in new["plots"]]
    write_text(study / "params.yaml", _yaml_text(params))
    for name, text in (managed_files() | {"dvc.yaml": pipeline_text(old | new)}).items():
        write_text(study / name, text)
    return True
