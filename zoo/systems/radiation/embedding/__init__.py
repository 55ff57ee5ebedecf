"""The worked example for C and Fortran hosts."""
