"""The errors that are shown to users as a message, without a traceback."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class TransferRiskError(Exception):
    """Base of every error that this library raises on purpose."""


class InputError(TransferRiskError, ValueError):
    """A file, a setting or an array cannot be used. The message names it and the cure."""


class SolverError(TransferRiskError, RuntimeError):
    """A solver or a training run ended without a result that can be trusted."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest choice, or nothing."""
    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


class _ConsoleFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        return prefix + record.getMessage()


@contextmanager
def console() -> Iterator[None]:
    """Send the library's log to stderr, and turn its errors into one message and exit status 2."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_ConsoleFormatter())
    log = logging.getLogger("transfer_risk")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except (TransferRiskError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        log.removeHandler(handler)
