# Your own GEOS-Chem diagnostics from before and after chemistry.
_target_: zoo.systems.chemistry.geos_chem.GeosChem
path: ???
time_step: ???
split:
  seed: ${seed}
