"""Speed, scale and quality measurements. Run each with `python -m benchmarks.NAME`."""
