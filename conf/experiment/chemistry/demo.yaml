# @package _global_
# Ozone and NOx tendencies, tested on worlds that training never saw.
defaults:
  - override /data: worlds
  - override /model: small_forest

name: chemistry/demo
data:
  targets: [O3, NOx]
  grid: {lon: 8, lat: 4, levels: 5}
  train_worlds: 14
  validation_worlds: 1
  test_worlds: 3
  days: 2.5
  every: 4
recipe:
  memory_gib: 2
