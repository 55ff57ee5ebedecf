# @package _global_
# Station temperature to TROPOMI's formaldehyde: learns in 2019, tested on 2020. Needs data.root.
defaults:
  - override /data: tropomi
  - override /transform: maps
  - override /model: srcnn

name: formaldehyde/india
data:
  origin: >-
    Real: formaldehyde over India from TROPOMI (Copernicus Sentinel-5P), and the India
    Meteorological Department's station temperatures.
  inputs: [tmax, tmin, lat, lon, day_of_year]
  gappy: [tmax, tmin]  # the stations' 1° cells miss some of the coast
  start: 2019-01-01
  end: 2020-12-31
  split: {test_from: 2020-01-01, validation_blocks: 5}
transform:
  background: {cells: 3, days: 15, knots: 12}
recipe:
  memory_gib: 2
  epochs: 10
