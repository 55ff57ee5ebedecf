# @package _global_
# The best method, on real sea temperatures. Needs data.root.
defaults:
  - /experiment/carbon_monoxide/best
  - override /data: sst_pair
  - _self_

name: carbon_monoxide/sst
recipe:
  memory_gib: 2
