"""Atomic, versioned files. Nothing here is a pickle."""

import errno
import hashlib
import json
import os
import platform
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from transfer_risk.core.errors import InputError

# One key, because safetensors writes several in a random order, which would change the hash.
_HEADER_KEY = "transfer_risk"
_CHECKSUM_KEY = "checksum"
# Safetensors refuses a header of 100 MB, so a long one is stored as an array of bytes.
LARGEST_HEADER = 30_000_000
_HOST = hashlib.sha256(platform.node().encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Format:
    """A kind of stored file, and the newest version of it that this release knows."""

    name: str
    version: int
    has_checksum: bool = False

    def stamp(self, content: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "format_version": self.version, **content}

    def check(self, content: Any, path: Path) -> dict[str, Any]:
        if not isinstance(content, dict) or content.get("format") != self.name:
            raise InputError(f"{path} is not a transfer-risk {self.name} file. Check the path.")
        if not isinstance(content.get("format_version"), int):
            raise InputError(f"{path} is damaged, since it names no version. Copy it again.")
        if content["format_version"] > self.version:
            raise InputError(
                f"{path} has {self.name} format {content['format_version']}, and this release "
                f"reads up to {self.version}. Upgrade transfer-risk."
            )
        return {key: value for key, value in content.items() if not key.startswith("format")}


def require_disk(folder: Path, needed: int, work: str) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{work} needs {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Free some space, or lower the image size."
        )


def _is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device, which cannot be replaced."""
    descriptor = path.is_relative_to("/dev/fd") or str(path) in ("/dev/stdout", "/dev/stderr")
    return descriptor or (path.exists() and not path.is_file() and not path.is_dir())


def require_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Check a path to write to before the work, and refuse one that is among the inputs."""
    if _is_stream(path):
        return
    if path.is_file():
        if any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is an input, and would be overwritten. Give another name.")
        if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise InputError(f"{path} is read-only. Make it writable, or give another name.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write the file {path}. Give a file name in a writable folder.")


def _remove_orphans(folder: Path) -> None:
    """A killed process leaves its unfinished file, whose name says which process it was."""
    for file in folder.glob(f".{_HOST}-*-*.partial"):
        import psutil

        process = file.name.split("-")[1]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            file.unlink(missing_ok=True)


def write_error(path: Path, error: OSError) -> InputError:
    """Windows denies access to a file that another program holds open."""
    cure = "Check the drive"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        cure = "Free some space"
    elif error.errno in (errno.EACCES, errno.EPERM, errno.EBUSY, errno.ETXTBSY):
        cure = "Close any program that has it open, check its permissions"
    return InputError(
        f"Cannot write {path} ({error.strerror or error}). {cure}, or give another path."
    )


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes.

    A link is written through, and an existing file keeps its permissions.
    """
    require_writable(path)
    try:
        if _is_stream(path):
            yield path
            return
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        _remove_orphans(real.parent)
        partial = real.with_name(f".{_HOST}-{os.getpid()}-{uuid.uuid4().hex}.partial")
        try:
            yield partial
            with suppress(OSError):  # it may be new, and some drives have no permissions
                shutil.copymode(real, partial)
            partial.replace(real)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise write_error(path, error) from None


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "surrogateescape"))


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Restore or remake it.") from None


def _checksum(arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def write_arrays(
    path: Path, kind: Format, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]
) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = json.loads(json.dumps(header))  # as it will be read
    if kind.has_checksum:
        header[_CHECKSUM_KEY] = _checksum(contiguous, header)
    text = json.dumps(kind.stamp(header))
    if len(text) > LARGEST_HEADER:
        contiguous[_HEADER_KEY], text = np.frombuffer(text.encode(), np.uint8), "null"
    write_bytes(path, save(contiguous, {_HEADER_KEY: text}))


@contextmanager
def open_safetensors(path: Path, framework: str = "numpy") -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        with safe_open(path, framework) as file:
            yield file
    except SafetensorError as error:
        raise InputError(
            f"{path} is not a whole safetensors file ({error}). Copy it again or, if it is a "
            "pickle such as .pt or .pth, save its state dict with safetensors.torch.save_file."
        ) from None


def raw_header(path: Path) -> Any:
    """Return our header of a safetensors file, or None if another program wrote it."""
    with open_safetensors(path) as file:
        text = (file.metadata() or {}).get(_HEADER_KEY, "null")
        if _HEADER_KEY in file.offset_keys():
            text = file.get_tensor(_HEADER_KEY).tobytes()
    try:
        return json.loads(text)
    except ValueError:
        raise InputError(
            f"{path} is damaged, since its header is no JSON. Copy it again."
        ) from None


def read_header(path: Path, kind: Format) -> dict[str, Any]:
    return kind.check(raw_header(path), path)


def read_arrays(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    """Return the arrays whose names start with `prefix`, without it."""
    with open_safetensors(path) as file:
        names = [name for name in file.offset_keys() if name.startswith(prefix)]
        return {n.removeprefix(prefix): file.get_tensor(n) for n in names if n != _HEADER_KEY}


def read_checked(path: Path, kind: Format) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and all arrays, unless they differ from the file's checksum."""
    header, arrays = read_header(path, kind), read_arrays(path)
    if _CHECKSUM_KEY in header and header.pop(_CHECKSUM_KEY) != _checksum(arrays, header):
        raise InputError(f"{path} is damaged, since its checksum differs. Copy it again.")
    return header, arrays


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_digest(path: Path) -> str:
    """Git changes line ends, which must not make a study stale."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def digest_if_present(path: Path) -> str:
    return file_digest(path) if path.is_file() else ""


def fingerprint(*parts: Any) -> str:
    """Return a SHA-256 of arrays and JSON values, as a key for caches and checkpoints."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode() + b"\n")
    return digest.hexdigest()
