"""Decide once what each column of a task is, and read later examples by that decision.

pandas takes half a second to load, so it is imported only for data that has columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.core.wording import did_you_mean
from transfer_risk.data.headers import NO_GROUP, plain
from transfer_risk.data.schema import Schema
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.links import linked
from transfer_risk.outcomes.registry import find_outcome

_ROLES = ("id", "group", "time")


def _named(chosen: ColumnSettings) -> dict[str, tuple[str, str]]:
    """Return the kind that the user gave each column, and the flag that did so."""
    found = {
        title: (role, f"--{role}-column (columns.{role} in params.yaml)")
        for role in _ROLES
        if (title := getattr(chosen, role)) and (role, title) != ("group", NO_GROUP)
    }
    flag = "--column (columns.kinds in params.yaml)"
    return found | {title: (kind, flag) for title, kind in chosen.kinds.items()}


def _given_kinds(data: Dataset, chosen: ColumnSettings) -> dict[str, str]:
    kinds, ignored = {}, set(map(plain, chosen.ignore))
    for name, (kind, flag) in _named(chosen).items():
        if (title := data.title_like(name)) is None:
            hint = did_you_mean(name, data.titles)
            raise InputError(f"{data.name} has no column named {name!r}.{hint} Check {flag}.")
        if title in data.beside and kind not in (*_ROLES, "ignore") and plain(title) not in ignored:
            raise InputError(
                f"{title!r} is no input of {data.name}, so it cannot be a {kind}. Name the inputs "
                "with --input-column."
            )
        kinds[title] = kind
    if len(times := Schema(kinds).titles("time")) > 1:
        raise InputError(f"{times[0]!r} and {times[1]!r} are both named as the time. Keep one.")
    return kinds


def find_roles(
    domains: Sequence[Dataset], chosen: ColumnSettings
) -> tuple[dict[str, str], list[str]]:
    """Return the kinds that the user gave, those of the identifiers and groups, and any doubts."""
    kinds = _given_kinds(domains[0], chosen)
    if not (titles := [title for title in domains[0].titles if title not in kinds]):
        return kinds, []
    from transfer_risk.modalities.tables.roles import Roles

    roles = Roles(domains, titles, with_groups=not (chosen.group or "group" in kinds.values()))
    return kinds | roles.kinds, roles.warnings


def _inputs(
    domains: Sequence[Dataset], kinds: dict[str, str], chosen: ColumnSettings
) -> tuple[list[Any], list[str]]:
    """Return a table's inputs before they are fitted, with the time marked among them."""
    from transfer_risk.modalities.tables.columns import Date, Number
    from transfer_risk.modalities.tables.kinds import find_kinds
    from transfer_risk.modalities.tables.roles import find_time

    columns, warnings = find_kinds(domains, kinds, chosen)
    dates = [one for one in columns if isinstance(one, Date) and one.title not in kinds]
    time = next(iter(Schema(kinds).titles("time")), None) or find_time(domains[0], dates)
    return [
        replace(one, is_time=True) if isinstance(one, Number) and one.title == time else one
        for one in columns
    ], warnings


def _with_table(
    domains: Sequence[Dataset], kinds: dict[str, str], chosen: ColumnSettings
) -> tuple[list[Dataset], dict[str, str], list[str]]:
    """The links come before the fit, since a category must be shared by three units."""
    from transfer_risk.modalities.tables.columns import describe
    from transfer_risk.modalities.tables.copies import copy_keys
    from transfer_risk.modalities.tables.fitting import fit_columns

    columns, warnings = _inputs(domains, kinds, chosen)
    domains = linked(domains, Schema(kinds), copy_keys(domains, columns), chosen.id)
    columns, more = fit_columns(domains, columns)
    if not columns:
        problem = f"{domains[0].name} has no column to learn from. Add one, or more rows."
        raise InputError(" ".join([problem, *warnings, *more]))
    fitted = tuple(map(describe, columns))
    found = {one["title"]: "time" if one.get("is_time") else one["kind"] for one in fitted}
    roles = {title: kind for title, kind in kinds.items() if kind in _ROLES}
    others = [title for title in domains[0].titles if title not in roles]
    kinds = roles | {title: found.get(title, "ignore") for title in others}
    return [replace(data, columns=fitted) for data in domains], kinds, [*warnings, *more]


def _outcome(domains: Sequence[Dataset], chosen: str) -> tuple[str, list[str]]:
    """A person's measurement counts once, however many rows repeat it."""
    pairs = {
        pair
        for data in domains
        for pair in zip(data.about["unit"].tolist(), data.label_texts, strict=True)
    }
    labels = (label for _, label in pairs)
    outcome, warnings = find_outcome(chosen, labels, domains[0].modality.has_columns)
    return outcome.name, warnings


def with_schema(data: Dataset, schema: Schema) -> Dataset:
    """Give each example its `id`, `group` and `time`, as far as it has those columns."""
    about = {key: cells for key, cells in data.about.items() if key not in _ROLES}
    for role in _ROLES:
        found = (data.column(title) for title in schema.titles(role))
        if (cells := next((one for one in found if one is not None), None)) is not None:
            about[role] = cells
    return replace(data, schema=schema, about=about)


def decide(domains: Sequence[Dataset], chosen: ColumnSettings) -> tuple[list[Dataset], list[str]]:
    """Return the domains, with the target first, under their schema. Also return its doubts."""
    kinds, warnings = find_roles(domains, chosen)
    domains = [with_schema(data, Schema(kinds)) for data in domains]  # errors name the identifier
    if domains[0].modality.has_columns:
        domains, kinds, more = _with_table(domains, kinds, chosen)
        warnings += more
    else:
        domains = linked(domains, Schema(kinds), None, chosen.id)
    outcome, more = _outcome(domains, chosen.outcome)
    return [with_schema(data, Schema(kinds, outcome)) for data in domains], [*warnings, *more]


def as_stored(data: Dataset, schema: Schema, chosen: ColumnSettings) -> Dataset:
    """Read new examples by a model's schema.

    A column that the model never saw may still name the rows or groups, which changes no answer.
    """
    named: Mapping[str, str] = {title: kind for title, (kind, _) in _named(chosen).items()}
    roles = {title: kind for title, kind in named.items() if kind in _ROLES}
    kinds = roles | {title: kind for title, kind in schema.kinds.items() if title not in roles}
    if chosen.group == NO_GROUP:
        kinds = {title: "ignore" if kind == "group" else kind for title, kind in kinds.items()}
    known = set(map(plain, kinds))
    if unknown := [title for title in data.beside if plain(title) not in known]:
        from transfer_risk.modalities.tables.roles import Roles

        kinds |= Roles([data], unknown, not (chosen.group or "group" in kinds.values())).kinds
    return with_schema(data, replace(schema, kinds=kinds))
