"""The learners' constants. docs/classifier.md shows where each one acts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    shrinkage: float = 2.0  # of the covariance towards a sphere, in units of its trace
    pool_share: float = 0.3  # of the covariance that comes from the target's own spread
    source_strength: float = 4.5  # a source counts as this many labels, over its class spread
    carry_over: float = 0.6  # of a good source's class differences, expected in the target
    pool_weight: float = 1.75  # of an unlabelled example, where neighbours agree
    rounds: int = 4  # of self-training, after which little changes
    source_ridge: float = 0.5  # of the kernel, since a source only resembles the target
    label_ridge: float = 0.1  # of the kernel, since the target's own labels are nearly exact
    kinship: float = 1.5  # how much more alike two rows are for both being the target's


RECIPE = Recipe()
