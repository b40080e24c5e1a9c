"""Races between dbmine and its peers. `python -m benchmarks` runs them all."""
