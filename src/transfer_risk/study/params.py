"""The schema of params.yaml."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from ruamel.yaml import YAML, YAMLError

from transfer_risk.errors import InputError, did_you_mean
from transfer_risk.settings import (
    Count,
    Section,
    Seed,
    Settings,
    SplitSettings,
    Text,
    as_list,
)


def check_domain_name(name: str) -> str:
    """Names become stage names, folders and metric keys, so they must be plain."""
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"The name {name!r} may hold only letters, digits, _ and -. Rename it.")
    return name


Name = Annotated[Text, AfterValidator(check_domain_name)]
Names = Annotated[list[Text], BeforeValidator(as_list), Field(description="a list of domains")]
Seeds = Annotated[list[Seed], BeforeValidator(lambda v: list(range(v)) if type(v) is int else v)]


class DownloadSettings(Section):
    dataset: Literal["office31", "digits", "none"] = "none"


class RegressionSettings(Section):
    tasks: Count = 300
    inputs: int = Field(default=5, ge=1, le=1000)
    seed: Seed = 0


class ReviewSettings(Section):
    """How far `transfer-risk diff` lets a metric worsen. Null turns a limit off."""

    max_accuracy_drop: float | None = Field(default=0.02, ge=0)
    max_correlation_loss: float | None = Field(default=0.1, ge=0)
    max_regret_rise: float | None = Field(default=0.02, ge=0)


class Params(Settings):
    download: DownloadSettings = DownloadSettings()
    domains: dict[Name, Text] = Field(min_length=2, description="two or more of name: path")
    sources: Names = Field(default=[])
    targets: Names = Field(default=[])
    seeds: Seeds = Field(
        default=[0, 1, 2],
        min_length=1,
        description="a list of whole numbers from 0, or a count from 1",
    )
    split: SplitSettings = SplitSettings()
    regression: RegressionSettings = RegressionSettings()
    review: ReviewSettings = ReviewSettings()

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("sources", "targets"):
            for name in getattr(self, key):
                if name not in self.domains:
                    raise ValueError(
                        f"{key} names {name!r}, which is not in domains."
                        f"{did_you_mean(name, self.domains)} Allowed: {', '.join(self.domains)}."
                    )
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"seeds is {self.seeds}. List each seed once.")
        if not self.sources_by_target():
            raise ValueError("sources and targets leave no pair of different domains. Add one.")
        return self

    def is_source(self, domain: str) -> bool:
        return domain in (self.sources or self.domains)

    def sources_by_target(self) -> dict[str, list[str]]:
        """Return each target's candidates. Targets that have none are left out."""
        candidates = {
            target: [name for name in self.domains if self.is_source(name) and name != target]
            for target in self.domains
            if target in (self.targets or self.domains)
        }
        return {target: sources for target, sources in candidates.items() if sources}

    def pairs(self) -> list[tuple[str, str]]:
        """Return each (source, target)."""
        return [(s, t) for t, sources in self.sources_by_target().items() for s in sources]

    def used_domains(self) -> list[str]:
        return sorted({domain for pair in self.pairs() for domain in pair})


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = YAML(typ="safe").load(path) or {}  # DVC's parser, so that both see the same values
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML. Correct it here:\n{error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold lines of the form key: value.")
    return values


def read_params(path: Path) -> Params:
    return Params.parse(read_yaml(path), str(path))
