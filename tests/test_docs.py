import doctest
import inspect
import re
import shlex
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest

import transfer_risk
from tests.support import ROOT, blobs, needs_real_data, read_rows, run
from transfer_risk.datasets.shops import write_shops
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


@pytest.mark.slow
def test_each_page_of_the_site_fits_a_phone_and_runs_without_error(tab, tmp_path):
    run(ROOT, "mkdocs", "build", "--quiet", "--site-dir", tmp_path)
    pages = [path.relative_to(tmp_path) for path in tmp_path.rglob("index.html")]
    assert len(pages) == len(PAGES) - 1
    tab.set_viewport_size({"width": 360, "height": 740})
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        widths = {}
        for page in pages:
            address = f"http://127.0.0.1:{server.server_port}/{page.as_posix()}"
            tab.goto(address, wait_until="networkidle")  # the search loads after the page
            widths[page] = tab.evaluate("document.documentElement.scrollWidth")
        server.shutdown()
    assert [page for page, width in widths.items() if width > 360] == []


def test_the_manuals_own_score_runs():
    exec(
        re.search(r"```python\n(import.*?)```", (ROOT / "docs/paper.md").read_text(), re.S)[1],
        found := {},
    )
    sources = {"near": blobs(20, 1), "noise": blobs(20, 2, noise=9)}
    ranking = transfer_risk.rank(blobs(3), sources, scores={"mine": found["margin"]})
    assert all(0 < source.scores["mine"] <= 1 for source in ranking.sources)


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


@pytest.mark.parametrize("name", [name for name in transfer_risk.__all__ if name.islower()])
def test_a_public_function_gives_each_argument(name):
    function = getattr(transfer_risk, name)
    text = inspect.getdoc(function)
    if "arguments are those of `train`" in " ".join(text.split()):
        text += inspect.getdoc(transfer_risk.train)
    given = re.findall(r"^    (\w+):", text, re.MULTILINE)
    assert set(inspect.signature(function).parameters) <= set(given)


def shell_blocks(page):
    """`label` runs until it is interrupted, so it is stopped once it has printed its address."""
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    stopped = r"exec 3< <(exec \1 --no-browser); pid=$!; head -1 <&3; kill $pid"
    return re.sub(r"(?m)^(transfer-risk label .*)", stopped, "\n".join(blocks))


@needs_real_data  # it downloads the quick encoders
@pytest.mark.slow
def test_the_tutorial_runs_its_advice_is_right_and_its_labels_help(tmp_path, monkeypatch):
    output = run(
        tmp_path, "bash", "-euo", "pipefail", "-c", shell_blocks(ROOT / "docs/tutorial.md")
    )
    monkeypatch.chdir(tmp_path)
    assert transfer_risk.load_model("second.safetensors").provenance["labelled_images"] == 40
    measured = transfer_risk.evaluate("second.safetensors", "test", against="first.safetensors")
    assert measured.comparison.difference > 0
    assert "The digit is 0" in output and "Label at http" in output
    options = {"unlabelled": "pool", "effort": "quick"}
    sources = [f"digits/artifacts/dataset/{name}" for name in ("printed", "signs")]
    model = transfer_risk.train("few", **options)
    alone = transfer_risk.evaluate(model, "test")
    first, ranking = (
        measured.comparison.other_accuracy,
        transfer_risk.rank("few", sources, **options),
    )
    assert first > max(0.4, alone.accuracy + 0.2) and measured.accuracy > 0.5  # chance is 0.1
    takings = transfer_risk.evaluate("takings.safetensors", "park-test.csv")
    assert takings.error < 0.4 * takings.baseline
    assert [row["day_id"] for row in read_rows(tmp_path / "takings.csv")] == [
        row["day_id"] for row in read_rows(tmp_path / "all.csv")
    ]
    calls = read_rows(tmp_path / "calls.csv")
    assert len(calls) == 50 and all(row["stay_id"].startswith("march-") for row in calls)
    # With two stays, the tutorial's law gives an old patient's age about the same effect.
    march = read_rows(tmp_path / "march.csv")
    visits = {row["stay_id"]: int(row["stays_last_year"]) for row in march}
    firsts = {(min(visits[row["stay_id"]], 3), row["reasons"].split()[0]) for row in calls}
    assert firsts - {(2, "age"), (2, "stays_last_year")} == {(1, "age"), (3, "stays_last_year")}
    stays = transfer_risk.evaluate("stays.safetensors", "known.csv").decision
    assert stays.cost.value < 0.8 * stays.baseline and "Expect to catch about" in output
    assert output.index("No drift was found") < output.index("harmfully in 'stays_last_year'")
    assert 900 < float(re.search(r"Expect takings of (\d+)", output)[1]) < 1300
    assert ranking.plan.verdict == "transfer"
    assert ranking.plan.interval[0] <= first <= ranking.plan.interval[1]
    assert ranking.plan.gain_interval[0] <= first - alone.accuracy <= ranking.plan.gain_interval[1]
    assert "no_gain" not in [row.verdict for row in ranking.sources]


def words_and_numbers(line):
    number = r"\d[\d,]*\.?\d*"
    values = [float(text.replace(",", "")) for text in re.findall(number, line)]
    return re.sub(f"{number}|-", "", line).split(), values


def test_the_readmes_example_prints_what_it_shows(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shops(tmp_path)
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL))
    command, *shown = blocks["console"].splitlines()
    printed = list(map(words_and_numbers, cli(*shlex.split(command)[2:]).out.splitlines()))
    for words, values in (words_and_numbers(line) for line in shown if line != "..."):
        assert (words, pytest.approx(values, rel=0.03, abs=1)) in printed
    exec(blocks["python"], found := {})
    truths = [float(row["label"]) for row in read_rows(tmp_path / "park-test.csv")]
    assert np.corrcoef(found["takings"], truths)[0, 1] > 0.9
