"""Time and memory on large inputs. Run `python -m benchmarks.scale PART`."""
