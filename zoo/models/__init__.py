"""Architectures, and the transforms round them."""
