"""The schema of params.yaml."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator
from ruamel.yaml import YAML, YAMLError

from transfer_risk.core.errors import InputError, log_warnings
from transfer_risk.core.settings import Count, Section, Seed, Settings, SplitSettings, Text, as_list
from transfer_risk.core.wording import did_you_mean
from transfer_risk.data import limits
from transfer_risk.data.spreadsheet import read_text


def check_domain_name(name: str) -> str:
    """Names become stage names, folders and metric keys, so they must be plain."""
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"The name {name!r} may hold only letters, digits, _ and -. Rename it.")
    return name


Name = Annotated[Text, AfterValidator(check_domain_name)]
Names = Annotated[list[Text], BeforeValidator(as_list), Field(description="a list of domains")]
Seeds = Annotated[list[Seed], BeforeValidator(lambda v: list(range(v)) if type(v) is int else v)]


class DownloadSettings(Section):
    dataset: Literal["office31", "digits", "digits-target", "shops", "none"] = "none"


class RegressionSettings(Section):
    tasks: Count = 300
    inputs: int = Field(default=5, ge=1, le=1000)
    seed: Seed = 0


class LabelNextSettings(Section):
    count: Count = 20


class ScoreSettings(Section):
    """A score's `function`, alone or in a mapping whose other keys are its arguments."""

    model_config = ConfigDict(extra="allow")
    function: str

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"function": value} if isinstance(value, str) else value

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}


class ReviewSettings(Section):
    """How far `transfer-risk diff` lets a metric worsen. Null turns a limit off."""

    max_accuracy_drop: float | None = Field(default=0.02, ge=0)
    max_recall_drop: float | None = Field(default=0.1, ge=0)
    max_correlation_loss: float | None = Field(default=0.1, ge=0)
    max_regret_rise: float | None = Field(default=0.02, ge=0)
    allow_changed_tests: bool = False


class Params(Settings):
    download: DownloadSettings = DownloadSettings()
    domains: dict[Name, Text] = Field(min_length=1, description="one or more of name: path")
    unlabelled: dict[Name, Text] = Field(default={}, description="a mapping of target: path")
    tests: dict[Name, Text] = Field(default={}, description="a mapping of target: path")
    sources: Names = Field(default=[])
    targets: Names = Field(default=[])
    seeds: Seeds = Field(
        default=[0, 1, 2],
        min_length=1,
        description="a list of whole numbers from 0, or a count from 1",
    )
    run_plan: bool = True
    scores: Annotated[dict[Name, ScoreSettings], BeforeValidator(lambda v: v or {})] = Field(
        default={}, description="a mapping of name: MODULE:FUNCTION"
    )
    split: SplitSettings = SplitSettings()
    label_next: LabelNextSettings = LabelNextSettings()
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
        for key in ("unlabelled", "tests"):
            for name in getattr(self, key):
                if name not in self.plan_targets():
                    allowed = ", ".join(self.plan_targets())
                    raise ValueError(
                        f"{key} names {name!r}, which is no target. Allowed: {allowed}."
                    )
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"seeds is {self.seeds}. List each seed once.")
        if len(self.domains) > 1 and not self.sources_by_target():
            raise ValueError("sources and targets leave no pair of different domains. Add one.")
        return self

    def is_source(self, domain: str) -> bool:
        return domain in (self.sources or self.domains)

    def plan_targets(self) -> dict[str, list[str]]:
        """Return each target's sources."""
        return {
            target: [name for name in self.domains if self.is_source(name) and name != target]
            for target in self.domains
            if target in (self.targets or self.domains)
        }

    def sources_by_target(self) -> dict[str, list[str]]:
        """Return the targets that have sources, as the paper's experiment needs."""
        return {target: sources for target, sources in self.plan_targets().items() if sources}

    def settings(self) -> Settings:
        """Return the engine's part. A value that is the default counts as not chosen."""
        values = self.model_dump(include=set(Settings.model_fields), exclude_defaults=True)
        return Settings.parse(values)

    def pairs(self) -> list[tuple[str, str]]:
        """Return each (source, target)."""
        return [(s, t) for t, sources in self.sources_by_target().items() for s in sources]

    def used_sources(self) -> list[str]:
        return sorted({source for source, _ in self.pairs()})

    def used_domains(self) -> list[str]:
        return sorted({domain for pair in self.pairs() for domain in pair})


def _count_values(value: Any, budget: int) -> int:
    """Return what is left of the budget. Aliases can make a small file stand for a huge one."""
    children = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    for child in children:
        if (budget := _count_values(child, budget - 1)) < 0:
            break
    return budget


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    text = read_text(path, limits.PARAMS_BYTES)
    try:
        values = YAML(typ="safe").load(text) or {}  # DVC's parser, so that both see the same values
        if _count_values(values, limits.PARAMS_VALUES) < 0:
            raise RecursionError
    except RecursionError:
        raise InputError(
            f"{path} is nested too deeply, or repeats too much. Simplify it."
        ) from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path} is not valid YAML. Correct it here:\n{error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold lines of the form key: value.")
    return values


def _keys_in_use(pipeline: Path) -> set[str]:
    """Return the sections that dvc.yaml lists under a stage's params, or fills in with ${}."""
    stages = read_yaml(pipeline).get("stages", {}) if pipeline.is_file() else {}
    listed = [stage.get("do", stage).get("params") for stage in stages.values()]
    sections = re.findall(r"(?<![\w.-])[\w-]+", str(listed))
    return {*sections, *re.findall(r"\$\{\s*([\w-]+)", str(stages))}


def _is_slip(key: str) -> bool:
    return bool(get_close_matches(key, Params.model_fields, cutoff=0.8))


def without_own_sections(values: dict[str, Any], path: Path) -> dict[str, Any]:
    """Leave out what belongs to the user's own stages. A mistyped key stays, to be refused."""
    ours = dict(values)
    unknown = [key for key in values if key not in Params.model_fields]
    in_use = _keys_in_use(path.with_name("dvc.yaml")) if unknown else set()
    for key in unknown:
        if key in in_use:
            del ours[key]
        elif isinstance(values[key], dict) and not _is_slip(str(key)):
            del ours[key]
            log_warnings([f"{path}: no stage lists {key} among its params, so it has no effect."])
    return ours


def parse_params(values: dict[str, Any], path: Path) -> Params:
    return Params.parse(without_own_sections(values, path), str(path))


def read_params(path: Path) -> Params:
    return parse_params(read_yaml(path), path)
