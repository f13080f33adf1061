"""What all figures share: colours that survive colour blindness, and plain-text labels."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_WIDE_FONT = re.compile("Sans CJK|YaHei|PingFang|Hiragino Sans|WenQuanYi|Arial Unicode")
_MARKERS = "osD^vP"
_DASHES = ("-", "--", ":")

_STYLE: Any = {
    "text.parse_math": False,  # users' names may hold $, which must not start a formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def _wide_fonts() -> list[str]:
    """Return an installed font that has Chinese, Japanese and Korean, if there is one."""
    names = {font.name for font in fontManager.ttflist}
    return sorted(filter(_WIDE_FONT.search, names))[:1]


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        matplotlib.rcParams["font.family"] = ["DejaVu Sans", *_wide_fonts()]
        # Where no font has a letter, matplotlib would warn of each.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


styled = _style()


def short_name(name: str) -> str:
    """Cut the middle of a name that would push a legend out of its figure."""
    return name if len(name) <= 24 else f"{name[:13]}…{name[-10:]}"


def series_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Give each name its own colour and marker; 42 names differ in at least one."""
    return {
        name: {
            "color": COLOURS[n % len(COLOURS)],
            "marker": _MARKERS[n % len(_MARKERS)],
            "linestyle": _DASHES[n // len(COLOURS) % len(_DASHES)],
        }
        for n, name in enumerate(sorted(set(names)))
    }


@styled
def png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
    return image.getvalue()
