from pathlib import Path

import pytest
import yaml

from tests.support import ROOT
from transfer_risk.core.cache import code_version
from transfer_risk.pipeline.code import code_of

PIPELINE = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
STAGES = {name: entry.get("do", entry) for name, entry in PIPELINE.items() if name != "stamp"}
LIBRARY = Path("src/transfer_risk")


@pytest.mark.parametrize("name", STAGES)
def test_each_stage_depends_on_the_stamp_of_its_own_code(name):
    assert STAGES[name]["cmd"].split()[2] == f"stages.{name}"
    assert [dep for dep in STAGES[name]["deps"] if "stamps" in dep] == [f"stamps/code/{name}"]
    assert Path(f"stages/{name}.py") in code_of(ROOT, name)


def test_imports_inside_functions_templates_and_constants_count():
    assert LIBRARY / "paper/ot/tall.py" in code_of(ROOT, "output_risk")
    assert LIBRARY / "reporting/templates/base.html.jinja" in code_of(ROOT, "report")
    assert LIBRARY / "forecast/calibration.json" in code_of(ROOT, "scores")


def test_the_paper_depends_on_no_other_page_command_learner_or_modality():
    used = {file for name in STAGES if name != "plan" for file in code_of(ROOT, name)}
    used = {file for file in used if file.name != "__init__.py"}

    def files_in(package):
        return {file.name for file in used if file.parent == LIBRARY / package}

    for package in ("cli", "api", "labelling", "study", "checks", "engine", "modalities/tables"):
        assert not files_in(package), package
    assert files_in("methods") == {"head.py", "training.py", "tuning.py", "model.py", "stack.py"}
    others = {"labelling.js", "evaluation.html.jinja", "terminal.py", "totals.py", "numbers.py"}
    assert not {file.name for file in used} & others
    assert "text.py" not in files_in("modalities")
    assert others <= {file.name for file in code_of(ROOT, "plan")}


def test_a_package_that_has_moved_has_no_version():
    assert code_version("paper/ot") != code_version("paper/ot", "paper/risk")
    with pytest.raises(ModuleNotFoundError, match="no package ot"):
        code_version("ot")
