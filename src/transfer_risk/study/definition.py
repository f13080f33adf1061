"""The files of a study that derive from the installed pipeline."""

import json
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import yaml

from transfer_risk.data.storage import Format, fingerprint, read_json
from transfer_risk.errors import InputError
from transfer_risk.study import pipeline_folder

STUDY = Format("study", 1)
STAMPS = Path("stamps")

_STAGES_PACKAGE = '''"""Runs the stages of the installed transfer-risk."""

try:
    from transfer_risk.study import stage_path
except ModuleNotFoundError:
    raise SystemExit(
        "error: this python has no transfer-risk. Activate the environment that has it."
    ) from None

__path__ = stage_path()
'''
_STAMP_STAGE = {
    "desc": "Fingerprints of what DVC cannot see, such as the installed library.",
    "cmd": "python -m stages.stamp",
    "always_changed": True,
    "outs": [{str(STAMPS): {"cache": False}}],
}
_OWN_STAMPS = {"resize": ["domains/${key}.json"], "features": ["weights.json"]}


def study_pipeline() -> dict[str, Any]:
    """Return the repository's dvc.yaml, depending on stamps where it depends on source code."""
    pipeline = yaml.safe_load((pipeline_folder() / "dvc.yaml").read_bytes())
    for name, entry in pipeline["stages"].items():
        stage = entry.get("do", entry)
        data = [dep for dep in stage["deps"] if not dep.startswith(("src/", "stages/"))]
        stamps = ["library.json", *_OWN_STAMPS.get(name, [])]
        stage["deps"] = data + [f"{STAMPS}/{stamp}" for stamp in stamps]
    pipeline["stages"] = {"stamp": _STAMP_STAGE} | pipeline["stages"]
    return dict(pipeline)


def pipeline_text(pipeline: dict[str, Any]) -> str:
    notice = "# `transfer-risk upgrade` rewrites these stages, and keeps any that you add.\n"
    return notice + yaml.safe_dump(pipeline, sort_keys=False)


def managed_files() -> dict[str, str]:
    """Return the text of each file that follows the library's version, by its path."""
    pipeline = study_pipeline()
    templates = sorted((pipeline_folder() / "stages" / "templates").glob("*.json"))
    marker = STUDY.stamp({"pipeline": fingerprint(pipeline)})
    return {
        "dvc.yaml": pipeline_text(pipeline),
        "stages/__init__.py": _STAGES_PACKAGE,
        **{f"stages/templates/{path.name}": path.read_text("utf-8") for path in templates},
        "study.json": json.dumps(marker, indent=2) + "\n",
    }


def _requirement() -> str:
    """Point at the copy that is installed. The bare name could fetch someone else's package."""
    origin = json.loads(distribution("transfer-risk").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"transfer-risk @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return f"transfer-risk @ {origin.get('url', 'git+ADDRESS@COMMIT')}"


def starter_files() -> dict[str, str]:
    """Return the files that are written once, and are the user's from then on."""
    folder = Path(__file__).with_name("files")
    return {
        "Makefile": (folder / "Makefile").read_text("utf-8"),
        ".github/workflows/results.yml": (folder / "results.yml").read_text("utf-8"),
        "requirements.txt": (
            "# The workflow installs this. It must be the release that made the results, at an\n"
            f"# address that the runner can reach, such as git+ADDRESS@COMMIT.\n{_requirement()}\n"
        ),
    }


def is_current(study: Path) -> bool:
    """Whether the study's stages are those of the installed release."""
    marker = study / "study.json"
    if not marker.is_file():
        raise InputError(f"{study} has no study.json. Give a folder made by `transfer-risk init`.")
    return bool(STUDY.check(read_json(marker), marker)["pipeline"] == fingerprint(study_pipeline()))
