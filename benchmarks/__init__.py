"""Benchmarks of run time relative to a baseline. docs/speed.md has the method and the measurements."""
