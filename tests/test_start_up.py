import re
import sys

import pytest

import transfer_risk
from tests.support import ROOT, run


def imports(folder, *arguments):
    output = run(folder, sys.executable, "-X", "importtime", "-m", *arguments)
    return set(re.findall(r"^import time:.*\| +(\w+)", output, re.MULTILINE))


def test_help_loads_no_dependency(tmp_path):
    loaded = imports(tmp_path, "transfer_risk", "rank", "--help")
    assert "argparse" in loaded and not loaded & {"numpy", "pydantic", "torch"}


@pytest.mark.slow
def test_distance_loads_no_model_and_no_ray(digits):
    loaded = imports(digits, "transfer_risk", "distance", "few", "printed")
    assert "ot" in loaded and not loaded & {"torch", "timm", "ray"}


@pytest.mark.slow
def test_a_repeated_rank_does_not_import_torch(digits, small):
    command = ["rank", "--target", "few", "--source", "printed", "--source", "signs", *small]
    imports(digits, "transfer_risk", *command)
    assert not imports(digits, "transfer_risk", *command) & {"torch", "timm", "sklearn", "ot"}


STAGES = ["download", "resize pen", "source_model pen", "views", "input_risk", "output_risk"]
STAGES += ["transfer_risk", "scores", "transfer", "plan", "regression", "report"]


@pytest.mark.parametrize("stage", STAGES)
def test_stages_that_need_no_torch_do_not_import_it(stage, checkout):
    assert not imports(checkout, *f"stages.{stage}".split()) & {"torch", "ray"}


def test_the_tests_own_set_up_loads_no_torch():
    assert "torch" not in imports(ROOT, "tests.conftest")


def test_every_public_name_loads():
    assert all(getattr(transfer_risk, name).__name__ == name for name in transfer_risk.__all__)


@pytest.mark.slow
def test_solving_loads_no_torch_and_leaves_the_users_own_pot_whole(tmp_path):
    code = """
import os, sys, transfer_risk as tr
os.environ.pop("POT_BACKEND_DISABLE_PYTORCH", None)
assert tr.wasserstein([0.0], [2.0]).value == 2 and "torch" not in sys.modules
import ot, torch
assert ot.emd2(torch.ones(1), torch.ones(1), torch.ones(1, 1)) == tr.wasserstein([0.0], [1.0]).value
"""
    run(tmp_path, sys.executable, "-c", code)
