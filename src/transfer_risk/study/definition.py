"""The files of a study that derive from the installed pipeline."""

import json
from importlib.metadata import requires
from pathlib import Path
from typing import Any

import yaml

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import Format, fingerprint, read_json
from transfer_risk.study import pipeline_folder

STUDY = Format("study", 3)
_LARGE = ("torch", "timm", "transformers", "sentence", "imagecodecs", "protobuf", "huggingface")
STAMPS = Path("stamps")
# Where the paper's experiment runs, these params are its own, and the plan takes their defaults.
PAPER_SECTIONS = ("source_model", "transfer", "input_risk", "output_risk", "transfer_risk")

OUR_METRICS = ("metrics/headline.json", "metrics/plan.json")
IMAGE_SECTIONS = ("resize", "input_transports")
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
    "outs": [{str(STAMPS): {"cache": False, "persist": True}}],
}
_PAGE_STAGE = {
    "cmd": "python -m stages.page",
    "deps": ["artifacts/plan/answers.json", "metrics/plan.json"],
    "metrics": [{"metrics/headline.json": {"cache": False}}],
    "outs": [{"metrics/table.md": {"cache": False}}, "artifacts/report.html"],
}
_ENCODE_STAGE = {
    "cmd": "python -m stages.encode",
    "params": ["domains", "columns", "features", "plan.encoders"],
    "deps": ["artifacts/dataset", "stamps/domains"],
    "outs": ["artifacts/features"],
}
# The stamps hash the data's content, where DVC would trust a file's size and time.
_OWN_DEPS = {
    "resize": ["artifacts/dataset", "stamps/domains/${key}.json"],
    "features": ["stamps/weights.json"],
    "own_scores": ["stamps/scores.json"],
    "plan": ["artifacts/dataset", "stamps/domains", "stamps/plan.json"],
}


def study_pipeline(replay: bool, images: bool) -> dict[str, Any]:
    """Return the repository's dvc.yaml, depending on stamps where it depends on source code.

    Without `replay`, the stages of the paper's experiment are left out. Without `images`, one
    stage encodes every domain, in place of those that resize and transport images.
    """
    pipeline = yaml.safe_load((pipeline_folder() / "dvc.yaml").read_bytes())
    stages = pipeline["stages"]
    del stages["stamp"]  # a study's own stamp follows the installed library
    if not replay:
        stages = {name: stages[name] for name in ("download", "plan")} | {"report": {**_PAGE_STAGE}}
        # A study may lack the sections for images and for the head, so its stamp follows those.
        stages["plan"]["params"] = [
            key for key in stages["plan"]["params"] if key not in IMAGE_SECTIONS
        ]
        stages["plan"]["metrics"], pipeline["plots"] = [stages["plan"]["outs"].pop()], []
    elif not images:
        stages = {name: one for name, one in stages.items() if name not in ("resize", "views")}
        stages["features"] = {**_ENCODE_STAGE}
    absent = () if images else ("artifacts/pixels", "artifacts/views")
    for name, entry in stages.items():
        stage = entry.get("do", entry)
        data = [
            dep for dep in stage["deps"] if not dep.startswith(("stamps/code/", "${item}", *absent))
        ]
        data += ["artifacts/features"] * (name == "input_risk" and not images)
        stage["deps"] = [*data * (name != "plan"), *_OWN_DEPS.get(name, []), "stamps/library.json"]
    return dict(pipeline, stages={"stamp": _STAMP_STAGE} | stages)


def added_stages(pipeline: dict[str, Any]) -> dict[str, Any]:
    return {
        name: stage
        for name, stage in pipeline["stages"].items()
        if not str(stage.get("do", stage)["cmd"]).startswith("python -m stages.")
    }


def pipeline_text(pipeline: dict[str, Any]) -> str:
    notice = "# `transfer-risk upgrade` rewrites these stages, and keeps any that you add.\n"
    return notice + yaml.safe_dump(pipeline, sort_keys=False)


def _light_requirements() -> str:
    """Return the packages with which a study's workflow can print a diff."""
    needed = [line for line in requires("transfer-risk") or () if ";" not in line]
    light = [line for line in needed if not line.lower().replace("_", "-").startswith(_LARGE)]
    return "# `transfer-risk upgrade` rewrites this file.\n" + "\n".join(light) + "\n"


def managed_files(replay: bool, images: bool) -> dict[str, str]:
    """Return the text of each file that follows the library's version, by its path."""
    pipeline = study_pipeline(replay, images)
    templates = sorted((pipeline_folder() / "stages" / "templates").glob("*.json")) * replay
    marker = STUDY.stamp({"pipeline": fingerprint(pipeline), "replay": replay, "images": images})
    return {
        "dvc.yaml": pipeline_text(pipeline),
        "stages/__init__.py": _STAGES_PACKAGE,
        **{f"stages/templates/{path.name}": path.read_text("utf-8") for path in templates},
        "requirements-diff.txt": _light_requirements(),
        "study.json": json.dumps(marker, indent=2) + "\n",
    }


def starter_files() -> dict[str, str]:
    """Return the files that are written once, and are the user's from then on."""
    folder = Path(__file__).with_name("files")
    return {
        "Makefile": (folder / "Makefile").read_text("utf-8"),
        ".github/workflows/results.yml": (folder / "results.yml").read_text("utf-8"),
    }


def read_marker(study: Path) -> dict[str, Any]:
    """Return study.json. Version 1 has no `replay`, since it always ran the paper's experiment."""
    marker = study / "study.json"
    if not marker.is_file():
        raise InputError(f"{study} has no study.json. Give a folder made by `transfer-risk init`.")
    return STUDY.check(read_json(marker), marker)


def replays_paper(folder: Path) -> bool:
    """The repository itself has no study.json, and does."""
    return not (folder / "study.json").exists() or bool(read_marker(folder).get("replay", True))


def is_current(study: Path) -> bool:
    """Whether the study's stages are those of the installed release."""
    marker = read_marker(study)
    return bool(
        marker["pipeline"]
        == fingerprint(study_pipeline(marker.get("replay", True), marker.get("images", True)))
    )
