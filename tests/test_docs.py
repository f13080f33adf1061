import doctest
import re
import sys

import pytest

import transfer_risk
from tests.support import ROOT, needs_real_data, run
from transfer_risk.pipeline.params import read_yaml

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in p.read_text()], ids=lambda p: p.name)
def test_the_examples_run(page):
    text = page.read_text().replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / path if path else page
        assert file.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.+)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_every_param_is_explained():
    text = (ROOT / "docs/params.md").read_text()
    for section, values in read_yaml(ROOT / "params.yaml").items():
        keys = values if isinstance(values, dict) and section != "domains" else []
        assert all(re.search(rf"[`.]{key}[`.]", text) for key in (section, *keys)), section


def test_the_api_reference_is_current_and_every_name_has_a_docstring():
    assert run(ROOT, sys.executable, "docs/api.py") == (ROOT / "docs/api.md").read_text(), (
        "make docs"
    )
    for name in transfer_risk.__all__:
        text = getattr(transfer_risk, name).__doc__
        assert text and not text.startswith(f"{name}("), name


@needs_real_data  # it downloads the default encoders
@pytest.mark.slow
def test_the_tutorial_runs_and_its_labels_help(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    output = run(tmp_path, "bash", "-euo", "pipefail", "-c", "\n".join(blocks))
    models = [tmp_path / f"{name}.safetensors" for name in ("second", "first")]
    assert transfer_risk.load_model(models[0]).provenance["labelled_images"] == 40
    assert (
        transfer_risk.evaluate(
            models[0], tmp_path / "test", against=models[1]
        ).comparison.difference
        > 0
    )
    assert "The digit is 0" in output
