"""The benchmark's images, clean and corrupted, as features and pixel distances."""

import io
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from transfer_risk.data.cache import Cache
from transfer_risk.data.decoding import decode
from transfer_risk.data.listing import list_images
from transfer_risk.data.storage import Format, fingerprint, read_arrays, read_header, write_arrays
from transfer_risk.datasets import digits, office31
from transfer_risk.datasets.fetch import extract
from transfer_risk.datasets.install import install_dataset
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.runtime import resolve_runtime
from transfer_risk.encoders.weights import find_backbone
from transfer_risk.errors import InputError
from transfer_risk.jobs.parallel import map_in_threads
from transfer_risk.ot.pixels import pixel_cost
from transfer_risk.settings import FeatureSettings

FOLDER = Path("artifacts", "quality")
BANK = Format("bank", 1)
SIZE = 160
PER_CLASS = 60
BACKBONES = ("resnet18", "resnet50")
# Office-31 and Office-Caltech-10 share images, so they are one family.
FAMILIES = {"office": (*office31.DOMAINS, "caltech"), "digits": digits.DOMAINS}
CORRUPTIONS = ("noise", "blur", "jpeg", "occlusion")  # one for each domain of a family


@dataclass(frozen=True)
class Bank:
    """One row per image of a family. Corrupted copies have rows of their own."""

    domains: np.ndarray
    corrupted: np.ndarray
    classes: np.ndarray
    digests: np.ndarray
    features: dict[str, np.ndarray]
    pixel_costs: np.ndarray


def corrupt(pixels: np.ndarray, kind: str, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    if kind == "noise":
        return np.clip(pixels + rng.normal(0, 25, pixels.shape), 0, 255).astype(np.uint8)
    image = Image.fromarray(pixels.transpose(1, 2, 0))
    if kind == "blur":
        image = image.filter(ImageFilter.GaussianBlur(SIZE / 64))
    elif kind == "jpeg":
        image.save(saved := io.BytesIO(), "JPEG", quality=6)
        image = Image.open(saved)
    else:
        left, top = rng.integers(0, SIZE * 6 // 10, 2).tolist()
        image.paste("grey", (left, top, left + SIZE * 4 // 10, top + SIZE * 4 // 10))
    return np.asarray(image).transpose(2, 0, 1)


def _place_caltech(name: str) -> str | None:
    match = re.fullmatch(r"caltech/(\w+)/(\w+\.jpg)", name.replace("backpack", "back_pack"))
    return "/".join(match.groups()) if match else None


def _install(family: str, folder: Path) -> None:
    if family == "digits":
        return digits.write_digits(folder, PER_CLASS)
    archive = Path(os.environ.get(office31.MIRROR_VARIABLE, "."), "caltech10.tar.gz")
    if not archive.is_file():
        raise InputError(
            f"There is no {archive}. Pack the Caltech domain of Office-Caltech-10 as "
            f"caltech/<class>/*.jpg, and set {office31.MIRROR_VARIABLE} to the archive's folder."
        )
    install_dataset("office31", folder)
    extract(archive, folder / "caltech", _place_caltech)


def _build(family: str, path: Path) -> None:
    folder = FOLDER / "images" / family
    _install(family, folder)
    rows, images = [], []
    for domain, kind in zip(FAMILIES[family], CORRUPTIONS, strict=True):
        listing, seen = list_images(folder / domain), dict[str | None, set[str]]()
        decoded = map_in_threads(lambda file: decode(file, SIZE), listing.paths)
        for label, pixels in zip(listing.labels, decoded, strict=True):
            digest, known = fingerprint(pixels), seen.setdefault(label, set())
            if digest not in known and len(known) < PER_CLASS:
                known.add(digest)
                images += [pixels, corrupt(pixels, kind, len(rows))]
                rows += [(domain, False, label, digest), (domain, True, label, f"{digest}-{kind}")]
    stack, runtime = np.stack(images), resolve_runtime(FeatureSettings())
    columns = ("domains", "corrupted", "classes", "digests")
    header = dict(zip(columns, zip(*rows, strict=True), strict=True))
    arrays = {}
    for name in BACKBONES:
        extractor = Extractor(find_backbone(f"hf:timm/{name}.a1_in1k"), runtime, Cache(FOLDER))
        arrays[name] = extractor.features(header["digests"], lambda: stack)
    arrays["pixel_costs"] = pixel_cost(stack, stack).astype(np.float32)
    write_arrays(path, BANK, arrays, header)


@cache
def load_bank(family: str) -> Bank:
    path = FOLDER / f"{family}.safetensors"
    if not path.exists():
        _build(family, path)
    arrays = read_arrays(path)
    columns = {name: np.array(values) for name, values in read_header(path, BANK).items()}
    return Bank(**columns, pixel_costs=arrays.pop("pixel_costs"), features=arrays)
