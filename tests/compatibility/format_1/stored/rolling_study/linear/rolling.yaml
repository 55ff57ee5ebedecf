format_version: 1
name: grid
seed: 0
device: cpu
devices: 1
nodes: 1
weights: null
export: {precision: float32, device: cpu}
data:
  _target_: zoo.data.grids.source.Gridded
  root: .
  path: [inputs/monthly.nc]
  products: {}
  region: null
  grid: null
  period: monthly
  start: null
  end: null
  inputs: [control, lat]
  targets: [co]
  gappy: []
  nearby_days: 0
  units: {}
  origin: The user's own files.
  split: {by: auto, variable: null, validation: 0.15, test: 0.15, validation_from: null,
    test_from: null, validation_blocks: null, time_format: null, seed: 0}
  maps: test
  boxes: {}
  compare_with: []
  control: control
  area_weighted: false
transform: {_target_: zoo.models.maps.Maps, scaling: standard, background: null, intervals: false,
  cyclic: true}
model: {_target_: zoo.models.linear.Linear, penalty: 1.0e-06}
recipe: {_target_: zoo.training.recipe.Recipe, max_rows: null, memory_gib: null, error_budget: null,
  optimizer: soap, learning_rate: 0.003, schedule: decay, weight_decay: 0.0, batch_size: null,
  epochs: 40, max_steps: null, patience: 15, average_last: 0.0, precision: auto, multistep: false}
rounds: []
categories: {}
rolling: {"years":2,"trusted_until":null,"chose_the_model":null}
