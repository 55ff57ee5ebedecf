# A host that adds the project in EMBEDDED, as a user's would.
cmake_minimum_required(VERSION 3.21)
project(host LANGUAGES C Fortran)
add_subdirectory("${EMBEDDED}" embedded)

add_executable(probe_c probe.c)
target_link_libraries(probe_c PRIVATE atmos_zoo::c)
add_executable(probe_fortran probe.f90)
target_link_libraries(probe_fortran PRIVATE atmos_zoo::fortran)
target_compile_options(probe_fortran PRIVATE -fopenmp -ffpe-trap=invalid,zero,overflow)
target_link_options(probe_fortran PRIVATE -fopenmp)
