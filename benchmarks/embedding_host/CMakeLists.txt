cmake_minimum_required(VERSION 3.21)
project(measure LANGUAGES C Fortran)
add_subdirectory("${EMBEDDED}" embedded)

add_executable(measure measure.f90 bare.c)
target_include_directories(measure SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(measure PRIVATE atmos_zoo::fortran)
