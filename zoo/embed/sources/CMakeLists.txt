# The atmos-zoo library for C and Fortran. A host adds this folder with add_subdirectory, and
# links atmos_zoo::c or atmos_zoo::fortran.
cmake_minimum_required(VERSION 3.21)
project(atmos_zoo LANGUAGES C)

option(ZOO_FORTRAN "Build the Fortran module" ON)
option(ZOO_EXAMPLES "Build the examples, as tests" ${PROJECT_IS_TOP_LEVEL})
if(ZOO_FORTRAN)
  enable_language(Fortran)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Not find_package: Microsoft's archives and conda-forge lay their files out differently.
find_library(ONNXRUNTIME_LIBRARY onnxruntime PATH_SUFFIXES lib lib64)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT ONNXRUNTIME_LIBRARY OR NOT ONNXRUNTIME_INCLUDE_DIR)
  message(FATAL_ERROR "ONNX Runtime was not found. Unpack Microsoft's archive, or install "
    "conda-forge's onnxruntime-cpp, and name its folder: -DCMAKE_PREFIX_PATH=FOLDER")
endif()
file(STRINGS "${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h" zoo_api REGEX "^#define ORT_API_VERSION")
string(REGEX MATCH "[0-9]+" zoo_api "${zoo_api}")
if(zoo_api LESS 24)
  message(FATAL_ERROR "${ONNXRUNTIME_INCLUDE_DIR} holds ONNX Runtime 1.${zoo_api}. Use 1.24 or later.")
endif()

add_library(atmos_zoo_c STATIC
  src/handle.c src/json.c src/mapping.c src/message.c src/model.c src/run.c src/signature.c
  src/units.c)
add_library(atmos_zoo::c ALIAS atmos_zoo_c)
target_compile_features(atmos_zoo_c PRIVATE c_std_11)
# Many hosts set no build type, and the copying loops need vectorising.
target_compile_options(atmos_zoo_c PRIVATE
  "$<$<AND:$<C_COMPILER_ID:GNU,Clang,AppleClang>,$<NOT:$<CONFIG:Debug>>>:-O3>")
target_include_directories(atmos_zoo_c PUBLIC include)
target_include_directories(atmos_zoo_c SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(atmos_zoo_c PUBLIC "${ONNXRUNTIME_LIBRARY}" $<$<BOOL:${UNIX}>:m>)
set_target_properties(atmos_zoo_c PROPERTIES POSITION_INDEPENDENT_CODE ON)

if(ZOO_FORTRAN)
  add_library(atmos_zoo_fortran STATIC src/atmos_zoo_c.f90 src/atmos_zoo.f90 src/zoo_indices.f90)
  add_library(atmos_zoo::fortran ALIAS atmos_zoo_fortran)
  target_include_directories(atmos_zoo_fortran PUBLIC "${PROJECT_BINARY_DIR}/modules")
  target_link_libraries(atmos_zoo_fortran PUBLIC atmos_zoo_c)
  set_target_properties(atmos_zoo_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${PROJECT_BINARY_DIR}/modules" POSITION_INDEPENDENT_CODE ON)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/modules")
endif()

if(ZOO_EXAMPLES)
  enable_testing()
  add_subdirectory(examples)
endif()
