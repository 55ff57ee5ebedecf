!> Computes radiation for columns of air, and compares it with Python's.
!>
!> Like many hosts, this one counts levels from the top, works in real64, spells units its own way,
!> and gives tiles of columns to OpenMP threads.
program column_driver
  use, intrinsic :: iso_fortran_env, only: error_unit, real64
  use atmos_zoo
  implicit none

  integer, parameter :: layers = 39, cloud_layers = 35, tile = 16  ! clouds are in the lowest layers
  type(zoo_variable), parameter :: inputs(*) = [ &
    zoo_variable("pressure", "hPa", layers), &
    zoo_variable("temperature", "K", layers), &
    zoo_variable("humidity", "kg/kg", layers), &
    zoo_variable("ozone", "mol/mol", layers), &
    zoo_variable("cloud_fraction", "1", cloud_layers), &
    zoo_variable("liquid_water_path", "g/m2", cloud_layers), &
    zoo_variable("ice_water_path", "g/m2", cloud_layers), &
    zoo_variable("liquid_radius", "um", cloud_layers), &
    zoo_variable("ice_size", "um", cloud_layers), &
    zoo_variable("surface_pressure", "hPa"), &
    zoo_variable("skin_temperature", "K"), &
    zoo_variable("emissivity", "1"), &
    zoo_variable("albedo", "1"), &
    zoo_variable("insolation", "W/m2"), &
    zoo_variable("cos_zenith", "1"), &
    zoo_variable("co2", "mol/mol"), &
    zoo_variable("land", "1"), &
    zoo_variable("month", "1")]
  type(zoo_variable), parameter :: outputs(*) = [ &
    zoo_variable("lw_heating_rate", "K/day", layers), &
    zoo_variable("lw_up_top", "W/m2"), &
    zoo_variable("lw_up_surface", "W/m2"), &
    zoo_variable("lw_down_surface", "W/m2"), &
    zoo_variable("sw_heating_rate", "K/day", layers), &
    zoo_variable("sw_up_top", "W/m2"), &
    zoo_variable("sw_up_surface", "W/m2"), &
    zoo_variable("sw_down_surface", "W/m2")]
  integer, parameter :: pressure = 0, longwave = 0, shortwave = layers + 3  ! features before each

  type(zoo_model) :: model
  type(zoo_mapping) :: mapping
  real(real64), allocatable :: air(:, :), radiation(:, :), python(:, :), tolerance(:)
  logical, allocatable :: out_of_range(:)
  character(len=zoo_message_length) :: message
  real(real64) :: largest
  integer :: columns, first, last, layer, status

  call read_case()
  call zoo_load(model, "model.onnx", status, message)
  call require(status == zoo_ok, message)
  call zoo_map(model, inputs, outputs, mapping, status, message, level_order=zoo_top_first)
  call require(status == zoo_ok, message)

  !$omp parallel do private(last, status, message)
  do first = 1, columns, tile
    last = min(first + tile - 1, columns)
    call zoo_run(model, air(:, first:last), radiation(:, first:last), status, message, &
                 out_of_range(first:last), mapping)
    call require(status == zoo_ok, message)
  end do
  call zoo_free(model)

  print "(a)", "     hPa  longwave  shortwave  (K/day, the mean of the columns)"
  do layer = 1, layers, 2
    print "(f8.1, f10.2, f11.2)", sum(air(pressure + layer, :))/columns, &
      sum(radiation(longwave + layer, :))/columns, sum(radiation(shortwave + layer, :))/columns
  end do
  largest = maxval(maxval(abs(radiation - python), dim=2)/max(tolerance, tiny(largest)))
  print "(a, i0)", "Columns outside the training range: ", count(out_of_range)
  print "(a, es10.3)", "Largest error as a share of its tolerance:", largest
  call require(largest <= 1, "The radiation differs from Python's.")

contains

  subroutine read_case()
    integer :: file

    open (newunit=file, file="examples/column_driver.txt", status="old", action="read")
    read (file, *) columns
    allocate (air(sum(inputs%levels), columns), out_of_range(columns))
    allocate (radiation(sum(outputs%levels), columns), python(sum(outputs%levels), columns))
    allocate (tolerance(sum(outputs%levels)))
    read (file, *) air, python, tolerance
    close (file)
  end subroutine

  subroutine require(condition, complaint)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: complaint

    if (condition) return
    write (error_unit, "(a)") trim(complaint)
    error stop 1
  end subroutine
end program
