!> Steps boxes of remote, rural and urban air through a day, and compares every step with Python.
!>
!> As in a transport model, the host reads its own list of variables, keeps its state in real64,
!> and has more variables than the emulator may need.
program box_model
  use, intrinsic :: iso_fortran_env, only: error_unit, real64
  use atmos_zoo
  implicit none

  type(zoo_model) :: model
  type(zoo_mapping) :: mapping
  type(zoo_variable), allocatable :: variables(:)  ! the species, then photolysis rates and air
  real(real64), allocatable :: state(:, :), change(:, :), forcing(:, :)
  real(real64), allocatable :: python(:, :, :), tolerance(:, :)
  logical, allocatable :: out_of_range(:)
  character(len=zoo_message_length) :: message
  real(real64) :: time_step, largest
  integer :: species, boxes, steps, step, status, ozone, flagged

  call read_case()
  call zoo_load(model, "model.onnx", status, message)
  call require(status == zoo_ok, message)
  ! The outputs are the species' changes over one step, under the species' own names.
  call zoo_map(model, variables, variables(:species), mapping, status, message, time_step=time_step)
  call require(status == zoo_ok, message)

  ozone = maxloc(merge(1, 0, variables%name == "O3"), dim=1)
  largest = 0
  flagged = 0
  print "(a)", "hour   ozone in ppb, in each box"
  do step = 1, steps
    state(species + 1:, :) = spread(forcing(:, step), dim=2, ncopies=boxes)
    call zoo_run(model, state, change, status, message, out_of_range, mapping)
    call require(status == zoo_ok, message)
    ! A host with a solver would give it the flagged boxes.
    flagged = flagged + count(out_of_range)
    state(:species, :) = max(state(:species, :) + change, 0.0_real64)

    largest = max(largest, maxval(abs(state(:species, :) - python(:, :, step))/tolerance))
    if (mod(step, steps/8) == 0) then
      print "(i4, *(f9.2))", nint(step*time_step/3600), 1e9_real64*state(ozone, :)
    end if
  end do
  call zoo_free(model)

  print "(a, i0)", "Steps of a box outside the training range: ", flagged
  print "(a, es10.3)", "Largest error as a share of its tolerance:", largest
  call require(largest <= 1, "The day differs from Python's.")

contains

  subroutine read_case()
    integer :: file, total, i

    open (newunit=file, file="examples/box_model.txt", status="old", action="read")
    read (file, *) species, total, boxes, steps, time_step
    allocate (variables(total), state(total, boxes), change(species, boxes), out_of_range(boxes))
    allocate (forcing(total - species, steps))
    allocate (python(species, boxes, steps), tolerance(species, boxes))
    read (file, *) (variables(i)%name, variables(i)%units, i=1, total)
    read (file, *) state(:species, :), forcing, python, tolerance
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
