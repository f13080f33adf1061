"""Class shares as users give them."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from transfer_risk.core.arrays import as_finite
from transfer_risk.core.errors import InputError, did_you_mean
from transfer_risk.core.wording import counted
from transfer_risk.data.classes import class_key, class_keys

Shares = Mapping[str, float] | Literal["estimate", "equal", "labels"] | None


def given_shares(shares: Shares, classes: tuple[str, ...], counts: np.ndarray) -> np.ndarray | None:
    """Return a share for each class, or None if they are to be estimated."""
    if shares is None or shares == "estimate":
        return None
    if shares == "equal":
        values = np.ones(len(classes))
    elif shares == "labels":
        values = counts.astype(np.float64)
        if not values.any():
            raise InputError("The target has no labels to count. Give the shares another way.")
    elif not isinstance(shares, Mapping):
        raise InputError(
            f"The shares are {shares!r}. Give estimate, equal, labels or CLASS=SHARE,..."
        )
    else:
        by_key, keys = {class_key(str(k)): v for k, v in shares.items()}, class_keys(classes)
        if unknown := sorted(set(by_key) - set(keys)):
            hint = did_you_mean(unknown[0], classes)
            raise InputError(f"The shares name {unknown[0]!r}, which the target lacks.{hint}")
        if missing := sorted(set(keys) - set(by_key)):
            raise InputError(f"The shares leave out {', '.join(missing)}. Give every class one.")
        values = as_finite([by_key[key] for key in keys], "The list of shares")
        if values.min() < 0 or not values.any():
            raise InputError("Class shares must be at least 0, and not all 0.")
        for name, share, count in zip(classes, values, counts, strict=True):
            if count and not share:
                raise InputError(
                    f"The share of {name!r} is zero, yet it has {counted(count, 'label')}. "
                    "Give it a share above 0, or remove those examples."
                )
    return values / values.max() / (values / values.max()).sum()


def shares_note(shares: Shares, origin: str, labels: int) -> str:
    if origin == "estimated":
        return "Class shares were estimated from the predictions; --shares sets them."
    if origin == "counted" or shares == "labels":
        return f"Class shares were counted from the {labels} labelled examples."
    return (
        "Class shares are equal, as given." if shares == "equal" else "Class shares are as given."
    )
