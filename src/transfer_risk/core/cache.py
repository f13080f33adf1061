"""A store of bytes by content key, safe under concurrent runs, kills and damage."""

import logging
import math
import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from platformdirs import user_cache_path
from pydantic import TypeAdapter
from pydantic_core import to_json

from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import file_digest, fingerprint

log = logging.getLogger(__name__)
T = TypeVar("T")
M = TypeVar("M", bound=Callable[..., Any])
CACHE_VARIABLE = "TRANSFER_RISK_CACHE"
LIMIT_VARIABLE = "TRANSFER_RISK_CACHE_GB"
CACHE_VERSION = 2
_DEFAULT_LIMIT_GB = 10.0
_DAY = 86_400


@dataclass(frozen=True)
class CacheInfo:
    """Where the cache is, its size and limit in bytes, and its number of entries of each kind."""

    folder: str
    size: int
    limit: int
    entries: dict[str, int]


@cache
def code_version(*packages: str) -> str:
    """Return a digest of these packages' source, for keys of results that are cheap to redo."""
    files: list[Path] = []
    for package in packages:
        folder = Path(__file__).parents[1] / package
        if not (folder / "__init__.py").is_file():  # a moved package would leave stale entries
            raise ModuleNotFoundError(f"There is no package {package} to take the version of.")
        files += sorted(folder.glob("*.py"))
    return fingerprint([file_digest(path) for path in files])


@cache
def whole_code_version() -> str:
    """Return a digest of every module, and of the constants that ship with them."""
    package = Path(__file__).parents[1]
    files = [*package.rglob("*.py"), *package.rglob("*.json")]
    return fingerprint([file_digest(path) for path in sorted(files)])


def memoised(method: M) -> M:
    """Keep a method's results in its object, by its arguments, for as long as that lives."""

    @wraps(method)
    def remembering(self: Any, *arguments: Any) -> Any:
        known = vars(self).setdefault(f"_{method.__name__}_results", {})
        if arguments not in known:
            known[arguments] = method(self, *arguments)
        return known[arguments]

    return cast(M, remembering)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _checksum(key: str, value: object) -> int | None:
    return zlib.crc32(value, zlib.crc32(key.encode())) if isinstance(value, bytes) else None


def _limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE) or _DEFAULT_LIMIT_GB
    try:
        if 0 < float(text) < math.inf:
            return int(float(text) * 1e9)
    except ValueError:
        pass
    raise InputError(f"{LIMIT_VARIABLE} is {text!r}. Give a number of gigabytes above 0.")


class Cache:
    """One SQLite file. Each write is a transaction, so an entry is whole or absent.

    Past the size limit, the entries that have gone unused for longest are dropped.
    """

    def __init__(self, folder: str | Path | None = None) -> None:
        folder = folder or os.environ.get(CACHE_VARIABLE) or user_cache_path("transfer-risk")
        self.folder = Path(folder).expanduser()
        self.file = self.folder / f"cache-v{CACHE_VERSION}.sqlite"
        self.checkpoints = self.folder / "checkpoints"

    def _create(self, database: sqlite3.Connection) -> None:
        database.execute("PRAGMA auto_vacuum = FULL")
        database.execute(
            "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used, checksum, value)"
        )
        database.execute("PRAGMA user_version = 1")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.file, timeout=120)) as database, database:
                if not database.execute("PRAGMA user_version").fetchone()[0]:
                    self._create(database)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"Cannot use the cache {self.folder} ({error}). Delete it with `transfer-risk "
                f"cache clear`, which loses only time, or set {CACHE_VARIABLE} to a writable "
                "folder."
            ) from None

    def read(self, keys: Iterable[str]) -> Iterator[bytes | None]:
        """Yield the value of each key, or None if it is absent or damaged."""
        now, revived, damaged = time.time(), [], 0
        query = "SELECT CAST(value AS BLOB), checksum, used FROM entries WHERE key = ?"
        with self._transaction() as database:
            for key in keys:
                row = database.execute(query, [key]).fetchone()
                value, checksum, used = row or (None, None, None)
                if value is not None and checksum != _checksum(key, value):
                    value, damaged = None, damaged + 1
                if value is not None and not (isinstance(used, float) and used > now - _DAY):
                    revived.append((now, key))
                yield value
            database.executemany("UPDATE entries SET used = ? WHERE key = ?", revived)
        if damaged:
            log.info("Computing %d damaged cache entries again.", damaged)

    def get(self, key: str) -> bytes | None:
        [value] = self.read([key])
        return value

    def write(self, entries: Mapping[str, bytes]) -> None:
        if not entries:
            return
        now, limit = time.time(), _limit()
        with self._transaction() as database:
            rows = ((key, now, _checksum(key, value), value) for key, value in entries.items())
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
            used = (
                "SELECT (page_count - freelist_count) * page_size "
                "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            )
            while database.execute(used).fetchone()[0] > limit:
                oldest = "SELECT key FROM entries ORDER BY used LIMIT (SELECT 1 + count() / 10 "
                oldest += "FROM entries)"
                if not database.execute(f"DELETE FROM entries WHERE key IN ({oldest})").rowcount:
                    break

    def store(self, key: str, value: object) -> None:
        self.write({key: to_json(value)})

    def remember(self, key: str, kind: type[T], compute: Callable[[], T]) -> T:
        """Return the stored result of `compute`, which is a dataclass or a JSON value."""
        if (known := self.get(key)) is None:
            self.write({key: (known := to_json(compute()))})
        described: Any = kind
        return _adapter(described).validate_json(known)

    def info(self) -> CacheInfo:
        with self._transaction() as database:
            kinds = "SELECT substr(key, 1, instr(key, '/') - 1), count() FROM entries GROUP BY 1"
            entries = dict(database.execute(kinds))
        files = [self.file, *self.checkpoints.glob("*")]
        size = sum(path.stat().st_size for path in files if path.is_file())
        return CacheInfo(str(self.folder), size, _limit(), entries)

    def clear(self) -> None:
        """Delete the cache's own files, and no others in its folder."""
        for file in self.folder.glob("cache-v*.sqlite*"):
            file.unlink(missing_ok=True)
        shutil.rmtree(self.checkpoints, ignore_errors=True)


def cache_info() -> CacheInfo:
    """Return the cache's folder, size, limit and number of entries of each kind."""
    return Cache().info()


def clear_cache() -> None:
    """Delete all cached features and results, which loses only time."""
    Cache().clear()
