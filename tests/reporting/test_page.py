import html
import re

import pytest

import transfer_risk as tr
from transfer_risk.paper.replay import figures
from transfer_risk.reporting.style import png, series_styles
from transfer_risk.reporting.text import table

NAMES = ["<script>alert(1)</script>", "a|b $x$", r"$\broken{$", "_" + "long" * 30]


@pytest.fixture(scope="module")
def page(tmp_path_factory, digits, settings):
    path = tmp_path_factory.mktemp("page") / "page.html"
    sources = dict(
        zip(NAMES, (digits / name for name in ("printed", "signs", "rest")), strict=False)
    )
    renamed = settings | {"class_map": dict(zip("0147", NAMES, strict=True))}
    ranking = tr.rank(digits / "few", sources, report=path, settings=renamed)
    assert ranking.advice in html.unescape(path.read_text()).split("<h2>")[0]
    return path


def test_the_pages_need_no_other_file_and_show_why(page, finished_checkout):
    for path in (page, finished_checkout / "artifacts/report.html"):
        text = path.read_text()
        assert {link[:11] for link in re.findall(r'(?:src|href)="([^"]*)', text)} == {"data:image/"}
        for part in ("Confused classes", "Cheapest", "Costliest", "torch 2", "size: 32"):
            assert part in text


def test_names_stay_text(page):
    assert "<script" not in page.read_text()
    assert all(name in html.unescape(page.read_text()) for name in NAMES)
    assert r"a\|b \$x\$" in table(["Class"], [[NAMES[1]]], markdown=True)


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_fits_in_a_browser(page, width, tab):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(page.as_uri())
    tab.evaluate("for (const part of document.querySelectorAll('details')) part.open = true")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.evaluate("document.scripts.length") == 0 and "alert(1)" in tab.inner_text("body")
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth)")


def test_twenty_domains_get_twenty_styles_and_any_name_can_be_drawn():
    names = NAMES[:3] + [f"domain {n}" for n in range(17)]
    assert len({(s["color"], s["marker"]) for s in series_styles(names).values()}) == 20
    pairs = [{"source": s, "target": t, "input_risk": 0.3} for s in names for t in names if s != t]
    assert png(figures.input_risk_map(pairs)).startswith(b"\x89PNG")
