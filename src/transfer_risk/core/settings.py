"""Validated settings, shared by the stages, the command line and the API."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from transfer_risk.core.errors import InputError
from transfer_risk.core.wording import did_you_mean

Depth = Literal["head", "last_block", "all"]
Method = Literal["stack", "head"]
Kind = Literal["number", "category", "date", "duration", "text", "time", "group", "id", "ignore"]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Rate = Annotated[float, Field(gt=0, le=1)]

_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


class Section(BaseModel):
    """Immutable settings whose errors name the key and the values that it allows."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: str = "settings") -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            lines = dict.fromkeys(cls._explain(error) for error in failure.errors())
            raise InputError(f"{origin}: " + "\n  ".join(lines)) from None

    @classmethod
    def _explain(cls, error: Mapping[str, Any]) -> str:
        section: type[Section] = cls
        location = [str(part) for part in error["loc"]]
        rest = list(location)
        while len(rest) > 1:
            inner = section.model_fields[rest[0]].annotation
            if not (isinstance(inner, type) and issubclass(inner, Section)):
                break
            section, rest = inner, rest[1:]
        key = ".".join(part for part in location if part != "[key]")
        keys = list(section.model_fields)
        if error["type"] in ("extra_forbidden", "invalid_key"):
            hint = did_you_mean(rest[0], keys)
            return f"unknown key {key}.{hint} Allowed here: {', '.join(keys)}."
        if error["type"] == "value_error":
            return f"{key}: {error['ctx']['error']}".removeprefix(": ")
        if error["type"] == "missing":
            return f"{key} is missing. Add it."
        allowed = _allowed(section.model_json_schema()["properties"][rest[0]]) if rest else None
        return f"{key} is {error['input']!r}. Allowed: {allowed or 'a mapping of keys'}."


def _allowed(schema: Mapping[str, Any]) -> str:
    if "description" in schema:
        return str(schema["description"])
    if "anyOf" in schema:
        return ", or ".join(_allowed(option) for option in schema["anyOf"])
    if "enum" in schema:
        return ", ".join(schema["enum"])
    kinds = {"integer": "a whole number", "number": "a number", "string": "text"}
    kinds |= {"boolean": "true or false", "null": "null"}
    bounds = " and ".join(f"{word} {schema[key]}" for key, word in _BOUNDS.items() if key in schema)
    return f"{kinds.get(schema.get('type', ''), 'a mapping of keys')} {bounds}".strip()


class ResizeSettings(Section):
    size: int = Field(default=244, ge=32, le=1024)
    skip_unreadable: bool = False


class FeatureSettings(Section):
    weights: str = "hf:timm/resnet50.a1_in1k"
    architecture: str | None = None
    device: str = Field(
        default="auto",
        pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$",
        description="auto, cpu, cuda, cuda:N, mps",
    )
    precision: Literal["auto", "fp32", "bf16"] = "auto"


def as_list(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return [] if value is None else [value] if isinstance(value, str) else value


# YAML reads a folder called 2024 as a number.
Text = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) in (int, float) else v)]
Titles = Annotated[list[Text], BeforeValidator(as_list), Field(description="a list of columns")]


class ColumnSettings(Section):
    """The names of a table's columns, where they are not the usual ones, and what they hold."""

    is_strict: ClassVar[bool] = True  # whether a file must have the columns that are named

    path: str | None = None
    text: str | None = None
    label: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    domain: str | None = None
    target_domain: Text | None = None
    inputs: Titles = Field(default=[])
    ignore: Titles = Field(default=[])
    kinds: dict[Text, Kind] = Field(
        default={}, description=f"a mapping of column: kind, which is {', '.join(get_args(Kind))}"
    )
    outcome: Literal["auto", "classes", "number"] = "auto"
    dates: Literal["auto", "day-first", "month-first"] = "auto"
    decimals: Literal["auto", "point", "comma"] = "auto"


class RememberedColumns(ColumnSettings):
    """The names that a model was trained with, which a new file may or may not have."""

    is_strict = False


def _current_method(name: Any) -> Any:
    if name in ("auto", "closed_form"):
        raise ValueError(f"{name} is now called stack. In a study, run `transfer-risk upgrade`.")
    return name


Cost = Annotated[float, Field(gt=0, strict=False)]  # a flag gives it as text


class PlanSettings(Section):
    """What the best plan may use. No encoders means the default ones."""

    method: Annotated[Method, BeforeValidator(_current_method)] = "stack"
    effort: Literal["quick", "standard", "thorough"] = "standard"
    describe: dict[Text, Text] = Field(default={}, description="a mapping of class: words")
    encoders: Annotated[list[str], BeforeValidator(as_list)] = Field(
        default=[], description="a list of encoders, such as hf:timm/resnet18.a1_in1k:128"
    )
    tuning_images: Count = 8000
    keep_source_classes: bool = False
    positive: Text | None = None
    costs: dict[Text, Cost] = Field(
        default={}, description="a mapping of class: the cost of missing it, which is above 0"
    )


class TrainingSettings(Section):
    """The head is trained first. At other depths, part of the backbone then joins it."""

    depth: Depth = "head"
    max_epochs: Count = 100
    batch_size: Count = 32
    learning_rate: Rate = 0.001
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    tolerance: float = Field(default=0.005, ge=0)
    patience: Count = 3
    backbone_epochs: Count = 10
    backbone_learning_rate: Rate = 0.0001


class SourceModelSettings(TrainingSettings):
    batch_size: Count = 64
    hidden: Count = 256
    seed: Seed = 0


class SplitSettings(Section):
    test_fraction: float = Field(default=0.5, gt=0, lt=1)
    labels_per_class: int = Field(default=3, ge=0)
    labelled_fraction: Rate | None = None
    hide_from_plan: bool = True


class InputRiskSettings(Section):
    p: float = Field(default=1.0, ge=1, le=100)
    method: Literal["auto", "exact", "estimate"] = "auto"
    exact_limit: Count = 25_000_000  # pairs of images
    sample_size: Count = 3000
    draws: int = Field(default=3, ge=2)


class OutputRiskSettings(Section):
    divergence: Literal["wasserstein", "kl"] = "wasserstein"
    p: float = Field(default=1.0, ge=1, le=100)
    epochs: int = Field(default=10, ge=0)
    learning_rate: Rate = 0.001


class CombinationSettings(Section):
    """C(input, output). The bounds keep C(0, 0) = 0 and C non-decreasing."""

    form: Literal["linear", "polynomial"] = "linear"
    input_weight: float = Field(default=0.1, ge=0)
    output_weight: float = Field(default=1.0, ge=0)
    input_power: float = Field(default=1.0, gt=0)
    output_power: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.form == "linear" and (self.input_power, self.output_power) != (1, 1):
            raise ValueError("input_power and output_power must be 1 unless form is polynomial.")
        if self.input_weight == self.output_weight == 0:
            raise ValueError("input_weight and output_weight are both 0. Raise one of them.")
        return self


TRANSPORTS = (
    "identity",
    "greyscale",
    "crop",
    "flip",
    "rotate_90",
    "rotate_180",
    "rotate_270",
    "colour_match",
)
_TRANSPORT_GROUPS = {"rotate": TRANSPORTS[4:7], "all": TRANSPORTS}


def _expand_transports(names: list[str]) -> list[str]:
    """Return the set in a fixed order, so that the identity wins a tie."""
    allowed = [*TRANSPORTS, *_TRANSPORT_GROUPS]
    for name in names:
        if name not in allowed:
            raise ValueError(
                f"there is no transport {name!r}.{did_you_mean(name, allowed)} "
                f"Allowed: {', '.join(allowed)}."
            )
    chosen = {member for name in names for member in _TRANSPORT_GROUPS.get(name, [name])}
    return [name for name in TRANSPORTS if name in chosen]


Transports = Annotated[list[str], BeforeValidator(as_list), AfterValidator(_expand_transports)]


class Settings(Section):
    """How to read images, train and score. The sections are those of params.yaml."""

    class_map: dict[Text, Text] = Field(default={}, description="a mapping of old name: new name")
    columns: ColumnSettings = ColumnSettings()
    plan: PlanSettings = PlanSettings()
    resize: ResizeSettings = ResizeSettings()
    features: FeatureSettings = FeatureSettings()
    source_model: SourceModelSettings = SourceModelSettings()
    input_transports: Transports = Field(
        default=["identity"], min_length=1, description="a list of one or more transports"
    )
    input_risk: InputRiskSettings = InputRiskSettings()
    output_risk: OutputRiskSettings = OutputRiskSettings()
    transfer_risk: CombinationSettings = CombinationSettings()
    transfer: TrainingSettings = TrainingSettings()

    def check_method(self, uses_backbone: bool = False) -> list[str]:
        """Refuse the head's training where the stack would ignore it, and return any warning.

        Another backbone only gets a warning, since one set of settings may serve `adapt` too.
        """
        if self.plan.method == "head":
            return []
        if self.transfer != TrainingSettings():
            raise InputError(
                "--depth and the settings under transfer apply to the paper's head. Add --method "
                "head (plan.method in params.yaml), or set them back."
            )
        if (
            uses_backbone
            or self.plan.encoders
            or self.features.weights == FeatureSettings().weights
        ):
            return []
        return [
            "features.weights is the backbone of the paper's head, so the stack keeps its own "
            "encoders. To replace those, set plan.encoders."
        ]

    @staticmethod
    def of(settings: "SettingsLike") -> "Settings":
        if isinstance(settings, Settings):
            return settings
        if not isinstance(settings, Mapping | None):
            raise InputError(f"The settings are {settings!r}. Give a mapping of sections.")
        return Settings.parse(dict(settings or {}))


SettingsLike = Settings | Mapping[str, Any] | None
