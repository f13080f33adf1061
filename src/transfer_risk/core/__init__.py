"""What every other package uses: errors, settings, the cache, safe writing and jobs."""
