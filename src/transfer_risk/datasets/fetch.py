"""Download an archive and take only the wanted files from it."""

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path

import requests
from tqdm import tqdm

from transfer_risk.core.errors import InputError

_TIMEOUTS = (10, 30)  # seconds to connect, and between bytes
_LARGEST_MEMBER = 50 * 2**20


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
