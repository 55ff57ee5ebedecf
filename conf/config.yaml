defaults:
  - _self_
  - data: table
  - transform: none
  - model: forest
  - recipe: soap
  - search: null
  - experiment@_global_: table

name: unnamed
seed: 0
device: cpu
devices: 1
nodes: 1
weights: null
export: {precision: float32, device: cpu}
rounds: []
categories: {}
out: null
overwrite: false
