"""Limits on what is read. docs/inputs.md lists them."""

from pathlib import Path

from transfer_risk.core.errors import InputError

IMAGE_PIXELS = 80_000_000
IMAGE_METADATA_BYTES = 64 * 2**20
FOLDER_DEPTH = 64
TABLE_BYTES = 2 * 2**30
ARRAY_BYTES = 64 * 2**30  # once unpacked
CELL_CHARACTERS = 10_000_000
PARAMS_BYTES = 2**20
PARAMS_VALUES = 100_000


def require_size(path: Path, limit: int, size: int | None = None) -> None:
    """Refuse a file that is larger than `limit`, or whose unpacked `size` is."""
    if (path.stat().st_size if size is None else size) > limit:
        raise InputError(
            f"{path} is larger than the limit of {limit / 2**20:,.0f} MB for its kind. Check the "
            "path, or split the file."
        )
