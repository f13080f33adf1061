"""Which columns matter to a model, and to each of its answers. Any predictor will do.

An effect is a Shapley value against the model's usual row, less that column's mean effect over a
made-up background. So it says what the row's value does that an average row's does not.
"""

from collections.abc import Callable, Mapping
from itertools import product
from math import comb

import numpy as np

from transfer_risk.core.arrays import batches
from transfer_risk.data.profile import Profile

Places = Mapping[str, np.ndarray]  # the features of each column, by its title
Answers = Callable[[np.ndarray], np.ndarray]  # from features to outputs, shaped (n, K)

_EXACT = 4  # columns, up to which every set of them is tried
_BY_OWN_EFFECT, _BY_IMPORTANCE = 4, 2  # the columns of a row whose effects are computed
_KNOTS = np.array([-3.0, -1.0, 0.0, 1.0, 3.0])  # from the usual value, in a feature's deviations
_CELLS = 4_000_000  # of the features that are held at once


def importances(answers: Answers, features: np.ndarray, places: Places) -> dict[str, float]:
    """Return each column's share of the change in the answers when it is shuffled."""
    order = np.random.default_rng(0).permutation(len(features))
    before, marks, changes = answers(features), _marks(places, features.shape[1]), []
    for some in batches(len(marks), max(1, _CELLS // features.size)):
        shuffled = np.where(marks[some, None], features[order], features)
        after = answers(shuffled.reshape(-1, features.shape[1])).reshape(-1, *before.shape)
        changes += np.abs(after - before).mean((1, 2)).tolist()
    shares = {title: one / (sum(changes) or 1) for title, one in zip(places, changes, strict=True)}
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _marks(places: Places, width: int) -> np.ndarray:
    marks = np.zeros((len(places), width), bool)
    for column, own in enumerate(places.values()):
        marks[column, own] = True
    return marks


class Explainer:
    """Explains one output of a model. `importance` has each column's, by its title."""

    def __init__(
        self,
        answers: Answers,
        output: int,
        places: Places,
        profile: Profile,
        importance: Mapping[str, float],
    ) -> None:
        self._answers = lambda rows: answers(rows)[:, output]
        self._usual, self._profile = profile.usual.astype(np.float32), profile
        self._marks = _marks(places, len(self._usual))
        self._importance = np.array([importance.get(title, 0) for title in places])

    def _value(self, rows: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Return each row's answer with only the `kept` features as the row has them."""
        return self._answers(np.where(kept, rows, self._usual))

    def _exact(self, rows: np.ndarray) -> np.ndarray:
        count, effects = len(self._marks), np.zeros((len(rows), len(self._marks)))
        for chosen in map(np.array, product([False, True], repeat=count)):
            size, value = int(chosen.sum()), self._value(rows, self._marks[chosen].any(0))
            weights = [
                1 / comb(count - 1, size - 1) if has else -1 / comb(count - 1, size)
                for has in chosen
            ]
            effects += np.outer(value, weights) / count
        return effects

    def _first_and_last(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return, for some `columns` of each row, the mean of adding each first and last.

        That is the Shapley value wherever columns interact only in pairs.
        """
        whole, owners = (
            self._answers(rows) - self._answers(self._usual[None]),
            np.indices(columns.shape)[0],
        )
        effects = whole[owners].ravel()
        for some in batches(columns.size, max(1, _CELLS // rows.shape[1])):
            theirs, kept = rows[owners.ravel()[some]], self._marks[columns.ravel()[some]]
            effects[some] += self._value(theirs, kept) - self._value(theirs, ~kept)
        return effects.reshape(columns.shape) / 2

    def _own_effects(self, rows: np.ndarray) -> np.ndarray:
        """Return roughly what each column does by itself, from a few values of each feature."""
        effects, width = np.zeros(rows.shape), len(self._usual)
        for some in batches(width, max(1, _CELLS // (len(_KNOTS) * width))):
            places = np.arange(width)[some]
            knots = self._usual[places, None] + self._profile.spreads[places, None] * _KNOTS
            trials = np.tile(self._usual, (*knots.shape, 1))
            trials[np.arange(len(places)), :, places] = knots
            curves = self._answers(trials.reshape(knots.size, -1)).reshape(knots.shape)
            for place, steps, curve in zip(places, knots, curves, strict=True):
                usual = np.interp(self._profile.background[:, place], steps, curve).mean()
                effects[:, place] = np.interp(rows[:, place], steps, curve) - usual
        return effects @ self._marks.T

    def effects(self, rows: np.ndarray) -> np.ndarray:
        """Return the columns' effects on each row. Among many, only its likeliest few get one."""
        background, count = self._profile.background, len(self._marks)
        if count <= _EXACT:
            found = self._exact(np.vstack([rows, background]))
            return found[: len(rows)] - found[len(rows) :].mean(0)
        # A column that acts only with another has no effect by itself, so its importance counts.
        sizes, weightiest = (
            np.abs(self._own_effects(rows)),
            np.argsort(-self._importance, kind="stable"),
        )
        sizes[:, weightiest[: _BY_IMPORTANCE * bool(self._importance.any())]] = np.inf
        likeliest = np.argsort(-sizes, 1, kind="stable")[:, : _BY_OWN_EFFECT + _BY_IMPORTANCE]
        used, means = np.unique(likeliest), np.zeros(count)
        means[used] = self._first_and_last(background, np.tile(used, (len(background), 1))).mean(0)
        effects = np.zeros(sizes.shape)
        np.put_along_axis(
            effects, likeliest, self._first_and_last(rows, likeliest) - means[likeliest], 1
        )
        return effects
