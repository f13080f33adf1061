from pathlib import Path

import pytest
import yaml

from stages.dependencies import imported_by, source_deps
from tests.support import ROOT
from transfer_risk.core.cache import code_version

PIPELINE = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
STAGES = {name: entry.get("do", entry) for name, entry in PIPELINE.items()}


@pytest.mark.parametrize("name", STAGES)
def test_the_dependencies_are_the_generated_ones(name):
    assert STAGES[name]["cmd"].split()[2] == f"stages.{name}"
    listed = [dep for dep in STAGES[name]["deps"] if dep.startswith(("src/", "stages/"))]
    assert listed == source_deps(f"stages.{name}"), "run `make deps`"


def test_imports_inside_functions_count_and_unused_packages_do_not():
    assert Path("src/transfer_risk/paper/ot/tall.py") in imported_by("stages.output_risk")
    assert "src/transfer_risk/paper/ot" in STAGES["input_risk"]["deps"]
    assert not any("reporting" in dep or "cli" in dep for dep in STAGES["features"]["deps"])


def test_a_package_that_has_moved_has_no_version():
    assert code_version("paper/ot") != code_version("paper/ot", "paper/risk")
    with pytest.raises(ModuleNotFoundError, match="no package ot"):
        code_version("ot")
