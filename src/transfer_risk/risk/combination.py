"""C, which turns the two risks into the transfer risk."""

from transfer_risk.core.settings import CombinationSettings


def combine(input_risk: float, output_risk: float, settings: CombinationSettings) -> float:
    """Return input_weight·input^input_power + output_weight·output^output_power."""
    return float(
        settings.input_weight * input_risk**settings.input_power
        + settings.output_weight * output_risk**settings.output_power
    )
