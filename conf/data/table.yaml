# Named variables of netCDF, Zarr, Parquet or CSV files, flattened into rows.
_target_: zoo.data.table.Table
path: ???
inputs: ???
targets: ???
split:
  seed: ${seed}
