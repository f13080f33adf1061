"""The one list of members, by the method that they serve."""

from transfer_risk.engine.lesson import Member, Prior
from transfer_risk.engine.members import (
    boosting,
    class_means,
    constant,
    corrected_sources,
    evened_linear,
    extra_trees,
    head,
    kernel,
    log_linear,
    network,
    pooled_linear,
    trend,
    words,
)

# The priors are rough parts of a whole, for embeddings, for tables of classes and for numbers.
# They follow how well each member does with a few labels, and more labels soon overrule them.
MEMBERS: dict[str, tuple[Member, ...]] = {
    "stack": (
        Member("class means", class_means, Prior(3, 1, 0)),
        Member("corrected sources", corrected_sources, Prior(0, 0, 5)),
        Member("kernel", kernel, Prior(4, 1, 0)),
        Member("pooled linear", pooled_linear, Prior(1.5, 2, 1)),
        Member("evened linear", evened_linear, Prior(1.5, 2, 1)),
        Member("log-linear", log_linear, Prior(0, 0, 1)),
        Member("boosting", boosting, Prior(0, 3, 3)),
        Member("extra trees", extra_trees, Prior(0, 3, 3)),
        Member(network.NAME, network, Prior(10, 0, 0)),
        Member("words", words, Prior(2, 0, 0)),
        Member("constant", constant, Prior(0, 0.5, 0.5)),
        Member("trend", trend, Prior(0, 1, 1), extrapolates=True),
    ),
    "head": (Member("head", head, Prior(1, 1, 0)),),
}
