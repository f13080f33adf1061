import doctest
import re

import pytest

from tests.support import ROOT
from transfer_risk.study.params import read_yaml

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in p.read_text()], ids=lambda p: p.name)
def test_the_examples_run(page):
    text = page.read_text().replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_param_is_explained():
    text = (ROOT / "docs/params.md").read_text()
    for section, values in read_yaml(ROOT / "params.yaml").items():
        keys = values if isinstance(values, dict) and section != "domains" else []
        assert all(re.search(rf"[`.]{key}[`.]", text) for key in (section, *keys)), section
