"""HTML pages that need no other file."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import distributions
from typing import Any

import numpy as np
import yaml
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from PIL import Image

from transfer_risk.core.arrays import Rows
from transfer_risk.outcomes.results import Evaluation, Mistake
from transfer_risk.reporting.answers import Ranking
from transfer_risk.reporting.text import (
    amount,
    amounts,
    member_rows,
    method_title,
    number,
    percent,
    score_table,
    source_rows,
    span,
    whole_shares,
)

ShownMistakes = list[tuple[Mistake, str | None]]
_PACKAGES = ("transfer-risk", "torch", "torchvision", "timm", "pot", "numpy", "pillow", "dvc")


@dataclass(frozen=True)
class TargetReport:
    """One target's part of a report. `matches` go by source, and `rows` make a table."""

    ranking: Ranking
    mistakes: ShownMistakes = field(default_factory=list)
    matches: dict[str, Any] = field(default_factory=dict)
    measured: Evaluation | None = None
    measured_alone: float | None = None
    rows: list[dict[str, str]] = field(default_factory=list)


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail(pixels: Rows | None, row: int, side: int = 112) -> str | None:
    if pixels is None:
        return None
    image = Image.fromarray(pixels[np.array([row])][0].transpose(1, 2, 0))
    saved = io.BytesIO()
    image.resize((side, side)).save(saved, "JPEG", quality=85)
    return data_address(saved.getvalue(), "jpeg")


@dataclass(frozen=True)
class Album:
    """A side of a transport plan: its images and their file names."""

    pixels: Rows
    names: Sequence[str]

    def entry(self, row: int) -> dict[str, str | None]:
        return {"name": self.names[row], "address": thumbnail(self.pixels, row, 72)}


def match_pictures(
    source: Album, target: Album, cheapest: Sequence[Any], costliest: Sequence[Any]
) -> dict[str, list[dict[str, Any]]]:
    """Return thumbnails of matches, each given as (source row, target row, cost)."""
    return {
        title: [
            {"source": source.entry(i), "target": target.entry(j), "cost": cost}
            for i, j, cost in matches
        ]
        for title, matches in (("Cheapest", cheapest), ("Costliest", costliest))
    }


def render(template: str, package: str = "reporting", **values: Any) -> str:
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader(f"transfer_risk.{name}") for name in (package, "reporting")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, span=span, source_rows=source_rows)
    environment.filters.update(method_title=method_title, score_table=score_table)
    environment.filters.update(
        amount=amount, amounts=amounts, whole=whole_shares, member_rows=member_rows
    )
    page = environment.get_template(template).render(values)
    return page.encode(errors="replace").decode()  # a file's name may not be UTF-8


def report_page(
    answers: Sequence[TargetReport],
    paper: Sequence[TargetReport],
    figures: Mapping[str, bytes],
    settings: Mapping[str, Any],
    findings: Sequence[str] = (),
    choice: Sequence[Mapping[str, str]] = (),
) -> str:
    """The answers lead, and the paper's risks follow. PNG `figures` go by caption.

    An experiment has `findings` in sentences, and a table of each score's `choice` of a source.
    """
    return render(
        "report.html.jinja",
        answers=answers,
        paper=paper,
        findings=findings,
        choice=choice,
        figures={caption: data_address(image, "png") for caption, image in figures.items()},
        settings=yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True),
        versions=versions(),
    )


def versions() -> dict[str, str]:
    """The light install lacks some of them."""
    return {package: one.version for package in _PACKAGES for one in distributions(name=package)}
