"""Checks that time and memory grow no faster than the job. Run `python -m bench.growth`."""
