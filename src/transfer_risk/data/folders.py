"""Find the files of a folder, the images among them, and the labels of its class folders."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from transfer_risk.core.errors import InputError
from transfer_risk.data import limits
from transfer_risk.data.labels import UNLABELLED_NAME

log = logging.getLogger(__name__)
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")
_READABLE = "jpg jpeg jpe jfif png webp tif tiff bmp gif avif ppm pgm pbm jp2 heic heif hif"
RAW = "dng cr2 cr3 nef arw orf raf rw2"
UNREADABLE = f"jxl svg psd exr dcm tga ico {RAW}"
HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")
_CLUTTER = {"__macosx", "@eadir", "$recycle.bin", "__pycache__", "thumbs.db"}
_SPLIT_WORDS = "train training val valid validation dev eval test testing pred holdout"
_MASK_FOLDER = re.compile(r"(masks?|labels?|annotations?|segmentations?|gt)", re.IGNORECASE)


def suffix_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def has_image_suffix(path: Path) -> bool:
    return suffix_of(path) in f"{_READABLE} {UNREADABLE}".split()


def is_image(path: Path) -> bool:
    """Whether the name or the content says that this is an image, readable or not."""
    if has_image_suffix(path):
        return True
    try:
        with path.open("rb") as file:
            if file.read(12)[4:] not in HEIF_BRANDS:
                Image.open(file, formats=FORMATS)
    except (Image.DecompressionBombError, FileNotFoundError, PermissionError):
        return True  # reported when it is decoded
    except (OSError, ValueError):
        return False
    return True


def _children(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = [e for e in entries if e.name[0] != "." and e.name.casefold() not in _CLUTTER]
    return sorted(shown, key=lambda entry: entry.name)


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # a link that loops back
        return
    if len(ancestors) > limits.FOLDER_DEPTH:
        raise InputError(f"{folder} lies more than {limits.FOLDER_DEPTH} folders deep. Move it up.")
    for entry in _children(folder):
        path = folder / entry.name
        if entry.is_dir():
            yield from _walk(path, ancestors | {real})
        elif entry.name.endswith(".dvc") and not path.with_suffix("").exists():
            raise InputError(f"{path} stands for data that is not here. Run `dvc pull`.")
        elif entry.is_file() or entry.is_symlink():
            yield path


def find_files(folder: Path) -> list[Path]:
    return list(_walk(folder, frozenset()))


def find_images(folder: Path) -> list[Path]:
    return list(filter(is_image, find_files(folder)))


def _is_split(name: str) -> bool:
    return bool(set(re.findall(r"[a-z]+", name.casefold())) & set(_SPLIT_WORDS.split()))


def _require_classes(parent: Path, folders: set[str]) -> None:
    """Refuse folders that hold a data set's splits, or its segmentation masks."""
    splits = sorted(filter(_is_split, folders))
    trains = [name for name in splits if "train" in name.casefold()]
    if len(splits) > 1 and (len(splits) == len(folders) or 0 < len(trains) < len(splits)):
        raise InputError(
            f"The folders in {parent} ({', '.join(splits)}) look like splits, not classes. Give "
            "one of them, or a CSV manifest."
        )
    for masks in filter(_MASK_FOLDER.fullmatch, folders):
        for images in filter(re.compile(r"(?i)(images?|imgs?)").fullmatch, folders):
            raise InputError(
                f"The folders {images} and {masks} in {parent} look like images and their masks, "
                "not classes. Give a folder of class folders, or a CSV manifest."
            )


def folder_labels(root: Path, names: list[Path], kind: str) -> tuple[list[str | None], list[str]]:
    """Return labels by top-level folder, and any warning.

    Wrappers such as `amazon/images/<class>` are looked through.
    """
    level = 0
    while len({name.parts[level] for name in names}) == 1 and all(
        len(name.parts) > level + 2 for name in names
    ):
        level += 1
    parent = root.joinpath(*names[0].parts[:level])
    if level:
        log.info("Taking the folders in %s as the classes.", parent)
    labels = [name.parts[level] if len(name.parts) > level + 1 else None for name in names]
    found = set(filter(None, labels))
    folders = [entry.name for entry in _children(parent) if entry.is_dir()]
    empty = ", ".join(name for name in folders if name not in found)
    warnings = [f"{parent} has class folders with no {kind}: {empty}."] if empty else []
    loose = set(filter(UNLABELLED_NAME.fullmatch, found))
    _require_classes(parent, found - loose)
    return [None if label in loose else label for label in labels], warnings
