# Each example is a test, and runs in the project's folder.
function(zoo_example name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()

zoo_example(first_call_c first_call.c atmos_zoo::c)
zoo_example(reference_c reference.c atmos_zoo::c)

if(ZOO_FORTRAN)
  zoo_example(first_call_fortran first_call.f90 atmos_zoo::fortran)
  zoo_example(reference_fortran reference.f90 atmos_zoo::fortran)

  include(worked.cmake)
  if(ZOO_WORKED_EXAMPLES)
    find_package(OpenMP QUIET COMPONENTS Fortran)
  endif()
  foreach(name IN LISTS ZOO_WORKED_EXAMPLES)
    zoo_example(${name} ${name}.f90 atmos_zoo::fortran)
    # Flags alone: OpenMP's imported target clashes with the libgomp in a conda folder.
    set_target_properties(${name} PROPERTIES
      COMPILE_FLAGS "${OpenMP_Fortran_FLAGS}" LINK_FLAGS "${OpenMP_Fortran_FLAGS}")
  endforeach()
endif()
