# @package _global_
# The radiation paper's emulator: a small network for each category, July's eight by default.
defaults:
  - override /data: columns
  - override /model: paper_mlp
  - override /recipe: sgd

name: radiation/paper
data:
  inputs: [pressure, temperature, humidity, ozone, cloud_fraction, skin_temperature, emissivity,
    insolation, albedo, land, month]
  months: [7]
  train_columns: 240000
recipe:
  memory_gib: 2
  learning_rate: 0.4756  # what the paper's search found for this batch size
  batch_size: 500
  epochs: 150
categories:
  band:
    lw: {targets: [lw_*], without: [insolation, albedo]}
    sw: {targets: [sw_*], without: [skin_temperature, emissivity], where: [insolation > 0]}
    night: {targets: [sw_*], where: [insolation <= 0], constant: 0}
  sky:
    clear: {where: [cloud_fraction <= 0], without: [cloud_fraction], epochs_times: 1.364}
    cloudy: {where: [cloud_fraction > 0]}
  surface:
    land: {where: [land >= 0.5], without: [land]}
    ocean: {where: [land < 0.5], without: [land]}
  month: ${data.months}
