"""The C and Fortran interface: a CMake project round one model."""
