"""One HTML page that needs no other file."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from transfer_risk.arrays import Rows
from transfer_risk.reporting.answers import Ranking, ranking_rows, span
from transfer_risk.reporting.tables import versions
from transfer_risk.reporting.text import number, percent

_THUMBNAIL = 72  # pixels


def _data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@dataclass(frozen=True)
class Album:
    """A side of a transport plan: its images and their file names."""

    pixels: Rows
    names: Sequence[str]

    def thumbnail(self, row: int) -> dict[str, str]:
        image = Image.fromarray(self.pixels[np.array([row])][0].transpose(1, 2, 0))
        image.resize((_THUMBNAIL, _THUMBNAIL)).save(saved := io.BytesIO(), "JPEG", quality=80)
        return {"name": self.names[row], "address": _data_address(saved.getvalue(), "jpeg")}


def match_pictures(
    source: Album, target: Album, cheapest: Sequence[Any], costliest: Sequence[Any]
) -> dict[str, list[dict[str, Any]]]:
    """Return thumbnails of matches, each given as (source row, target row, cost)."""
    return {
        title: [
            {"source": source.thumbnail(i), "target": target.thumbnail(j), "cost": cost}
            for i, j, cost in matches
        ]
        for title, matches in (("Cheapest", cheapest), ("Costliest", costliest))
    }


def render_page(
    rankings: Sequence[Ranking],
    pictures: Mapping[tuple[str, str], Any],
    figures: Mapping[str, bytes],
    settings: Mapping[str, Any],
    measured: Mapping[tuple[str, str], float] | None = None,
) -> str:
    """`pictures` and `measured` accuracies go by (source, target), and PNG `figures` by caption."""
    environment = Environment(
        loader=PackageLoader("transfer_risk.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, span=span, rows=ranking_rows)
    return environment.get_template("page.html.jinja").render(
        rankings=rankings,
        pictures=pictures,
        measured=measured or {},
        figures={caption: _data_address(image, "png") for caption, image in figures.items()},
        settings=yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True),
        versions=versions(),
    )
