"""Wheeled robots in the BARN obstacle courses, for `benchmarks/rover.py`."""
