import ast
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT

PIPELINE = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
STAGES = {name: entry.get("do", entry) for name, entry in PIPELINE.items()}


def files_of(module):
    """The project's files that importing `module` runs, its parent packages included."""
    parts = module.split(".")
    base = Path("src" if parts[0] == "transfer_risk" else "")
    paths = [base.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
    options = [file for path in paths for file in (path / "__init__.py", path.with_suffix(".py"))]
    return {file for file in options if (ROOT / file).is_file()}


def imported_by(module):
    """Follow every import statement, even those inside functions."""
    seen, waiting = set(), files_of(module)
    while waiting:
        seen.add(file := waiting.pop())
        for node in ast.walk(ast.parse((ROOT / file).read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = getattr(node, "module", None)
                assert parent != "transfer_risk", f"{file} hides an import behind a lazy name"
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                for alias in node.names:
                    waiting |= files_of(f"{parent}.{alias.name}" if parent else alias.name) - seen
    return seen


def undeclared(name, deps):
    return {f for f in imported_by(f"stages.{name}") if not any(map(f.is_relative_to, deps))}


@pytest.mark.parametrize("name", STAGES)
def test_every_imported_module_is_a_dependency(name):
    assert STAGES[name]["cmd"].split()[2] == f"stages.{name}"
    assert not undeclared(name, STAGES[name]["deps"])


def test_a_missing_dependency_is_noticed():
    deps = [dep for dep in STAGES["input_risk"]["deps"] if not dep.endswith("/ot")]
    assert Path("src/transfer_risk/ot/pixels.py") in undeclared("input_risk", deps)
