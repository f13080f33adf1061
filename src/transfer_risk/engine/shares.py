"""Class shares as users give them."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from transfer_risk.data.classes import class_key, class_keys
from transfer_risk.data.examples import Examples
from transfer_risk.errors import InputError, did_you_mean

Shares = Mapping[str, float] | Literal["estimate", "equal", "labels"] | None


def given_shares(shares: Shares, pool: Examples) -> np.ndarray | None:
    """Return a share for each of the pool's classes, or None if they are to be estimated."""
    if shares is None or shares == "estimate":
        return None
    if shares == "equal":
        values = np.ones(len(pool.classes))
    elif shares == "labels":
        values = pool.class_counts().astype(np.float64)
        if not values.any():
            raise InputError("The target has no labels to count. Give the shares another way.")
    elif isinstance(shares, str):
        raise InputError(
            f"The shares are {shares!r}. Give estimate, equal, labels or CLASS=SHARE,..."
        )
    else:
        by_key, keys = {class_key(str(k)): v for k, v in shares.items()}, class_keys(pool.classes)
        if unknown := sorted(set(by_key) - set(keys)):
            hint = did_you_mean(unknown[0], pool.classes)
            raise InputError(f"The shares name {unknown[0]!r}, which the target lacks.{hint}")
        if missing := sorted(set(keys) - set(by_key)):
            raise InputError(f"The shares leave out {', '.join(missing)}. Give every class one.")
        values = np.array([by_key[key] for key in keys], dtype=np.float64)
        if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
            raise InputError("Class shares must be finite, at least 0, and not all 0.")
    return values / values.sum()


def shares_note(shares: Shares, origin: str, pool: Examples) -> str:
    if origin == "estimated":
        return "Class shares were estimated from the models' predictions; --shares sets them."
    if origin == "counted" or shares == "labels":
        return f"Class shares were counted from the {pool.class_counts().sum()} labelled images."
    return (
        "Class shares are equal, as given." if shares == "equal" else "Class shares are as given."
    )
