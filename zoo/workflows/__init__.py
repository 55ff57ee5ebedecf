"""Whole jobs: fit, export and score as a run; predict; evaluate; publish."""
