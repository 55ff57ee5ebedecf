"""From YAML and overrides to typed settings. No other package imports Hydra."""
