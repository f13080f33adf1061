"""Find the images of a folder or a manifest, and their labels."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from transfer_risk.data.decoding import is_image
from transfer_risk.data.manifest import read_manifest
from transfer_risk.errors import InputError

log = logging.getLogger(__name__)

_CLUTTER = {"__macosx", "@eadir", "$recycle.bin", "__pycache__", "thumbs.db"}
_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}


@dataclass(frozen=True)
class Listing:
    """Image files, named relative to `root`. An unlabelled image has the label None."""

    origin: Path
    root: Path
    names: tuple[str, ...]
    labels: tuple[str | None, ...]

    @property
    def paths(self) -> list[Path]:
        return [self.root / name for name in self.names]


def _children(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and path.name.casefold() not in _CLUTTER
    )


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # a link that loops back
        return
    for path in _children(folder):
        if path.is_dir():
            yield from _walk(path, ancestors | {real})
        elif (path.is_file() or path.is_symlink()) and is_image(path):
            yield path


def _folder_labels(root: Path, names: list[Path]) -> list[str | None]:
    """Label by top-level folder, looking through wrappers such as `amazon/images/<class>`."""
    level = 0
    while len({name.parts[level] for name in names}) == 1 and all(
        len(name.parts) > level + 2 for name in names
    ):
        level += 1
    parent = root.joinpath(*names[0].parts[:level])
    if level:
        log.info("Taking the folders in %s as the classes.", parent)
    labels = [name.parts[level] if len(name.parts) > level + 1 else None for name in names]
    classes = {label for label in labels if label is not None}
    if len(classes) > 1 and {label.casefold() for label in classes} <= _SPLIT_NAMES:
        raise InputError(
            f"The folders in {parent} ({', '.join(sorted(classes))}) look like splits, not "
            "classes. Give one of them, or a CSV manifest."
        )
    folders = [path.name for path in _children(parent) if path.is_dir()]
    if empty := [name for name in folders if name not in classes]:
        log.warning("%s has class folders with no images: %s.", parent, ", ".join(empty))
    return labels


def list_images(location: str | Path, labelled: bool = True) -> Listing:
    """List a folder of images or a CSV manifest. With `labelled` false, labels are ignored."""
    origin = Path(location).expanduser()
    labels: list[str | None]
    if origin.is_dir():
        root = origin
        found = [path.relative_to(root) for path in _walk(root, frozenset())]
        names = [name.as_posix() for name in found]
        labels = _folder_labels(root, found) if labelled and found else []
    elif origin.is_file():
        root = origin.parent
        rows = read_manifest(origin)
        names, labels = [name for name, _ in rows], [label for _, label in rows]
    else:
        raise InputError(f"There is no folder or CSV manifest at {origin}. Check the path.")
    if not names:
        raise InputError(f"{origin} holds no images. Add JPEG, PNG, WebP, TIFF or BMP files.")
    return Listing(origin, root, tuple(names), tuple(labels if labelled else [None] * len(names)))
