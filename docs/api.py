"""Print the API reference, from the docstrings. `make docs` writes it to api.md."""

import dataclasses
import inspect
import re

import transfer_risk

INTRODUCTION = """# API reference

`make docs` generates this page from the docstrings. Every name is in the package `transfer_risk`.
[Data](inputs.md#in-python) can take many forms, and `settings` has the sections
of [`params.yaml`](params.md). Bad input raises `InputError`, and a solver that stops short raises
`SolverError`."""


def signature(name: str, value: object) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    defaults = [
        parameter.replace(default=...)
        if "<" in repr(parameter.default) and parameter.default is not parameter.empty
        else parameter
        for parameter in parameters
    ]
    return f"{name}{inspect.Signature(defaults)}".replace("Ellipsis", "...")


def describe(value: object) -> str:
    """Return the docstring without its examples, which the source keeps."""
    text = (inspect.getdoc(value) or "").split("\n\n>>>")[0]
    text, _, arguments = text.partition("Args:\n")
    return text + re.sub(r"(?m)^    (\w+):", r"- `\1`:", arguments).replace(8 * " ", "  ")


def entry(name: str) -> str:
    value = getattr(transfer_risk, name)
    parts = [f"### {name}"]
    if inspect.isfunction(value) or dataclasses.is_dataclass(value) or "__init__" in vars(value):
        parts.append(f"```python\n{signature(name, value)}\n```")
    parts.append(describe(value))
    for key, member in vars(value).items():
        function = getattr(member, "__func__", member)
        if (
            key[0] != "_"
            and inspect.isfunction(function)
            and function.__doc__
            and "transfer_risk" in function.__module__
        ):
            summary = " ".join(describe(function).split())
            parts.append(f"- `{signature(key, getattr(value, key))}`: {summary}")
    return "\n\n".join(parts)


def reference() -> str:
    names = sorted(transfer_risk.__all__)
    functions, classes = ([n for n in names if n[0].isupper() == upper] for upper in (False, True))
    parts = [
        INTRODUCTION,
        "## Functions",
        *map(entry, functions),
        "## Classes",
        *map(entry, classes),
    ]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(reference())
