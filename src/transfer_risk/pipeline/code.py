"""A digest of the code that each stage runs, which is that stage's one dependency on code."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from transfer_risk.core.storage import file_digest, fingerprint, write_text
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


def _imports(node: ast.AST) -> Iterator[str]:
    """Yield every module that is imported, even inside a function, unless only for its types."""
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imports(child)


@cache
def _used_by(root: Path, file: Path) -> set[Path]:
    """Return the modules that a file imports, and the templates and constants that it names."""
    text = file.read_text("utf-8")
    folders = file.parent, file.parent / "templates"
    named = {folder / name for name in _DATA_FILE.findall(text) for folder in folders}
    modules = _imports(ast.parse(text)) if file.suffix == ".py" else ()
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
        stamps[CODE_STAMPS / stage] = (
            fingerprint([(f.as_posix(), digest(root / f)) for f in files]) + "\n"
        )
    return stamps


def write_code_stamps(params: Params) -> None:
    for path, text in code_stamps(Path(), params).items():
        write_text(path, text)
