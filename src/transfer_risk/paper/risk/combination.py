"""C, which turns the two risks into the transfer risk, and its minimum over transports."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import CombinationSettings

Combine = Callable[[float, float], float]


def polynomial(coefficients: Mapping[tuple[float, float], float]) -> Combine:
    """Return C(input, output) = Σ c·input^i·output^j.

    C must be 0 at (0, 0) and never decrease, so negative numbers and a constant are refused.

    Args:
        coefficients: Each c, by its powers (i, j).

    >>> polynomial({(2, 0): 1.0, (1, 1): 2.0})(3.0, 0.5)
    12.0
    """
    for powers, weight in coefficients.items():
        if not (isinstance(powers, tuple) and len(powers) == 2):
            raise InputError(f"C has the key {powers!r}. Give (input power, output power).")
        if not all(0 <= value < math.inf for value in (*powers, weight)):
            raise InputError(
                f"C has the term {powers}: {weight}. It must never decrease, so give finite "
                "coefficients and powers of at least 0."
            )
    terms = {powers: weight for powers, weight in coefficients.items() if weight}
    if (0, 0) in terms:
        raise InputError("C has a constant term, but C(0, 0) must be 0. Remove the term (0, 0).")
    if not terms:
        raise InputError("C is 0 everywhere. Give at least one positive coefficient.")

    def combine(input_risk: float, output_risk: float) -> float:
        # A KL risk can be negative or infinite, and 0·∞ must count as 0.
        x, y = max(input_risk, 0.0), max(output_risk, 0.0)
        factors = [(weight, x**i, y**j) for (i, j), weight in terms.items()]
        return float(sum(math.prod(term) for term in factors if all(term)))

    return combine


def linear(input_weight: float = 0.1, output_weight: float = 1.0) -> Combine:
    """Return C(input, output) = input_weight·input + output_weight·output.

    Args:
        input_weight: The weight of the input risk, from 0.
        output_weight: That of the output risk.
    """
    return polynomial({(1, 0): input_weight, (0, 1): output_weight})


def combination(settings: CombinationSettings) -> Combine:
    return polynomial(
        {
            (settings.input_power, 0): settings.input_weight,
            (0, settings.output_power): settings.output_weight,
        }
    )


@dataclass(frozen=True)
class TransferRisk:
    """The least C, its two arguments, and the names of the transports that reach it."""

    value: float
    input_risk: float
    output_risk: float
    input_transport: str
    output_transport: str


def lowest(risks: Iterable[tuple[float, float, str, str]], combine: Combine) -> TransferRisk:
    """Minimise C over (E_I, E_O, input transport, output transport). The first wins a tie."""
    options = [TransferRisk(combine(*risk[:2]), *risk) for risk in risks]
    return min(options, key=lambda option: option.value)
