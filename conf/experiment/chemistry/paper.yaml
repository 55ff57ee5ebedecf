# @package _global_
# Keller and Evans (2019): a forest for each of 52 species, from Julys.
defaults:
  - override /data: worlds
  - override /transform: paper
  - override /model: paper_forest

name: chemistry/paper
data:
  grid: {lon: 6}  # fewer ocean cells, so that the rows hold more city sunrises
  start_day: 181
  train_worlds: 4
  validation_worlds: 0
  withheld_rows: 0.1  # the paper's random split
  test_worlds: 1
  days: 17
  spin_up_days: 2
  every: 5
recipe:
  memory_gib: 2
