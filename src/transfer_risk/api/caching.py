"""Inspect and clear the cache."""

from transfer_risk.core.cache import Cache, CacheInfo


def cache_info() -> CacheInfo:
    """Return the cache's folder, size, limit and number of entries of each kind."""
    return Cache().info()


def clear_cache() -> None:
    """Delete all cached features and results, which loses only time."""
    Cache().clear()
