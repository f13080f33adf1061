"""Fingerprints of a study's inputs that DVC cannot follow."""

from importlib.metadata import version
from pathlib import Path

from transfer_risk.data.listing import list_images
from transfer_risk.data.names import HUB_PREFIX
from transfer_risk.data.storage import file_digest, fingerprint
from transfer_risk.study import LIBRARY, pipeline_folder


def _digests(paths: list[Path]) -> str:
    return fingerprint([file_digest(path) if path.is_file() else None for path in paths])


def library_stamp() -> dict[str, str]:
    """The code counts as well as the version, which an install from Git may not change."""
    files = sorted(
        path
        for path in LIBRARY.rglob("*")
        if path.is_file()
        and not {"__pycache__", "_pipeline"} & set(path.relative_to(LIBRARY).parts)
    )
    files += sorted((pipeline_folder() / "stages").rglob("*.py"))
    return {"version": version("transfer-risk"), "code": _digests(files)}


def weights_stamp(origin: str) -> dict[str, str]:
    return {"file": _digests([] if origin.startswith(HUB_PREFIX) else [Path(origin).expanduser()])}


def images_stamp(location: Path | None) -> dict[str, str]:
    """Cover the images that a manifest lists, or that lie behind links."""
    if location is None:
        return {"outside": _digests([])}
    listing, inside = list_images(location), location.resolve()
    outside = [
        name
        for name in listing.names
        if location.is_file() or (listing.root / name).resolve() != inside / name
    ]
    return {"outside": fingerprint(outside, _digests([listing.root / name for name in outside]))}
