"""The one list of members, by the method that they serve."""

from transfer_risk.engine.lesson import Member
from transfer_risk.engine.members.boosting import BOOSTING
from transfer_risk.engine.members.class_means import CLASS_MEANS
from transfer_risk.engine.members.constant import CONSTANT
from transfer_risk.engine.members.corrected_sources import CORRECTED_SOURCES
from transfer_risk.engine.members.evened_linear import EVENED_LINEAR
from transfer_risk.engine.members.extra_trees import EXTRA_TREES
from transfer_risk.engine.members.head import HEAD
from transfer_risk.engine.members.kernel import KERNEL
from transfer_risk.engine.members.log_linear import LOG_LINEAR
from transfer_risk.engine.members.pooled_linear import POOLED_LINEAR
from transfer_risk.engine.members.trend import TREND

MEMBERS: dict[str, tuple[Member, ...]] = {
    "stack": (
        CLASS_MEANS,
        CORRECTED_SOURCES,
        KERNEL,
        POOLED_LINEAR,
        EVENED_LINEAR,
        LOG_LINEAR,
        BOOSTING,
        EXTRA_TREES,
        CONSTANT,
        TREND,
    ),
    "head": (HEAD,),
}
