"""What all figures share: colours that survive colour blindness, and plain-text labels."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vP"
_DASHES = ("-", "--", ":")

_STYLE: Any = {
    "text.parse_math": False,  # users' names may hold $, which must not start a formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The font lacks Chinese and Japanese, and would warn of every letter.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


styled = _style()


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
