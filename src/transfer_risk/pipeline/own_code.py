"""A user's function, named as MODULE:FUNCTION or FILE.py:FUNCTION, and the files behind it."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transfer_risk.core.errors import InputError, failure_text
from transfer_risk.core.storage import fingerprint, text_digest
from transfer_risk.core.wording import did_you_mean
from transfer_risk.pipeline.imports import imports_in


def _parts(address: str) -> tuple[Path, str, str]:
    """Return the folder to import from, the module and the function."""
    place, _, function = address.rpartition(":")
    file = Path(place).expanduser()
    folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), place)
    if not (all(module.split(".")) and function.isidentifier()):
        raise InputError(f"A score's function is {address!r}. Write it as in my_scores:margin.")
    return folder, module, function


def _not_found(address: str) -> InputError:
    return InputError(
        f"The score {address} has no file here, and no installed module. Check its name. A queued "
        "experiment has only the files that Git knows, so `git add` it first."
    )


def load_function(address: str) -> Callable[..., Any]:
    folder, module, function = _parts(address)
    if (home := str(folder.absolute())) not in sys.path:
        sys.path.insert(0, home)
    try:
        loaded = import_module(module)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise _not_found(address) from None
        raise InputError(f"Importing {module} raised {failure_text(error)} Correct it.") from error
    if not callable(found := getattr(loaded, function, None)):
        hint = did_you_mean(function, vars(loaded))
        file = getattr(loaded, "__file__", None) or module
        raise InputError(f"{file} has no function {function!r}.{hint} Check the score {address}.")
    return found


def _files_under(place: Path) -> list[Path]:
    """Return a top-level module's file, or every module of a package."""
    files = [place.with_name(f"{place.name}.py"), *place.rglob("*.py")]
    return sorted(filter(Path.is_file, files))


def _local_files(folder: Path, package: str) -> set[Path]:
    """Follow the imports of the user's other files, and not those of any library."""
    seen, waiting = set[Path](), set(_files_under(folder / package))
    while waiting:
        seen.add(file := waiting.pop())
        try:
            modules = imports_in(ast.parse(file.read_bytes()))
        except SyntaxError as error:
            raise InputError(
                f"{file}, line {error.lineno or 1}: {error.msg}. Correct it, and save it as UTF-8."
            ) from None
        for module in modules:
            waiting |= set(_files_under(folder / module.partition(".")[0])) - seen
    return seen


def code_digest(root: Path, address: str) -> str | None:
    """Return a digest of the function's code, or None if it is absent. None of it is run."""
    folder, module, _ = _parts(address)
    package = module.partition(".")[0]
    files = _local_files(root / folder, package)
    if not files and (spec := find_spec(package)):
        places = spec.submodule_search_locations or [str(Path(str(spec.origin)).with_name(package))]
        files = {file for place in places for file in _files_under(Path(place))}
    return fingerprint(sorted(map(text_digest, files))) if files else None


def require_code(address: str) -> None:
    if code_digest(Path(), address) is None:
        raise _not_found(address)
