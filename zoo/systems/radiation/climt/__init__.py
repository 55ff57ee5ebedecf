"""climt's Fortran schemes, run in a worker process because they have no build after Python 3.12."""
