"""Timing models on this machine, and comparing the results of several machines."""
