"""The paper's risks as values, and the choice of an input transport by them."""

from collections.abc import Sequence
from dataclasses import dataclass

from transfer_risk.core.settings import CombinationSettings
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.paper.risk.combination import combination
from transfer_risk.paper.risk.input import InputRisk
from transfer_risk.paper.risk.labels import Explanation


@dataclass(frozen=True)
class HeadRisk:
    """The output risk after the descent and `before` it, where the labels can raise it.

    `renamed_accuracy` is set if the source's class names look shuffled.
    """

    value: float
    curve: list[float | None]
    scoring: str
    explanation: Explanation
    before: float = 0.0
    untuned_accuracy: float | None = None
    renamed_accuracy: float | None = None


@dataclass(frozen=True)
class SourceRisk:
    """A source's risks under one input transport. `order` is the C by which transports compare."""

    transport: ImageTransport
    input: InputRisk | None
    output: HeadRisk | None
    order: float


Option = tuple[ImageTransport, InputRisk | None, HeadRisk | None]


def best_transport(
    options: Sequence[Option], settings: CombinationSettings, after_descent: bool
) -> SourceRisk:
    """Return the option with the lowest C, and the first of them in a tie.

    The paper compares after the descent. A few steps let a head adapt to a wrong orientation, and
    so hide it, which is why the default estimator compares before.
    """

    def cost(pixels: InputRisk | None, output: HeadRisk | None) -> float:
        second = 0.0 if output is None else output.value if after_descent else output.before
        return float(combination(settings)(pixels.value if pixels else 0.0, second))

    risks = [SourceRisk(*option, cost(*option[1:])) for option in options]
    return min(risks, key=lambda risk: risk.order)
