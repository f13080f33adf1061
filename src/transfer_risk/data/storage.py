"""Atomic, versioned files. Nothing here is a pickle."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from transfer_risk.errors import InputError

# One key, because safetensors writes several in a random order, which would change the hash.
_HEADER_KEY = "transfer_risk"


@dataclass(frozen=True)
class Format:
    """A kind of stored file, and the newest version of it that this release knows."""

    name: str
    version: int

    def stamp(self, content: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "format_version": self.version, **content}

    def check(self, content: Any, path: Path) -> dict[str, Any]:
        if not isinstance(content, dict) or content.get("format") != self.name:
            raise InputError(f"{path} is not a transfer-risk {self.name} file. Check the path.")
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


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="surrogateescape", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Restore or remake it.") from None


def write_arrays(
    path: Path, kind: Format, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]
) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic(path) as partial:
        partial.write_bytes(save(contiguous, {_HEADER_KEY: json.dumps(kind.stamp(header))}))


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
        return json.loads((file.metadata() or {}).get(_HEADER_KEY, "null"))


def read_header(path: Path, kind: Format) -> dict[str, Any]:
    return kind.check(raw_header(path), path)


def read_arrays(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    """Return the arrays whose names start with `prefix`, without it."""
    with open_safetensors(path) as file:
        names = [name for name in file.offset_keys() if name.startswith(prefix)]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
