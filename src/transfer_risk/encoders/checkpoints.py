"""Fit a checkpoint's tensors to a network, whatever wrapper they were saved from."""

import re

import torch
from torch import nn

from transfer_risk.core.errors import InputError
from transfer_risk.encoders.weights import Backbone, read_weights

_CLASSIFIER = re.compile(r"(head|fc|classif|last_linear|aux)", re.IGNORECASE)

State = dict[str, torch.Tensor]


def read_state(backbone: Backbone) -> State:
    return {name: torch.tensor(array) for name, array in read_weights(backbone).items()}


def _unwrapped(state: State, body: nn.Module) -> list[State]:
    """Return each group of tensors whose names, under some prefix, could be the body's."""
    first = next(name for name, _ in body.named_parameters())
    children = [name for name, _ in body.named_children()]
    top, dot, rest = first.partition(".")
    numbered = f"{children.index(top)}{dot}{rest}" if top in children else first  # a Sequential

    def named(key: str) -> str:
        head, dot, tail = key.partition(".")
        return (
            children[int(head)] + dot + tail
            if head.isdigit() and int(head) < len(children)
            else key
        )

    prefixes = {
        name.removesuffix(ending)
        for name in state
        for ending in (first, numbered)
        if name == ending or name.endswith(f".{ending}")
    }
    return [
        {named(key.removeprefix(prefix)): v for key, v in state.items() if key.startswith(prefix)}
        for prefix in sorted(prefixes, key=len)
    ]


def load_weights(body: nn.Module, backbone: Backbone) -> None:
    """Every weight of the body must come from the file. Only a classifier may be left over."""
    wanted, state = body.state_dict(), read_state(backbone)
    needed = {name for name in wanted if not name.endswith("num_batches_tracked")}
    groups = [group for group in _unwrapped(state, body) if needed <= set(group)]
    if len(groups) > 1:
        raise InputError(
            f"{backbone.origin} holds {len(groups)} networks, such as a student and a teacher. "
            "Save the state dict of the one that you want."
        )
    own = {name.split(".")[0] for name in wanted}
    kept = {
        name: value
        for name, value in (groups[0] if groups else state).items()
        if name in wanted or (name.split(".")[0] in own and not _CLASSIFIER.match(name))
    }
    try:
        body.load_state_dict(kept)
    except RuntimeError as error:
        raise InputError(
            f"The weights in {backbone.origin} do not fit {backbone.architecture} "
            f"({str(error).splitlines()[1].strip()[:120]}...). Name the architecture that they "
            "were trained with."
        ) from None
