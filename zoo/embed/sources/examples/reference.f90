!> Checks the model against the outputs that it gave in Python, in both precisions. It suits any model.
program reference
  use, intrinsic :: ieee_arithmetic, only: ieee_is_finite, ieee_is_nan
  use, intrinsic :: iso_fortran_env, only: error_unit, real32, real64
  use atmos_zoo
  implicit none

  call main()

contains

  subroutine main()
    type(zoo_model) :: model
    character(len=zoo_message_length) :: message
    ! Rows are kept as maps of one pixel.
    real(real32), allocatable :: x(:, :, :, :), y(:, :, :, :), expected(:, :, :, :), tolerance(:)
    real(real64), allocatable :: y64(:, :, :, :)
    integer, allocatable :: expected_flags(:, :, :)
    logical, allocatable :: flags(:, :, :)
    integer :: file, status, n, inputs, outputs, lat, lon, k
    logical :: is_grid
    real(real32) :: largest

    open (newunit=file, file="reference.txt", status="old", action="read")
    read (file, *) n, inputs, outputs, lat, lon
    is_grid = lat > 0
    lat = max(lat, 1)
    lon = max(lon, 1)
    allocate (x(lon, lat, inputs, n), tolerance(outputs))
    allocate (y(lon, lat, outputs, n), y64(lon, lat, outputs, n), expected(lon, lat, outputs, n))
    allocate (flags(lon, lat, n), expected_flags(lon, lat, n))
    read (file, *) x, expected, expected_flags, tolerance
    close (file)

    call zoo_load(model, "model.onnx", status, message)
    call require(status == zoo_ok, message)
    if (is_grid) then
      call zoo_run(model, x, y, status, message, flags)
    else
      call zoo_run(model, x(1, 1, :, :), y(1, 1, :, :), status, message, flags(1, 1, :))
    end if
    call require(status == zoo_ok .or. status == zoo_not_finite, message)
    if (is_grid) then
      call zoo_run(model, real(x, real64), y64, status, message)
    else
      call zoo_run(model, real(x(1, 1, :, :), real64), y64(1, 1, :, :), status, message)
    end if
    call require(status == zoo_ok .or. status == zoo_not_finite, message)

    largest = 0
    do k = 1, outputs
      largest = max(largest, &
        maxval(error_of(y(:, :, k, :), expected(:, :, k, :), tolerance(k))), &
        maxval(error_of(real(y64(:, :, k, :), real32), expected(:, :, k, :), tolerance(k))))
    end do
    print "(a, es10.3)", "Largest error as a share of its tolerance:", largest
    call require(largest <= 1, "The outputs differ from the reference.")
    call require(all(flags .eqv. expected_flags /= 0), "The flags differ from the reference.")
  end subroutine

  !> As a share of the tolerance.
  elemental real(real32) function error_of(found, expected, tolerance)
    real(real32), intent(in) :: found, expected, tolerance

    error_of = huge(found)
    if (ieee_is_nan(found) .and. ieee_is_nan(expected)) then
      error_of = 0
    else if (ieee_is_finite(found - expected)) then
      error_of = abs(found - expected)/max(tolerance, tiny(tolerance))
    end if
  end function

  subroutine require(condition, complaint)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: complaint

    if (condition) return
    write (error_unit, "(a)") trim(complaint)
    error stop 1
  end subroutine
end program
