"""A test of a precision that holds however often it is repeated on a growing audit.

Each number of errors has a number of right answers that is enough. Those are set so that a
precision which is just too low ever reaches one of them with no more than the allowed chance.
"""

from functools import lru_cache

import numpy as np

# A quarter of the doubt is kept for audits with more errors than are usual.
_LEAST_USUAL = 3
_USUAL_BY_RATE = 120  # times the square of the error rate, since a low precision has far more
_MOST_EXACT = 500  # errors, past which each is tested by itself


def _unspent(errors: int, precision: float) -> float:
    """Return the part of the doubt that is kept for this many errors or more."""
    usual = max(_LEAST_USUAL, _USUAL_BY_RATE * (1 - precision) ** 2)
    return (1 + errors / usual) ** -2


@lru_cache(maxsize=32)
def _enough(precision: float, doubt: float, most: int) -> list[int]:
    """Return the right answers that are enough beside 0, 1, 2 and more errors, up to `most`."""
    from scipy.signal import lfilter  # slow to load

    # The chance that an audit has so many right answers at its latest error, and has not passed.
    arrivals, spent, bounds = np.r_[1.0, np.zeros(most)], 0.0, list[int]()
    while len(bounds) <= _MOST_EXACT:
        visits = lfilter([1], [1, -precision], arrivals)
        passes = visits + arrivals.sum() - arrivals.cumsum()
        allowed = doubt * (1 - _unspent(len(bounds) + 1, precision)) - spent
        if passes[-1] > allowed:
            break
        bounds.append(int(np.argmax(passes <= allowed)))
        spent += passes[bounds[-1]]
        arrivals = (1 - precision) * visits * (np.arange(most + 1) < bounds[-1])
    return bounds


def least_without_error(precision: float, doubt: float) -> int:
    return int(np.ceil(np.log(doubt * (1 - _unspent(1, precision))) / np.log(precision)))


def is_proven(right: int, wrong: int, precision: float, doubt: float) -> bool:
    if wrong > _MOST_EXACT:
        from scipy.special import nbdtrc

        own = _unspent(wrong, precision) - _unspent(wrong + 1, precision)
        return bool(right and nbdtrc(right - 1, wrong + 1, 1 - precision) <= doubt * own)
    bounds = _enough(precision, doubt, 2 ** right.bit_length())
    return wrong < len(bounds) and right >= bounds[wrong]
