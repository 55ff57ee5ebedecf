"""Fitting with Lightning and scikit-learn."""
