# @package _global_
# One network for all species, stable in a host for a year.
defaults:
  - override /data: worlds
  - override /transform: kinetics
  - override /model: shortcut_mlp

name: chemistry/best
data:
  diagnostics: false
  grid: {lon: 8, lat: 6, levels: 6}
  train_worlds: 10
  validation_worlds: 1
  test_worlds: 2
  days: 4
  spin_up_days: 0
  window: 4
  every: 9
  emission_spread: 6
  revisits: {worlds: 12, days: 120, every: 193, cell_share: 0.7, perturbed_share: 0.5}
recipe:
  memory_gib: 2
  batch_size: 1024
  epochs: 8
  patience: null
rounds:
  - {epochs: 24}
  - {epochs: 50, batch_size: 2048, learning_rate: 0.002, multistep: true}
