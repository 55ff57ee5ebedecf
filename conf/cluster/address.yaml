# A Dask scheduler that is running already. Needs cluster.address.
_target_: zoo.parallel.clusters.Address
