!> The C library as Fortran sees it. Hosts use the module atmos_zoo.
module atmos_zoo_c
  use, intrinsic :: iso_c_binding
  implicit none

  integer, parameter :: zoo_message_length = 2048

  type, bind(c) :: c_message
    character(kind=c_char) :: text(zoo_message_length)
  end type

  type, bind(c) :: c_handle
    type(c_ptr) :: shared = c_null_ptr
  end type

  type, bind(c) :: c_options
    integer(c_int) :: threads = 1
    logical(c_bool) :: cuda = .false.
    integer(c_int) :: cuda_device = 0
  end type

  type, bind(c) :: c_facts
    integer(c_size_t) :: inputs, outputs
    logical(c_bool) :: is_grid, has_guards
    real(c_double) :: time_step
    integer(c_int) :: level_order
  end type

  type, bind(c) :: c_variable
    type(c_ptr) :: name, units
    integer(c_int) :: levels
  end type

  type, bind(c) :: c_host
    type(c_ptr) :: inputs
    integer(c_size_t) :: input_count
    type(c_ptr) :: outputs
    integer(c_size_t) :: output_count
    real(c_double) :: time_step
    integer(c_int) :: level_order
  end type

  type, bind(c) :: c_mapping
    type(c_ptr) :: inputs = c_null_ptr, outputs = c_null_ptr
    integer(c_size_t) :: input_count = 0, output_count = 0, host_inputs = 0, host_outputs = 0
    integer(c_int64_t) :: fingerprint = 0
  end type

  type, bind(c) :: c_shape
    integer(c_size_t) :: count, features, lat, lon
  end type

  interface
    integer(c_int) function c_load(model, path, options, message) bind(c, name="zoo_load")
      import
      type(c_ptr), intent(out) :: model
      character(kind=c_char), intent(in) :: path(*)
      type(c_options), intent(in) :: options
      type(c_message), intent(out) :: message
    end function

    integer(c_int) function c_load_buffer(model, bytes, length, options, message) &
        bind(c, name="zoo_load_buffer")
      import
      type(c_ptr), intent(out) :: model
      integer(c_int8_t), intent(in) :: bytes(*)
      integer(c_size_t), value :: length
      type(c_options), intent(in) :: options
      type(c_message), intent(out) :: message
    end function

    type(c_facts) function c_describe(model) bind(c, name="zoo_describe")
      import
      type(c_ptr), value :: model
    end function

    integer(c_int) function c_map(model, host, mapping, message) bind(c, name="zoo_map")
      import
      type(c_ptr), value :: model
      type(c_host), intent(in) :: host
      type(c_mapping), intent(out) :: mapping
      type(c_message), intent(out) :: message
    end function

    subroutine c_free_mapping(mapping) bind(c, name="zoo_free_mapping")
      import
      type(c_mapping), intent(inout) :: mapping
    end subroutine

    integer(c_int) function c_check(model, host, message) bind(c, name="zoo_check")
      import
      type(c_ptr), value :: model
      type(c_host), intent(in) :: host
      type(c_message), intent(out) :: message
    end function

    ! Assumed size makes the compiler pack a strided array, and pass a contiguous one as it lies.
    integer(c_int) function c_run32(model, mapping, x, x_shape, y, y_shape, flags, message) &
        bind(c, name="zoo_run32")
      import
      type(c_ptr), value :: model, mapping, flags
      real(c_float), intent(in) :: x(*)
      real(c_float), intent(inout) :: y(*)
      type(c_shape), value :: x_shape, y_shape
      type(c_message), intent(out) :: message
    end function

    integer(c_int) function c_run64(model, mapping, x, x_shape, y, y_shape, flags, message) &
        bind(c, name="zoo_run64")
      import
      type(c_ptr), value :: model, mapping, flags
      real(c_double), intent(in) :: x(*)
      real(c_double), intent(inout) :: y(*)
      type(c_shape), value :: x_shape, y_shape
      type(c_message), intent(out) :: message
    end function

    type(c_ptr) function c_model(handle) bind(c, name="zoo_handle_model")
      import
      type(c_handle), intent(in) :: handle
    end function

    integer(c_int) function c_adopt(handle, model, message) bind(c, name="zoo_handle_adopt")
      import
      type(c_handle), intent(inout) :: handle
      type(c_ptr), value :: model
      type(c_message), intent(inout) :: message
    end function

    subroutine c_assign(handle, source) bind(c, name="zoo_handle_assign")
      import
      type(c_handle), intent(inout) :: handle
      type(c_handle), intent(in) :: source
    end subroutine

    subroutine c_free(handle) bind(c, name="zoo_handle_free")
      import
      type(c_handle), intent(inout) :: handle
    end subroutine

    subroutine c_drop(handle) bind(c, name="zoo_handle_drop")
      import
      type(c_handle), intent(inout) :: handle
    end subroutine
  end interface
end module
