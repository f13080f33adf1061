"""A digest of the code that each stage runs, which is that stage's one dependency on code."""

import ast
import re
from functools import cache
from pathlib import Path

from transfer_risk.core.storage import file_digest, fingerprint, write_text
from transfer_risk.pipeline.imports import imports_in
from transfer_risk.pipeline.own_code import code_digest
from transfer_risk.pipeline.params import Params

CODE_STAMPS = Path("stamps/code")
_DATA_FILE = re.compile(r"[\w.]+\.(?:jinja|js|json)\b")


def _files_of(root: Path, module: str) -> set[Path]:
    """Return the project's files that importing `module` runs, its parent packages included."""
    parts = module.split(".")
    base = root / ("src" if parts[0] == "transfer_risk" else "")
    paths = [base.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
    options = [file for path in paths for file in (path / "__init__.py", path.with_suffix(".py"))]
    return {file for file in options if file.is_file()}


@cache
def _used_by(root: Path, file: Path) -> set[Path]:
    """Return the modules that a file imports, and the templates and constants that it names."""
    text = file.read_text("utf-8")
    folders = file.parent, file.parent / "templates"
    named = {folder / name for name in _DATA_FILE.findall(text) for folder in folders}
    modules = imports_in(ast.parse(text)) if file.suffix == ".py" else ()
    return set(filter(Path.is_file, named)).union(*(_files_of(root, one) for one in modules))


def code_of(root: Path, stage: str) -> list[Path]:
    """Return every file that the stage may run or read, relative to the checkout at `root`."""
    seen, waiting = set[Path](), _files_of(root, f"stages.{stage}")
    while waiting:
        seen.add(file := waiting.pop())
        waiting |= _used_by(root, file) - seen
    return sorted(file.relative_to(root) for file in seen)


def code_stamps(root: Path, params: Params) -> dict[Path, str]:
    """Return the text of each stage's stamp. A stage that is turned off has no code that counts."""
    stamps, digest = {}, cache(file_digest)
    for stage in re.findall(
        rf"{CODE_STAMPS.as_posix()}/(\w+)", (root / "dvc.yaml").read_text("utf-8")
    ):
        files = code_of(root, stage) if stage != "plan" or params.run_plan else []
        digests: list[object] = [(file.as_posix(), digest(root / file)) for file in files]
        if stage == "own_scores":
            digests += [code_digest(root, one.function) for one in params.scores.values()]
        stamps[CODE_STAMPS / stage] = fingerprint(digests) + "\n"
    return stamps


def write_code_stamps(params: Params) -> None:
    for path, text in code_stamps(Path(), params).items():
        write_text(path, text)
