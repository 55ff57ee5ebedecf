# @package _global_
# arXiv:2209.07414: an SRCNN from ERA5 and CAMS to OMI's formaldehyde. Needs data.root.
defaults:
  - override /data: south_asia
  - override /transform: maps
  - override /model: srcnn
  - override /recipe: adam

name: formaldehyde/paper
data:
  inputs: [t2m, ssrd, lai_hv, lai_lv, tc_ch4, tc_c5h8, voc]
  maps: all
transform:
  scaling: min_max
recipe:
  memory_gib: 2
  learning_rate: 0.001
  schedule: constant
  batch_size: 64
  epochs: 200
