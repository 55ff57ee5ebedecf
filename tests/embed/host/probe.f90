!> Calls the module in every way on the toy models, and prints lines of label|status|detail.
module calls
  use, intrinsic :: ieee_arithmetic
  use, intrinsic :: iso_fortran_env, only: int8, real32, real64
  use atmos_zoo
  implicit none

  integer, parameter :: cells = 11
  ! Top first, in another order, with an input that the model lacks and an output to leave alone.
  type(zoo_variable), parameter :: host_inputs(*) = [zoo_variable("j", "1/s"), &
    zoo_variable("spare", "m", 2), zoo_variable("t", "K", 3), zoo_variable("NO", "mol/mol")]
  type(zoo_variable), parameter :: host_outputs(*) = [zoo_variable(), &
    zoo_variable("heating", "K/day", 3)]
  character(len=zoo_message_length) :: message
  integer :: status

  type :: component
    type(zoo_model) :: model
  end type

contains

  function counting(count)
    integer, intent(in) :: count
    real(real32) :: counting(count)
    integer :: i

    counting = [(i, i=1, count)]
  end function

  subroutine say(label)
    character(len=*), intent(in) :: label

    print "(a, '|', i0, '|', a)", label, status, trim(message)
  end subroutine

  subroutine show(label, values)
    character(len=*), intent(in) :: label
    real(real32), intent(in) :: values(:)

    print "(a, '|', i0, '|', *(es16.8))", label, status, values
  end subroutine

  subroutine try(label, model)
    character(len=*), intent(in) :: label
    type(zoo_model), intent(in) :: model
    real(real32) :: y(4, cells)

    y = 0
    call zoo_run(model, reshape(counting(5*cells), [5, cells]), y, status)
    call show(label, [y])
  end subroutine

  subroutine rows()
    type(zoo_model) :: model
    real(real32) :: x(5, cells), y(4, cells), wide(10, 2*cells), tall(8, cells), turned(cells, 5)
    real(real64) :: y64(4, cells)
    logical :: flags(2*cells)
    integer :: cell, statuses(cells)

    call zoo_load(model, "rows.onnx", status)
    call try("plain", model)
    x = reshape(counting(size(x)), shape(x))
    call zoo_run(model, real(x, real64), y64, status)
    call show("real64", [real(y64, real32)])
    wide = -1
    tall = -1
    wide(2::2, cells:1:-1) = x
    call zoo_run(model, wide(2::2, cells:1:-1), tall(1::2, :), status, out_of_range=flags(::2))
    call show("strided", [tall(1::2, :)])
    call show("between the strides", [tall(2::2, :)])
    call show("flags", merge(1.0, 0.0, flags(::2)))
    turned = transpose(x)
    call zoo_run(model, transpose(turned), y, status)
    call show("transposed back", [y])

    y = 0
    !$omp parallel do num_threads(4) firstprivate(model)
    do cell = 1, cells
      call hammer(model, x(:, cell:cell), y(:, cell:cell), statuses(cell))
    end do
    status = maxval(statuses)
    call show("threads", [y])

    call zoo_run(model, turned, y, status, message)
    call say("transposed")
    call zoo_run(model, x, y(:, 2:), status, message)
    call say("short outputs")
    call zoo_run(model, x, y, status, message, flags)
    call say("long flags")
    call zoo_run(model, x(:, :0), y(:, :0), status, message, flags(:0))
    call say("zero rows")
    x(2, 6) = ieee_value(0.0, ieee_quiet_nan)
    call zoo_run(model, x, y, status, message, flags(:cells))
    call show("nan", [y, merge(1.0, 0.0, flags(:cells))])
    call zoo_run(model, reshape([1e300_real64], [5, cells], [1.0_real64]), y64, status, message)
    call say("beyond real32")
  end subroutine

  !> Good and bad calls in turn. Each thread must get its own message.
  subroutine hammer(model, x, y, status)
    type(zoo_model), intent(in) :: model
    real(real32), intent(in) :: x(:, :)
    real(real32), intent(inout) :: y(:, :)
    integer, intent(out) :: status
    character(len=80) :: own
    integer :: turn

    do turn = 1, 50
      call zoo_run(model, x(2:, :), y, status, own)
      if (index(own, "have 4 features") == 0) error stop "lost a message"
      call zoo_run(model, x, y, status, own)
      if (own /= "") error stop "got another thread's message"
    end do
  end subroutine

  subroutine mapped()
    type(zoo_model) :: model, other
    type(zoo_mapping) :: mapping, unmade
    type(zoo_variable) :: wrong(size(host_inputs))
    real(real32) :: x(7, cells), y(4, cells), maps(3, 2, 7, 3), results(3, 2, 4, 3)
    real(real64) :: y64(4, cells), results64(3, 2, 4, 3)
    logical :: flags(3, 2, 3)

    call zoo_load(model, "rows.onnx", status)
    call zoo_map(model, host_inputs, host_outputs, mapping, status, message, 600, zoo_top_first)
    call show("mapping", real([mapping%inputs, mapping%outputs]))
    x = reshape(counting(size(x)), shape(x))
    y = -1
    y64 = -1
    call zoo_run(model, x, y, status, mapping=mapping)
    call show("mapped", [y])
    call zoo_run(model, real(x, real64), y64, status, mapping=mapping)
    call show("mapped real64", [real(y64, real32)])
    call zoo_run(model, x, y, status, message, mapping=unmade)
    call say("unmade mapping")
    call zoo_load(other, "swapped.onnx", status)
    call zoo_run(other, x, y, status, message, mapping=mapping)
    call say("another model's mapping")
    call zoo_run(model, maps, results, status, message, mapping=mapping)
    call say("maps for rows")

    call zoo_load(model, "maps.onnx", status, threads=2)
    call zoo_map(model, host_inputs, host_outputs, mapping, status, message, 600.0, zoo_top_first)
    maps = reshape(counting(size(maps)), shape(maps))
    results = -1
    results64 = -1
    call zoo_run(model, maps, results, status, out_of_range=flags, mapping=mapping)
    call show("maps", [results, merge(1.0, 0.0, flags)])
    call zoo_run(model, real(maps, real64), results64, status, out_of_range=flags, mapping=mapping)
    call show("maps real64", [real(results64, real32), merge(1.0, 0.0, flags)])
    call zoo_run(model, maps(:2, :, :, :), results, status, message, mapping=mapping)
    call say("narrow maps")
    call zoo_run(model, x, y, status, message, mapping=mapping)
    call say("rows for maps")
    mapping%inputs(1) = 8
    call zoo_run(model, maps, results, status, message, mapping=mapping)
    call say("edited mapping")

    wrong = host_inputs
    wrong(4)%units = "ppb"
    call zoo_map(model, wrong, host_outputs, mapping, status, message, 600.0_real64, zoo_top_first)
    call say("wrong units")
    call zoo_map(model, wrong(:0), wrong(:0), mapping, status, message)
    call say("no variables")
  end subroutine

  subroutine loading()
    type(zoo_model) :: model
    integer(int8), allocatable :: bytes(:)
    integer :: file, length
    character(len=6) :: short

    open (newunit=file, file="rows.onnx", access="stream", status="old", action="read")
    inquire (file, size=length)
    allocate (bytes(length))
    read (file) bytes
    close (file)
    call zoo_load(model, bytes(:length/2), status, message)
    call say("half a buffer")
    call zoo_load(model, bytes, status)
    bytes = 0
    call try("buffer", model)
    call zoo_load(model, "absent.onnx", status, short)
    message = short
    call say("absent")
    call try("after a failed load", model)
    call zoo_load(model, "rows.onnx", status, message, cuda=.true.)
    call say("cuda")
  end subroutine

  subroutine copies()
    type(zoo_model) :: survivor, several(2)
    type(zoo_model), allocatable :: original, clone
    type(component) :: outer

    allocate (original)
    call zoo_load(original, "rows.onnx", status)
    allocate (clone, source=original)
    deallocate (clone)
    call try("after its clone", original)
    allocate (clone, source=original)
    deallocate (original)
    call try("finalised", clone)

    call zoo_load(clone, "rows.onnx", status)
    survivor = clone
    survivor = survivor
    several = survivor
    deallocate (clone)
    call try("after its original", survivor)
    call zoo_free(several)
    call try("freed through a copy", survivor)
    call zoo_free(survivor)

    block
      type(component) :: inner

      call zoo_load(inner%model, "rows.onnx", status)
      outer = inner
    end block
    call try("component", outer%model)
  end subroutine

  subroutine repeat_calls()
    type(zoo_model) :: model
    type(zoo_mapping) :: mapping
    real(real64) :: x(7, 2), y(4, 2)
    logical :: flags(2)
    integer :: turn, before

    x = 1
    before = 0
    call zoo_load(model, "rows.onnx", status)
    call zoo_map(model, host_inputs, host_outputs, mapping, status, message, 600, zoo_top_first)
    do turn = -1000, 100000
      if (turn == 0) before = resident_pages()
      call zoo_run(model, x, y, status, message, flags, mapping)
    end do
    call show("pages gained", [real(resident_pages() - before)])
  end subroutine

  integer function resident_pages()
    integer :: file, total

    open (newunit=file, file="/proc/self/statm", action="read")
    read (file, *) total, resident_pages
    close (file)
  end function
end module

program probe
  use calls
  implicit none

  if (command_argument_count() > 0) then
    call repeat_calls()
  else
    call rows()
    call mapped()
    call loading()
    call copies()
  end if
end program
