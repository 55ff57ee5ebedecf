"""Registries of published models, with their cards and reference outputs."""
