"""Times Lyra against what its users would write instead. Run `python -m benchmarks`."""
