"""Build each library's networks, without their classifiers. A new library is one function."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torchvision
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from transfer_risk.core.errors import InputError, require_installed
from transfer_risk.core.wording import did_you_mean
from transfer_risk.encoders.encoder import (
    GRADIENTS,
    TORCHVISION,
    TRANSFORMERS,
    Backbone,
    read_weights,
)
from transfer_risk.encoders.gradients import Gradients

log = logging.getLogger(__name__)
_CLASSIFIER = re.compile(r"(head|fc|classif|last_linear|aux)", re.IGNORECASE)
State = dict[str, torch.Tensor]
_HALVES = (0.5, 0.5, 0.5)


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
    state = read_state(backbone)
    if backbone.tensors and hasattr(body, "layer4") and "layer4.0.conv1.weight" not in state:
        body.layer4 = nn.Sequential()  # a tuned spatial encoder is stored without that stage
    wanted = body.state_dict()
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


@dataclass(frozen=True)
class Built:
    """A network with its weights, the side that its input must have, and its normalisation."""

    body: nn.Module
    side: int | None
    mean: Sequence[float] = IMAGENET_DEFAULT_MEAN
    std: Sequence[float] = IMAGENET_DEFAULT_STD
    channels: int = 3


def _side(own: int, wanted: int | None, patch: int | None, name: str) -> int:
    """A network keeps its own size if that is within a tenth of the one wanted, or is fixed."""
    if wanted is None or abs(wanted - own) <= own / 10:
        return own
    if patch is None:
        log.warning("%s runs only at %d pixels, so it does not run at %d.", name, own, wanted)
    return own if patch is None else max(1, round(wanted / patch)) * patch


def _unknown(name: str, known: list[str]) -> InputError:
    return InputError(
        f"Unknown architecture {name!r}.{did_you_mean(name, known)} Give a timm name, such as "
        "resnet50, or a torchvision name, such as torchvision:resnet50."
    )


def _torchvision(backbone: Backbone, size: int | None) -> Built:
    name = backbone.architecture.removeprefix(TORCHVISION)
    if name not in (known := torchvision.models.list_models(torchvision.models)):
        raise _unknown(name, known)
    inception = name in ("googlenet", "inception_v3")
    options = {"aux_logits": False, "init_weights": False} if inception else {}
    body = torchvision.models.get_model(name, **options)
    layers = [key for key, layer in body.named_modules() if isinstance(layer, nn.Linear)]
    body.set_submodule(layers[-1] if layers else "classifier.1", nn.Identity())  # or SqueezeNet's
    load_weights(body, backbone)
    side = _side(224, size, None, name) if name.startswith(("vit", "maxvit")) else size
    if inception or name == "efficientnet_v2_l":
        return Built(body, side, _HALVES, _HALVES)
    return Built(body, side)


def _timm(backbone: Backbone, size: int | None) -> Built:
    name = backbone.architecture
    # Checking first also keeps create_model from treating the name as an address.
    if ":" in name or not timm.is_model(name):
        raise _unknown(name, timm.list_models())
    # The rest would make timm load files of its own, which may be pickles.
    arguments: dict[str, Any] = {
        key: value
        for key, value in backbone.arguments.items()
        if not key.startswith(("pretrained", "checkpoint"))
    }
    arguments["num_classes"] = 0
    try:
        body: Any = timm.create_model(name, pretrained=False, **arguments)
    except (RuntimeError, TypeError, ValueError, AssertionError) as error:
        raise InputError(f"Cannot build {name}: {error}") from None
    load_weights(body, backbone)
    config = body.pretrained_cfg
    if config.get("fixed_input_size") or "img_size" in arguments:
        own = torch.tensor(arguments.get("img_size") or config["input_size"]).flatten()[-1]
        resizable = type(body) in (timm.models.VisionTransformer, timm.models.Eva)
        plain = resizable and type(body.patch_embed).__name__ == "PatchEmbed"
        size = _side(int(own), size, body.patch_embed.patch_size[0] if plain else None, name)
        if size != own:
            body.set_input_size(img_size=(size, size))
    channels = arguments.get("in_chans", config["input_size"][0])
    return Built(body, size, config["mean"], config["std"], channels)


def import_transformers(work: str) -> Any:
    require_installed(work, "transformers")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


class _TransformersBody(nn.Module):
    def __init__(self, model: Any, options: dict[str, bool]) -> None:
        super().__init__()
        self.model, self.options = model, options

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=images, **self.options)
        for name in ("image_embeds", "pooler_output"):
            if output.get(name) is not None:
                return output[name]
        states = output.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states


def _transformers(backbone: Backbone, size: int | None) -> Built:
    transformers = import_transformers(backbone.origin)
    kind = backbone.architecture.removeprefix(TRANSFORMERS)
    if kind not in transformers.CONFIG_MAPPING:
        raise InputError(f"{backbone.origin} needs code of its own, which is never run.")
    config = transformers.CONFIG_MAPPING[kind].from_dict(dict(backbone.arguments))
    vision = getattr(config, "vision_config", config)
    builder = transformers.MODEL_MAPPING[type(vision)]
    if kind == "clip":
        builder = transformers.CLIPVisionModelWithProjection
        vision.projection_dim = config.projection_dim
    state = read_state(backbone)
    if all(name.startswith("model.") for name in state):  # as a tuned one is stored
        state = {name.removeprefix("model."): value for name, value in state.items()}
    model, report = builder.from_pretrained(
        None, config=vision, state_dict=state, output_loading_info=True, dtype=torch.float32
    )
    missing = set(report["missing_keys"])
    if any(name.startswith("pooler.") for name in missing):  # a classifier's checkpoint has none
        model.pooler = None
    if lacking := sorted(name for name in missing if not name.startswith("pooler.")):
        raise InputError(f"{backbone.origin} lacks the weight {lacking[0]}. Choose another model.")
    options, patch = {}, getattr(vision, "patch_size", None)
    if isinstance(patch, int) and isinstance(own := getattr(vision, "image_size", None), int):
        size = _side(own, size, patch, backbone.origin)
        options = {"interpolate_pos_encoding": True} if size != own else {}
    return Built(_TransformersBody(model, options), size, channels=vision.num_channels)


def _gradients(backbone: Backbone, size: int | None) -> Built:
    return Built(Gradients(), Gradients.side, (0, 0, 0), (1, 1, 1))


BUILDERS: dict[str, Callable[[Backbone, int | None], Built]] = {
    TORCHVISION: _torchvision,
    TRANSFORMERS: _transformers,
    GRADIENTS.architecture: _gradients,
    "": _timm,
}


def build(backbone: Backbone, size: int | None) -> Built:
    prefix = next(filter(backbone.architecture.startswith, BUILDERS), "")
    with torch.random.fork_rng(devices=[]):
        return BUILDERS[prefix](backbone, size)
