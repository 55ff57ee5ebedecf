# @package _global_
# The paper's forests, pruned to fit in 10 MB.
defaults:
  - /experiment/chemistry/paper
  - _self_

name: chemistry/pruned
recipe:
  error_budget: 0.015
