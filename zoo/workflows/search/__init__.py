"""Hyperparameter search. Trials are scored without the test split; the best one becomes a run."""
