"""Emulators of a gas-phase chemistry solver, after Keller and Evans (2019)."""
