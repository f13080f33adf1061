"""What the public functions share in taking their arguments."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.core.storage import require_writable
from transfer_risk.data.names import MODEL_PREFIX, name_all
from transfer_risk.engine.sources import SourceData
from transfer_risk.methods.model import Model, load_model

Sources = Sequence[SourceData] | Mapping[str, SourceData] | None
ModelLike = Model | str | Path


def named(sources: Sources) -> dict[str, SourceData]:
    return {} if sources is None else name_all(sources)


def with_plan(settings: SettingsLike, **choices: object) -> Settings:
    """Return the settings with these keys of `plan`, where they are given."""
    values = Settings.of(settings).model_dump(exclude_unset=True)
    given = {key: value for key, value in choices.items() if value is not None}
    return Settings.parse(values | {"plan": values.get("plan", {}) | given})


def files_among(values: Iterable[object]) -> list[Path]:
    """Return the files that models or weights were given as."""
    texts = [str(v).removeprefix(MODEL_PREFIX) for v in values if isinstance(v, str | Path)]
    return [Path(name).expanduser() for text in texts for name in (text, text.rsplit("@", 1)[0])]


def output_paths(inputs: Sequence[Path], *paths: str | Path | None) -> list[Path | None]:
    """Check the paths to write to before the work. None of them may be an input, or each other."""
    checked = [None if path is None else Path(path).expanduser() for path in paths]
    wanted = [path.resolve() for path in checked if path]
    if len(set(wanted)) < len(wanted):
        raise InputError(f"Two outputs would both be written to {wanted[0]}. Name them apart.")
    for path in filter(None, checked):
        require_writable(path, inputs)
    return checked


def as_model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else load_model(str(model).removeprefix(MODEL_PREFIX))
