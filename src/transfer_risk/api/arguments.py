"""What the public functions share in taking their arguments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings, Settings, SettingsLike
from transfer_risk.data.names import MODEL_PREFIX, name_all
from transfer_risk.data.outputs import output_paths
from transfer_risk.data.records import is_frame
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.sources import SourceData
from transfer_risk.engine.task import Shares, Task
from transfer_risk.engine.workspace import Workspace
from transfer_risk.methods.loading import load_model
from transfer_risk.methods.model import Model
from transfer_risk.modalities.reading import Data, Features

Sources = Sequence[SourceData] | Mapping[str, SourceData] | SourceData | None
ModelLike = Model | str | Path
_CHOICES = ["id_column", "group_column", "time_column", "domain_column", "target_domain", "outcome"]
_CHOICES += ["positive", "costs", "method", "effort", "encoders", "describe"]


def named(sources: Any) -> dict[str, SourceData]:
    """A list or a mapping holds several sources. (examples, labels) or anything else is one."""
    if sources is None:
        return {}
    if isinstance(sources, tuple):
        is_pair = len(sources) == 2 and not isinstance(
            sources[1], str | Path | tuple | Model | Features
        )
        return name_all([sources] if is_pair and not is_frame(sources[1]) else sources)
    return name_all(sources if isinstance(sources, list | Mapping) else [sources])


def with_choices(settings: SettingsLike, **choices: object) -> Settings:
    """Return the settings with these keys of `plan` and `columns`, where they are given."""
    values = Settings.of(settings).model_dump(exclude_unset=True)
    for name, value in choices.items():
        key = name.removesuffix("_column")
        section = "columns" if key in ColumnSettings.model_fields else "plan"
        if value is not None:
            values[section] = values.get(section, {}) | {key: value}
    return Settings.parse(values)


def files_among(values: Iterable[object]) -> list[Path]:
    """Return the files that models or weights were given as."""
    texts = [str(v).removeprefix(MODEL_PREFIX) for v in values if isinstance(v, str | Path)]
    return [Path(name).expanduser() for text in texts for name in (text, text.rsplit("@", 1)[0])]


def as_model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else load_model(str(model).removeprefix(MODEL_PREFIX))


def require_fraction(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < 1:
        raise InputError(f"{name} is {value}. Give a number between 0 and 1, such as 0.9.")


@dataclass(frozen=True)
class Request:
    """A task as the user gave it."""

    target: Data | None
    sources: Mapping[str, SourceData]
    unlabelled: Data | None
    shares: Shares
    settings: Settings
    seed: int = 0

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """Take a public function's arguments, of which those in _CHOICES are settings."""
        choices = {name: arguments.get(name) for name in _CHOICES}
        data = arguments["target"], named(arguments["sources"]), arguments["unlabelled"]
        settings = with_choices(arguments["settings"], **choices)
        return cls(*data, arguments["shares"], settings, arguments.get("seed") or 0)

    def read(self, uses_backbone: bool = False) -> Task:
        workspace = Workspace(self.settings)
        workspace.warn(*self.settings.check_method(uses_backbone))
        data = self.target, self.sources, self.unlabelled
        return read_task(workspace, *data, self.shares, self.seed)

    def outputs(self, task: Task, *paths: str | Path | None) -> list[Path | None]:
        """Check the paths to write to against every file that the task reads."""
        weights = self.settings.features.weights, *self.settings.plan.encoders
        return output_paths([*task.paths, *files_among([*self.sources.values(), *weights])], *paths)

    def paths(self) -> dict[str, str]:
        data: dict[str, object] = {"target": self.target, "unlabelled": self.unlabelled}
        data |= {f"source {name}": source for name, source in self.sources.items()}
        return {key: str(one) for key, one in data.items() if isinstance(one, str | Path)}
