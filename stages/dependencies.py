"""Write each stage's source code into dvc.yaml, from what it imports: `make deps`."""

import ast
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[1]
_LIBRARY = Path("src/transfer_risk")
# Each stage uses few of the files in these folders. Any other package is listed whole.
_LISTED_BY_FILE = {Path("stages"), _LIBRARY, _LIBRARY / "paper", _LIBRARY / "paper/replay"}


def _files_of(module: str) -> set[Path]:
    """Return the project's files that importing `module` runs, its parent packages included."""
    parts = module.split(".")
    base = Path("src" if parts[0] == "transfer_risk" else "")
    paths = [base.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
    options = [file for path in paths for file in (path / "__init__.py", path.with_suffix(".py"))]
    return {file for file in options if (ROOT / file).is_file()}


def imported_by(module: str) -> set[Path]:
    """Follow every import statement, even those inside functions."""
    seen: set[Path] = set()
    waiting = _files_of(module)
    while waiting:
        file = waiting.pop()
        seen.add(file)
        for node in ast.walk(ast.parse((ROOT / file).read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = getattr(node, "module", None)
                if parent == "transfer_risk" or getattr(node, "level", 0):
                    raise ValueError(f"{file} hides an import. Name the module in full.")
                for alias in node.names:
                    waiting |= _files_of(f"{parent}.{alias.name}" if parent else alias.name) - seen
    return seen


def source_deps(module: str) -> list[str]:
    files = imported_by(module)
    paths = {file if file.parent in _LISTED_BY_FILE else file.parent for file in files}
    return sorted(path.as_posix() for path in paths if not paths & set(path.parents))


def main() -> None:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 200
    pipeline = yaml.load(ROOT / "dvc.yaml")
    for name, entry in pipeline["stages"].items():
        stage = entry.get("do", entry)
        data = [dep for dep in stage["deps"] if not dep.startswith(("src/", "stages/"))]
        stage["deps"] = data + source_deps(f"stages.{name}")
    yaml.dump(pipeline, ROOT / "dvc.yaml")


if __name__ == "__main__":
    main()
