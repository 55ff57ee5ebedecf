!> Prints ONNX Runtime's version, resident pages before and after many calls, then each turn's seconds.
program measure
  use, intrinsic :: iso_c_binding, only: c_float, c_int
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use atmos_zoo
  implicit none

  interface
    subroutine bare_open(x, inputs, y, outputs, rows, block) bind(c)
      import
      real(c_float) :: x(*), y(*)
      integer(c_int), value :: inputs, outputs, rows, block
    end subroutine
    subroutine bare_run(way) bind(c)
      import
      integer(c_int), value :: way
    end subroutine
  end interface

  integer, parameter :: ways = 5, calls_a_turn = 3
  type(zoo_model) :: model
  type(zoo_facts) :: facts
  type(zoo_mapping) :: mapping
  type(zoo_variable), allocatable :: inputs(:), outputs(:)
  real(real32), allocatable, target :: x(:, :), y(:, :), bare_y(:, :)
  real(real64), allocatable :: x64(:, :), y64(:, :), host_x(:, :), host_y(:, :)
  logical, allocatable :: flags(:)
  character(len=zoo_message_length) :: message
  real(real64) :: seconds(ways)
  integer :: rows, block, turns, calls, input_count, output_count, status, i, turn, way, before

  call zoo_load(model, "model.onnx", status, message)
  facts = zoo_describe(model)
  read (*, *) rows, block, turns, calls, input_count, output_count
  allocate (inputs(input_count), outputs(output_count), flags(rows))
  allocate (x(facts%inputs, rows), y(facts%outputs, rows), bare_y(facts%outputs, rows))
  allocate (y64(facts%outputs, rows), host_x(facts%inputs, rows), host_y(facts%outputs, rows))
  read (*, *) inputs, outputs, x
  x64 = x
  call zoo_map(model, inputs, outputs, mapping, status, message, facts%time_step, zoo_top_first)
  if (status /= zoo_ok) error stop "The mapping failed."
  host_x(mapping%inputs, :) = x
  call bare_open(x, facts%inputs, bare_y, facts%outputs, rows, block)

  before = 0
  do i = -1000, calls
    if (i == 1) before = resident_pages()
    call zoo_run(model, host_x(:, :1), host_y(:, :1), status, message, flags(:1), mapping)
  end do
  i = resident_pages()
  print *, before, i

  do turn = 1, turns
    do i = 1, ways
      way = 1 + mod(i + turn, ways)
      seconds(way) = timed(way)
    end do
    print *, seconds
  end do
  if (any(y /= bare_y) .or. any(y64 /= y) .or. any(host_y(mapping%outputs, :) /= y)) then
    error stop "The ways give different outputs."
  end if

contains

  !> The first call is not timed: it brings this way's arrays back into the cache.
  real(real64) function timed(way)
    integer, intent(in) :: way
    integer(int64) :: started, ended, rate
    integer :: repeat

    do repeat = 0, calls_a_turn
      if (repeat == 1) call system_clock(started, rate)
      select case (way)
      case (1, 2)
        call bare_run(way - 1)
      case (3)
        call zoo_run(model, x, y, status, message, flags)
      case (4)
        call zoo_run(model, x64, y64, status, message, flags)
      case (5)
        call zoo_run(model, host_x, host_y, status, message, flags, mapping)
      end select
    end do
    call system_clock(ended)
    timed = real(ended - started, real64)/rate/calls_a_turn
  end function

  integer function resident_pages()
    integer :: file, total

    open (newunit=file, file="/proc/self/statm", action="read")
    read (file, *) total, resident_pages
    close (file)
  end function
end program
