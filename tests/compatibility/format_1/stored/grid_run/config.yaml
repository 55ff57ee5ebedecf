format_version: 1
name: products
seed: 0
device: cpu
devices: 1
nodes: 1
weights: null
export: {precision: float32, device: cpu}
data:
  _target_: zoo.data.grids.source.Gridded
  root: .
  path: [inputs/products]
  products:
    weather:
      variables:
        temperature: [t2m]
        voc: [ethane, propane]
      path: null
      level: {}
      static: false
      monthly: null
      keep: []
      shift_hours: 0.0
      accumulated: {}
      hours: [6, 12]
      least_days: 0.75
      statistics: {}
      least_cover: 0.5
      download: null
    satellite:
      variables:
        hcho: [column_amount]
      path: null
      level: {}
      static: false
      monthly: null
      keep: [quality == 0]
      shift_hours: -24.0
      accumulated: {}
      hours: null
      least_days: 0.75
      statistics: {}
      least_cover: 0.5
      download: null
  region: {south: 10.0, north: 14.0, west: 70.0, east: 76.0}
  grid: null
  period: daily
  start: null
  end: null
  inputs: [temperature, voc, lat]
  targets: [hcho]
  gappy: []
  nearby_days: 0
  units: {}
  origin: The user's own files.
  split: {by: auto, variable: null, validation: 0.15, test: 0.15, validation_from: null,
    test_from: null, validation_blocks: null, time_format: null, seed: 0}
  maps: test
  boxes:
    West: {south: 10.0, north: 14.0, west: 70.0, east: 72.0}
  compare_with: []
  control: null
  area_weighted: false
transform: {_target_: zoo.models.maps.Maps, scaling: standard, background: null, intervals: true,
  cyclic: true}
model:
  _target_: zoo.models.srcnn.SRCNN
  hidden: [4, 4]
  kernels: [3, 1, 3]
recipe: {_target_: zoo.training.recipe.Recipe, max_rows: null, memory_gib: null, error_budget: null,
  optimizer: soap, learning_rate: 0.003, schedule: decay, weight_decay: 0.0, batch_size: null,
  epochs: 4, max_steps: null, patience: 15, average_last: 0.0, precision: auto, multistep: false}
rounds: []
categories: {}
# input files: 23483682cb2d71ccbfe9759588ce56cc037ab05fd0c8a2f9511c4a9d9bdba37b
