"""Download and verify Office-31 (Saenko, Kulis, Fritz and Darrell, ECCV 2010)."""

import gzip
import hashlib
import logging
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import requests
from tqdm import tqdm

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import file_digest

log = logging.getLogger(__name__)
_TIMEOUTS = (10, 30)  # seconds to connect, and between bytes
_LARGEST_MEMBER = 50 * 2**20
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


def download(url: str, path: Path) -> None:
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUTS) as response:
            response.raise_for_status()
            if "html" in response.headers.get("Content-Type", ""):
                raise InputError("the server sent an HTML page in place of the archive")
            size = int(response.headers.get("Content-Length", 0)) or None
            with (
                path.open("wb") as file,
                tqdm(
                    desc="Downloading", total=size, unit="B", unit_scale=True, disable=None
                ) as bar,
            ):
                for chunk in response.iter_content(2**16):
                    bar.update(file.write(chunk))
    except requests.HTTPError as error:
        raise InputError(f"the server refused ({error})") from None
    except requests.RequestException as error:
        raise InputError(f"the connection failed ({type(error).__name__})") from None


def extract(archive: Path, folder: Path, rename: Callable[[str], str | None]) -> None:
    """Write each regular file to `folder / rename(name)`, and skip those renamed to None.

    The archive's own paths, links and modes are never used, so it cannot write elsewhere.
    """
    try:
        with tarfile.open(archive, "r|gz") as members:
            for member in members:
                name = rename(member.name)
                if name is None or not member.isfile() or member.size > _LARGEST_MEMBER:
                    continue
                content = members.extractfile(member)
                assert content is not None
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"it is not a whole .tar.gz archive ({error}), but perhaps an HTML page or a part"
        ) from None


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
