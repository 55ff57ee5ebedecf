"""What every other package shares: errors, settings, units, files and stored schemas."""
