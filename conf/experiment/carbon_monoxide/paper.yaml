# @package _global_
# A CO reanalysis from its control run, as in the paper. Synthetic unless data.root is set.
defaults:
  - override /data: control_run
  - override /transform: maps
  - override /model: small_mlp

name: carbon_monoxide/paper
transform:
  cyclic: false
recipe:  # the paper's Adam at 0.001 needs many times as long for the same error
  learning_rate: 0.01
  max_steps: 4000
  memory_gib: 2
