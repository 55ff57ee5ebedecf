# Dask workers on this machine, on loopback only.
_target_: zoo.parallel.clusters.Local
