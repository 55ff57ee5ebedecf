!> Runs an atmos-zoo model file. No call prints or stops the program: each gives a status and,
!> on request, a message. Threads may share a loaded model and a mapping.
!>
!> Procedures are recursive so that their variables are on the stack under any compiler flags.
module atmos_zoo
  use atmos_zoo_c
  implicit none
  private

  public :: zoo_model, zoo_facts, zoo_variable, zoo_mapping, zoo_message_length
  public :: zoo_load, zoo_free, zoo_describe, zoo_map, zoo_check, zoo_run

  integer, parameter, public :: &
    zoo_ok = 0, &
    zoo_not_finite = 1, &  ! the run is complete, but some cells hold NaN or infinity
    zoo_no_file = 2, &
    zoo_corrupt_file = 3, &
    zoo_bad_metadata = 4, &
    zoo_newer_format = 5, &
    zoo_no_cuda = 6, &
    zoo_wrong_names = 7, &
    zoo_wrong_units = 8, &
    zoo_wrong_levels = 9, &
    zoo_wrong_time_step = 10, &
    zoo_wrong_order = 11, &
    zoo_wrong_shape = 12, &
    zoo_bad_argument = 13, &
    zoo_no_memory = 14, &
    zoo_runtime_failed = 15
  integer, parameter, public :: zoo_unstated = 0, zoo_surface_first = 1, zoo_top_first = 2
  integer, parameter, public :: zoo_name_length = 256

  !> Copies share one loaded model. It is freed with its variable or, once that has been assigned
  !> to another, by zoo_free alone.
  type :: zoo_model
    private
    type(c_handle) :: handle
  contains
    procedure, private :: share
    generic :: assignment(=) => share
    final :: drop
  end type

  type :: zoo_facts
    integer :: inputs, outputs  ! features, with one for each level
    logical :: is_grid, has_guards
    real(c_double) :: time_step  ! seconds; 0 if the model has none
    integer :: level_order
  end type

  !> One feature of the host's array, or `levels` in a row. A blank name marks features to skip.
  type :: zoo_variable
    character(len=zoo_name_length) :: name = "", units = ""
    integer :: levels = 1
  end type

  type :: zoo_mapping
    !> The host's feature for each of the model's; 0 for an output that is not wanted.
    integer, allocatable :: inputs(:), outputs(:)
    type(c_mapping), private :: c
  end type

  interface zoo_load
    module procedure load_file, load_buffer
  end interface

  !> Rows are (features, cells). Maps are (lon, lat, features, n).
  interface zoo_run
    module procedure run_rows32, run_rows64, run_maps32, run_maps64
  end interface

  ! What the pointers of a c_host lead to.
  type :: host_storage
    character(kind=c_char), allocatable :: text(:, :, :)
    type(c_variable), allocatable :: variables(:)
  end type

  ! One run's arguments in C's terms, and what their pointers lead to.
  type :: run_storage
    type(c_ptr) :: mapping = c_null_ptr, flags = c_null_ptr
    type(c_mapping) :: c
    integer(c_int), allocatable :: inputs(:), outputs(:)
    logical(c_bool), allocatable :: flag_values(:)
    logical :: flags_fit = .true.
  end type

contains

  recursive subroutine load_file(model, path, status, message, threads, cuda, cuda_device)
    type(zoo_model), intent(inout) :: model
    character(len=*), intent(in) :: path
    integer, intent(out) :: status
    character(len=*), intent(out), optional :: message
    integer, intent(in), optional :: threads, cuda_device
    logical, intent(in), optional :: cuda
    type(c_ptr) :: loaded
    type(c_message) :: said

    status = c_load(loaded, trim(path)//c_null_char, options(threads, cuda, cuda_device), said)
    call finish_loading(model, loaded, status, said, message)
  end subroutine

  recursive subroutine load_buffer(model, bytes, status, message, threads, cuda, cuda_device)
    type(zoo_model), intent(inout) :: model
    integer(c_int8_t), intent(in) :: bytes(:)
    integer, intent(out) :: status
    character(len=*), intent(out), optional :: message
    integer, intent(in), optional :: threads, cuda_device
    logical, intent(in), optional :: cuda
    type(c_ptr) :: loaded
    type(c_message) :: said

    status = c_load_buffer(loaded, bytes, size(bytes, kind=c_size_t), &
                           options(threads, cuda, cuda_device), said)
    call finish_loading(model, loaded, status, said, message)
  end subroutine

  recursive type(c_options) function options(threads, cuda, cuda_device)
    integer, intent(in), optional :: threads, cuda_device
    logical, intent(in), optional :: cuda

    options = c_options()
    if (present(threads)) options%threads = int(threads, c_int)
    if (present(cuda)) options%cuda = logical(cuda, c_bool)
    if (present(cuda_device)) options%cuda_device = int(cuda_device, c_int)
  end function

  recursive subroutine finish_loading(model, loaded, status, said, message)
    type(zoo_model), intent(inout) :: model
    type(c_ptr), intent(in) :: loaded
    integer, intent(inout) :: status
    type(c_message), intent(inout) :: said
    character(len=*), intent(out), optional :: message

    call c_drop(model%handle)
    if (status == zoo_ok) status = c_adopt(model%handle, loaded, said)
    call pass_on(said, message)
  end subroutine

  !> Unloads the model, for its copies too.
  impure elemental subroutine zoo_free(model)
    type(zoo_model), intent(inout) :: model

    call c_free(model%handle)
  end subroutine

  impure elemental subroutine drop(model)
    type(zoo_model), intent(inout) :: model

    call c_drop(model%handle)
  end subroutine

  impure elemental subroutine share(model, source)
    class(zoo_model), intent(inout) :: model
    type(zoo_model), intent(in) :: source

    call c_assign(model%handle, source%handle)
  end subroutine

  !> All zero if no model is loaded.
  recursive type(zoo_facts) function zoo_describe(model) result(facts)
    type(zoo_model), intent(in) :: model
    type(c_facts) :: c

    c = c_describe(c_model(model%handle))
    facts = zoo_facts(int(c%inputs), int(c%outputs), logical(c%is_grid), logical(c%has_guards), &
                      c%time_step, c%level_order)
  end function

  !> Matches the host's variables to the loaded file's, or lists all that differs.
  recursive subroutine zoo_map(model, inputs, outputs, mapping, status, message, time_step, &
                               level_order)
    type(zoo_model), intent(in) :: model
    type(zoo_variable), intent(in) :: inputs(:), outputs(:)
    type(zoo_mapping), intent(out) :: mapping
    integer, intent(out) :: status
    character(len=*), intent(out), optional :: message
    class(*), intent(in), optional :: time_step  ! seconds: an integer, or a real of either kind
    integer, intent(in), optional :: level_order
    type(host_storage), target :: storage
    type(c_host) :: host
    type(c_mapping) :: made
    type(c_message) :: said
    integer(c_int), pointer :: places(:)

    call describe_host(inputs, outputs, time_step, level_order, storage, host)
    status = c_map(c_model(model%handle), host, made, said)
    call pass_on(said, message)
    if (status /= zoo_ok) return
    call c_f_pointer(made%inputs, places, [made%input_count])
    mapping%inputs = places + 1
    call c_f_pointer(made%outputs, places, [made%output_count])
    mapping%outputs = places + 1
    mapping%c = c_mapping(host_inputs=made%host_inputs, host_outputs=made%host_outputs, &
                          fingerprint=made%fingerprint)
    call c_free_mapping(made)
  end subroutine

  !> Succeeds if the host's arrays are in the model's own order, so that they need no mapping.
  recursive subroutine zoo_check(model, inputs, outputs, status, message, time_step, level_order)
    type(zoo_model), intent(in) :: model
    type(zoo_variable), intent(in) :: inputs(:), outputs(:)
    integer, intent(out) :: status
    character(len=*), intent(out), optional :: message
    class(*), intent(in), optional :: time_step
    integer, intent(in), optional :: level_order
    type(host_storage), target :: storage
    type(c_host) :: host
    type(c_message) :: said

    call describe_host(inputs, outputs, time_step, level_order, storage, host)
    status = c_check(c_model(model%handle), host, said)
    call pass_on(said, message)
  end subroutine

  recursive subroutine describe_host(inputs, outputs, time_step, level_order, storage, host)
    type(zoo_variable), intent(in) :: inputs(:), outputs(:)
    class(*), intent(in), optional :: time_step
    integer, intent(in), optional :: level_order
    type(host_storage), intent(out), target :: storage
    type(c_host), intent(out) :: host
    type(zoo_variable), allocatable :: both(:)
    integer :: i

    ! The last one is spare, so that even an empty list has an address.
    allocate (both, source=[inputs, outputs, zoo_variable()])
    allocate (storage%text(zoo_name_length + 1, 2, size(both)), storage%variables(size(both)))
    do i = 1, size(both)
      call terminate(both(i)%name, storage%text(:, 1, i))
      call terminate(both(i)%units, storage%text(:, 2, i))
      storage%variables(i)%name = c_loc(storage%text(1, 1, i))
      storage%variables(i)%units = c_loc(storage%text(1, 2, i))
      storage%variables(i)%levels = int(both(i)%levels, c_int)
    end do
    host%inputs = c_loc(storage%variables(1))
    host%input_count = size(inputs)
    host%outputs = c_loc(storage%variables(size(inputs) + 1))
    host%output_count = size(outputs)
    host%level_order = zoo_unstated
    if (present(level_order)) host%level_order = int(level_order, c_int)
    host%time_step = 0
    if (.not. present(time_step)) return
    select type (time_step)
    type is (integer)
      host%time_step = time_step
    type is (real(c_float))
      host%time_step = time_step
    type is (real(c_double))
      host%time_step = time_step
    end select
  end subroutine

  recursive subroutine run_rows32(model, inputs, outputs, status, message, out_of_range, mapping)
    type(zoo_model), intent(in) :: model
    real(c_float), intent(in) :: inputs(:, :)
    real(c_float), intent(inout) :: outputs(:, :)
    integer, intent(out) :: status
    character(len=*), intent(out), optional :: message
    logical, intent(out), optional :: out_of_range(:)
    type(zoo_mapping), intent(in), optional :: mapping
    type(run_storage), target :: run
    type(c_message) :: said

    if (present(mapping)) call use_mapping(run, mapping)
    if (present(out_of_range)) call use_flags(run, shape(out_of_range), shape(inputs))
    status = c_run32(c_model(model%handle), run%mapping, inputs, in_c(shape(inputs)), &
                     outputs, in_c(shape(outputs)), run%flags, said)
    call finish_run(run, status, said, message)
    if (present(out_of_range)) out_of_range = run%flag_values
  end subroutine

  recursive subroutine run_rows64(model, inputs, outputs, status, message, out_of_range, mapping)
    type(zoo_model), intent(in) :: model
    real(c_double), intent(in) :: inputs(:, :)
    real(c_double), intent(inout) :: outputs(:, :)
    integer, intent(out) :: status
    character(len=*), intent(out), optional :: message
    logical, intent(out), optional :: out_of_range(:)
    type(zoo_mapping), intent(in), optional :: mapping
    type(run_storage), target :: run
    type(c_message) :: said

    if (present(mapping)) call use_mapping(run, mapping)
    if (present(out_of_range)) call use_flags(run, shape(out_of_range), shape(inputs))
    status = c_run64(c_model(model%handle), run%mapping, inputs, in_c(shape(inputs)), &
                     outputs, in_c(shape(outputs)), run%flags, said)
    call finish_run(run, status, said, message)
    if (present(out_of_range)) out_of_range = run%flag_values
  end subroutine

  recursive subroutine run_maps32(model, inputs, outputs, status, message, out_of_range, mapping)
    type(zoo_model), intent(in) :: model
    real(c_float), intent(in) :: inputs(:, :, :, :)
    real(c_float), intent(inout) :: outputs(:, :, :, :)
    integer, intent(out) :: status
    character(len=*), intent(out), optional :: message
    logical, intent(out), optional :: out_of_range(:, :, :)
    type(zoo_mapping), intent(in), optional :: mapping
    type(run_storage), target :: run
    type(c_message) :: said

    if (present(mapping)) call use_mapping(run, mapping)
    if (present(out_of_range)) call use_flags(run, shape(out_of_range), shape(inputs))
    status = c_run32(c_model(model%handle), run%mapping, inputs, in_c(shape(inputs)), &
                     outputs, in_c(shape(outputs)), run%flags, said)
    call finish_run(run, status, said, message)
    if (present(out_of_range)) out_of_range = reshape(run%flag_values, shape(out_of_range))
  end subroutine

  recursive subroutine run_maps64(model, inputs, outputs, status, message, out_of_range, mapping)
    type(zoo_model), intent(in) :: model
    real(c_double), intent(in) :: inputs(:, :, :, :)
    real(c_double), intent(inout) :: outputs(:, :, :, :)
    integer, intent(out) :: status
    character(len=*), intent(out), optional :: message
    logical, intent(out), optional :: out_of_range(:, :, :)
    type(zoo_mapping), intent(in), optional :: mapping
    type(run_storage), target :: run
    type(c_message) :: said

    if (present(mapping)) call use_mapping(run, mapping)
    if (present(out_of_range)) call use_flags(run, shape(out_of_range), shape(inputs))
    status = c_run64(c_model(model%handle), run%mapping, inputs, in_c(shape(inputs)), &
                     outputs, in_c(shape(outputs)), run%flags, said)
    call finish_run(run, status, said, message)
    if (present(out_of_range)) out_of_range = reshape(run%flag_values, shape(out_of_range))
  end subroutine

  recursive type(c_shape) function in_c(extents)
    integer, intent(in) :: extents(:)

    if (size(extents) == 2) then
      in_c = c_shape(extents(2), extents(1), 0, 0)
    else
      in_c = c_shape(extents(4), extents(3), extents(2), extents(1))
    end if
  end function

  recursive subroutine use_mapping(run, mapping)
    type(run_storage), intent(inout), target :: run
    type(zoo_mapping), intent(in) :: mapping

    run%c = mapping%c
    run%mapping = c_loc(run%c)
    if (.not. (allocated(mapping%inputs) .and. allocated(mapping%outputs))) return  ! C refuses it
    run%inputs = int(mapping%inputs - 1, c_int)
    run%outputs = int(mapping%outputs - 1, c_int)
    run%c%inputs = c_loc(run%inputs)
    run%c%outputs = c_loc(run%outputs)
    run%c%input_count = size(run%inputs)
    run%c%output_count = size(run%outputs)
  end subroutine

  recursive subroutine use_flags(run, flag_extents, input_extents)
    type(run_storage), intent(inout), target :: run
    integer, intent(in) :: flag_extents(:), input_extents(:)
    integer :: axis, feature_axis

    feature_axis = size(input_extents) - 1
    run%flags_fit = all(flag_extents == &
                        pack(input_extents, [(axis /= feature_axis, axis=1, size(input_extents))]))
    allocate (run%flag_values(product(flag_extents)), source=.true._c_bool)
    if (run%flags_fit .and. size(run%flag_values) > 0) run%flags = c_loc(run%flag_values)
  end subroutine

  recursive subroutine finish_run(run, status, said, message)
    type(run_storage), intent(in) :: run
    integer, intent(inout) :: status
    type(c_message), intent(in) :: said
    character(len=*), intent(out), optional :: message

    call pass_on(said, message)
    ! What C says of the arrays themselves is nearer the cause.
    if (run%flags_fit .or. status > zoo_not_finite) return
    status = zoo_wrong_shape
    if (present(message)) message = "out_of_range must be (cells), or (lon, lat, n) for maps."
  end subroutine

  recursive subroutine terminate(text, letters)
    character(len=*), intent(in) :: text
    character(kind=c_char), intent(out) :: letters(:)

    letters(:len_trim(text) + 1) = transfer(trim(text)//c_null_char, letters)
  end subroutine

  recursive subroutine pass_on(said, message)
    type(c_message), intent(in) :: said
    character(len=*), intent(out), optional :: message
    integer :: i

    if (.not. present(message)) return
    message = ""
    do i = 1, min(len(message), zoo_message_length)
      if (said%text(i) == c_null_char) exit
      message(i:i) = said%text(i)
    end do
  end subroutine
end module
