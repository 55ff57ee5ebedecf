# @package _global_
# One emulator of RRTMG for all skies, seasons and surfaces, whose energy closes.
defaults:
  - override /data: columns
  - override /transform: fluxes
  - override /model: two_stream

name: radiation/best
data:
  inputs: [temperature, humidity, ozone, cloud_fraction, liquid_water_path, ice_water_path,
    liquid_radius, ice_size, surface_pressure, skin_temperature, emissivity, albedo, insolation,
    cos_zenith, co2]
  profiles: true
  train_columns: 200000
  cloudy_share: 0.7
recipe:
  memory_gib: 2
  learning_rate: 0.02
  batch_size: 512
  epochs: 60
  patience: null
