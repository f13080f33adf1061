"""The errors that are shown to users as a message, without a traceback."""

import io
import logging
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class TransferRiskError(Exception):
    """Base of every error that this library raises on purpose."""


class InputError(TransferRiskError, ValueError):
    """A file, a setting or an array cannot be used. The message names it and the cure."""


class BadRow(InputError):
    """An error in a row, whose place only the caller can name."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


class SolverError(TransferRiskError, RuntimeError):
    """A solver or a training run ended without a result that can be trusted."""


def missing_extra(work: str, extra: str) -> InputError:
    return InputError(
        f"{work} needs the extra {extra!r}. Install transfer-risk again with it, as in "
        f"`pip install '.[{extra}]'` in a clone."
    )


def require_installed(work: str, *modules: str) -> None:
    """A light install leaves out the large libraries."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise InputError(
            f"{work} needs {missing[0]}, which the light install leaves out. Run `pip install .` "
            "in a clone for the whole install."
        )


def failure_text(error: BaseException) -> str:
    """Say what went wrong in a user's code, and on which line of the file that was called."""
    _, *frames = traceback.extract_tb(error.__traceback__)
    frames = [one for one in frames if "importlib" not in one.filename]
    lines = [one.lineno for one in frames if one.filename == frames[0].filename]
    place = f" in {frames[0].filename}, line {lines[-1]}" if frames else ""
    return f"{type(error).__name__}{place}: {str(error).rstrip('.')}."


def log_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        logging.getLogger("transfer_risk").warning("%s", warning)


class _ConsoleFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        return prefix + record.getMessage()


@contextmanager
def console() -> Iterator[None]:
    """Send the library's log to stderr, and turn its errors into one message and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal may lack some letters of a name
            stream.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_ConsoleFormatter())
    log = logging.getLogger("transfer_risk")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except BrokenPipeError:  # as when the output goes to `head`
        raise SystemExit(141) from None
    except MemoryError:
        print("error: the memory ran out. Use fewer examples, or a smaller size.", file=sys.stderr)
        raise SystemExit(2) from None
    except (TransferRiskError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        log.removeHandler(handler)
