"""How well each score chooses a source. Run with `python -m benchmarks.quality`."""
