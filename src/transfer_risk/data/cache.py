"""A store of bytes by content key, safe under concurrent runs and kills."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from transfer_risk.errors import InputError

CACHE_VARIABLE = "TRANSFER_RISK_CACHE"
CACHE_VERSION = 1


class Cache:
    """One SQLite file. Each write is a transaction, so an entry is whole or absent."""

    def __init__(self, folder: str | Path | None = None) -> None:
        folder = folder or os.environ.get(CACHE_VARIABLE) or user_cache_path("transfer-risk")
        self.folder = Path(folder).expanduser()
        self.file = self.folder / f"cache-v{CACHE_VERSION}.sqlite"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.file, timeout=120)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value)")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"Cannot use the cache {self.file} ({error}). Delete it, which loses only time, "
                f"or set {CACHE_VARIABLE} to a writable folder."
            ) from None

    def read(self, keys: Iterable[str]) -> Iterator[bytes | None]:
        """Yield the value of each key, or None."""
        with self._transaction() as database:
            for key in keys:
                rows = database.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchall()
                yield rows[0][0] if rows else None

    def get(self, key: str) -> bytes | None:
        [value] = self.read([key])
        return value

    def write(self, entries: Mapping[str, bytes]) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries.items())
