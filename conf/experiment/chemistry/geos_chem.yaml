# @package _global_
# The paper's recipe on your GEOS-Chem output. Needs data.path and data.time_step.
defaults:
  - override /data: geos_chem
  - override /transform: paper
  - override /model: paper_forest

name: chemistry/geos_chem
recipe:
  max_rows: 200000
