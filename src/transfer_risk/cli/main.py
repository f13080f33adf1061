"""The transfer-risk command."""

import io
import json
import os
import sys
from collections.abc import Sequence

from transfer_risk.cli.parser import build_parser
from transfer_risk.core.errors import console


def _send_utf8() -> None:
    """A CSV that is sent to a file must read back, whatever the terminal's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0, or 1 for a refused change or a drift. A user's mistake exits with 2."""
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(version("transfer-risk"))
        return 0
    if arguments.command is None:
        parser.error("give a command; --help lists them")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if getattr(arguments, "ray", None):
        from transfer_risk.core.jobs import RAY_VARIABLE

        os.environ[RAY_VARIABLE] = arguments.ray

    with console():
        from transfer_risk.cli import commands

        if arguments.command in ("predict", "label-next") and not sys.stdout.isatty():
            _send_utf8()
        data, text = getattr(commands, arguments.command.replace("-", "_"))(arguments)
        if arguments.json and data is not None:
            text = json.dumps(data, indent=2, allow_nan=False)
        if text:
            print(text, flush=True)
    return int(bool(data and data.get("problems")))
