# @package _global_
# Fills TROPOMI's gaps from the same and nearby days, with intervals. Needs data.root.
defaults:
  - override /data: tropomi
  - override /transform: maps
  - override /model: dilated

name: formaldehyde/gapfill
data:
  origin: "Real: formaldehyde over India from TROPOMI (Copernicus Sentinel-5P)."
  inputs: [hcho, lat, lon, day_of_year]
  gappy: [hcho]
  period: null
  nearby_days: 4
  split: {validation_from: 2024-01-01, test_from: 2025-01-01}
transform:
  background: {cells: 1, days: 10, knots: 24}
  intervals: true
recipe:
  memory_gib: 2
  epochs: 8
