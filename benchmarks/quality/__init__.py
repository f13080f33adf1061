"""Accuracy, forecasts and checks on real data. Run with `python -m benchmarks.quality`."""
