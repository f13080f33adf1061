"""Compare new examples with the sample that a model stores."""

from collections.abc import Callable, Iterator

import numpy as np

from transfer_risk.core.arrays import spaced
from transfer_risk.core.tally import Tally
from transfer_risk.core.wording import some_of
from transfer_risk.engine.columns import places_of
from transfer_risk.methods.model import Model
from transfer_risk.methods.reference import UNFAMILIAR
from transfer_risk.modalities.dataset import Dataset

_MOST_PAIRS = 200
LEAST_PAIRS = 5
_SHUFFLES = 20
_FALSE_ALARMS = 0.01
_LEAST_ROWS = 10
_SOME_ROWS = 500  # of a block, that show how many are unfamiliar
_MANY_OUTSIDE, _MANY_UNFAMILIAR = 0.25, 0.5  # of the rows


def matched_rows(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair rows of one predicted class, so that a change in the shares alone is no drift."""
    rng = np.random.default_rng(0)
    pairs: list[tuple[int, int]] = []
    for label in np.intersect1d(ours, theirs):
        sides = (rng.permutation(np.flatnonzero(side == label)) for side in (ours, theirs))
        pairs += zip(*sides, strict=False)
    if len(pairs) < LEAST_PAIRS:  # the predictions have next to nothing in common
        pairs = list(zip(rng.permutation(len(ours)), rng.permutation(len(theirs)), strict=False))
    first, second = rng.permutation(np.array(pairs, int).reshape(-1, 2))[:_MOST_PAIRS].T
    return first, second


def against_floor(
    ours: np.ndarray, theirs: np.ndarray, risk: Callable[[np.ndarray, np.ndarray], float]
) -> tuple[float, float, bool]:
    """Return the risk between paired rows, its floor, and whether it is beyond that.

    The floor is the risk after each pair has been swapped at random. Few pairs show its spread
    poorly, which Student's t allows for.
    """
    from scipy.special import stdtrit  # takes a third of a second to load

    rng = np.random.default_rng(0)
    swaps = rng.random((_SHUFFLES, len(ours), 1)) < 0.5
    floors = [risk(np.where(swap, ours, theirs), np.where(swap, theirs, ours)) for swap in swaps]
    found, floor = risk(ours, theirs), float(np.mean(floors))
    deviations = stdtrit(min(len(ours), _SHUFFLES) - 1, 1 - _FALSE_ALARMS)
    return found, floor, bool(found > floor + deviations * np.std(floors, ddof=1) + 1e-9)


def strangers(model: Model, data: Dataset, features: np.ndarray, tally: Tally) -> Iterator[str]:
    """Warn if many rows lie outside all that the model has seen. A later date does not."""
    profile, cure = model.profile, "`transfer-risk monitor` says more."
    rows = tally.add("rows", len(features))
    if data.modality.has_columns and profile is not None:
        low, high = profile.low - profile.spreads / 100, profile.high + profile.spreads / 100
        named = []
        for title, [place, *_] in places_of(model).items():
            if model.schema.kinds.get(title) in ("number", "duration"):
                outside = (features[:, place] < low[place]) | (features[:, place] > high[place])
                share = tally.add(("outside", title), outside.sum()) / rows
                named += [f"{title!r} in {share:.0%}"] * (share > _MANY_OUTSIDE)
        if named and rows >= _LEAST_ROWS:
            yield (
                f"Many rows of {data.name} lie outside all that the model has seen, so its answers "
                f"there are guesses: {some_of(named, 3)}. {cure}"
            )
    elif model.reference is not None and rows >= _LEAST_ROWS:
        some = spaced(features, _SOME_ROWS)
        part = np.mean(model.reference.unfamiliarity(some) > UNFAMILIAR)
        share = tally.add("unfamiliar", round(part * len(features))) / rows
        if share > _MANY_UNFAMILIAR:
            yield f"{share:.0%} of {data.name} are unlike all that the model has seen. {cure}"
