"""Timings and scores: `python -m benchmarks --help`."""
