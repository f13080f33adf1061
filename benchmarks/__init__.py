"""Speed, scale and quality measurements. Run each with `python -m benchmarks.NAME`."""

from pathlib import Path

RESULTS = Path(__file__).with_name("results")
