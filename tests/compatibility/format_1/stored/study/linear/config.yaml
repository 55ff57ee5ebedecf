format_version: 1
name: table
seed: 0
device: cpu
devices: 1
nodes: 1
weights: null
export: {precision: float32, device: cpu}
data:
  _target_: zoo.data.table.Table
  path: [inputs/stations.csv]
  origin: The user's own files.
  split: {by: auto, variable: null, validation: 0.15, test: 0.15, validation_from: null,
    test_from: null, validation_blocks: null, time_format: null, seed: 0}
  inputs: [t, no2]
  targets: [o3]
  level_dim: null
  units: {t: K, no2: ppb, o3: ppb}
transform: {_target_: zoo.models.transform.TransformSettings}
model: {_target_: zoo.models.linear.Linear, penalty: 1.0e-06}
recipe: {_target_: zoo.training.recipe.Recipe, max_rows: null, memory_gib: null, error_budget: null,
  optimizer: soap, learning_rate: 0.003, schedule: decay, weight_decay: 0.0, batch_size: null,
  epochs: 40, max_steps: null, patience: 15, average_last: 0.0, precision: auto, multistep: false}
rounds: []
categories: {}
# input files: e3cf5936a5e725c2b2de5ac3f0cfb2e4aae2a066fd1f7f01226bfa92212283e4
