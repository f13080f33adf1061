"""Office-31 (Saenko, Kulis, Fritz and Darrell, ECCV 2010)."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import file_digest
from transfer_risk.datasets.fetch import download, extract

log = logging.getLogger(__name__)

DOMAINS = ("amazon", "dslr", "webcam")
ARCHIVE = "office31.tar.gz"
MIRROR_VARIABLE = "TRANSFER_RISK_MIRROR"
DIGEST = "026adac594ebe39ce4b3efaf7eabbcb45e411e42cbd60ac586c3c7dc8967510b"
URLS = (
    "https://github.com/syorami/DDC-transfer-learning/archive/"
    "9090f7fdd7c149c6158c5145b516abee97bb0944.tar.gz",
    "https://drive.usercontent.google.com/download?id=0B4IapRTv9pJ1WGZVd1VDMmhwdlE"
    "&resourcekey=0-gNMHVtZfRAyO_t2_WrOunA&export=download&confirm=t",
)

_IMAGE = re.compile(rf"(?:.*/)?({'|'.join(DOMAINS)})/images/(\w+)/(frame_\d+\.jpg)")


def _place(name: str) -> str | None:
    match = _IMAGE.fullmatch(name)
    return "/".join(match.groups()) if match else None


def images_digest(folder: Path) -> str:
    """Equal `find . -name '*.jpg' | LC_ALL=C sort | xargs sha256sum | sha256sum` in `folder`."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.jpg"))
    listing = "".join(f"{file_digest(folder / name)}  ./{name}\n" for name in names)
    return hashlib.sha256(listing.encode()).hexdigest()


def _unpack(archive: Path, folder: Path, digest: str) -> None:
    try:
        extract(archive, folder, _place)
        found = images_digest(folder)
        if found != digest:
            raise InputError(f"its images have the digest {found}, not {digest}")
    except InputError:
        for domain in DOMAINS:
            shutil.rmtree(folder / domain, ignore_errors=True)
        raise


def write_office31(folder: Path, urls: Sequence[str] = URLS, digest: str = DIGEST) -> None:
    """Fill the scratch folder with verified `<domain>/<class>/frame_NNNN.jpg` files."""
    cure = (
        f"Download Office-31 as a .tar.gz that holds <domain>/images/<class>/, save it as "
        f"{ARCHIVE} in any folder, and set {MIRROR_VARIABLE} to that folder."
    )
    if mirror := os.environ.get(MIRROR_VARIABLE):
        archive = Path(mirror).expanduser() / ARCHIVE
        if archive.is_file():
            try:
                return _unpack(archive, folder, digest)
            except InputError as error:
                raise InputError(f"Cannot use {archive}: {error}.\n{cure}") from None
        log.warning("There is no %s, so Office-31 will be downloaded.", archive)
    failures = []
    archive = folder / ARCHIVE
    for url in urls:
        try:
            download(url, archive)
            return _unpack(archive, folder, digest)
        except InputError as error:
            failures.append(f"  {url}\n    {error}")
        finally:
            archive.unlink(missing_ok=True)
    raise InputError("\n".join(["Could not get Office-31 from:", *failures, cure]))
