# @package _global_
# The residual over a bias table, with intervals. Synthetic unless data.root is set.
defaults:
  - override /data: control_run
  - override /transform: residual
  - override /model: dilated

name: carbon_monoxide/best
transform:
  intervals: true
recipe:
  memory_gib: 2
  epochs: 20
  max_steps: 8000
