# Dask workers in SLURM jobs, submitted while there is work.
_target_: zoo.parallel.clusters.Slurm
