/* Running a model on a host's arrays. All that a call changes is its own, so threads can share. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"
#include "model.h"

enum { TILE = 16 }; /* rows that are mapped together, while they are in the nearest cache */

typedef struct {
    char *values;
    zoo_shape shape;
    size_t value_size;
    const int *places; /* from the mapping; NULL in the model's order */
    size_t model_features;
} host_array;

static size_t pixels_of(zoo_shape shape) { return shape.lat ? shape.lat * shape.lon : 1; }

/* Where a row or an image starts. */
static void *item(const host_array *array, size_t index) {
    size_t item_size = array->shape.features * pixels_of(array->shape) * array->value_size;
    return array->values + index * item_size;
}

/* The model's features from `first` that lie side by side in the host too, in either direction. */
static size_t stretch(const host_array *array, size_t first, ptrdiff_t *direction) {
    const int *places = array->places + first;
    size_t left = array->model_features - first, length = 1;
    *direction = left > 1 && places[1] == places[0] - 1 ? -1 : 1;
    while (length < left && places[length] >= 0 && places[length] - places[length - 1] == *direction)
        length++;
    return length;
}

/* Where the same values lie in the model's block and in the host's array, item after item. */
typedef struct {
    size_t items, values, block_stride, host_stride;
    ptrdiff_t direction;
} strip;

/* One plain loop for each case, so that the compiler can vectorise it. */
#define DEFINE_COPY(name, host_type, MOVE)                                          \
    static void name(float *restrict block, host_type *restrict host, strip part) { \
        ptrdiff_t values = (ptrdiff_t)part.values;                                  \
        for (size_t n = 0; n < part.items; n++) {                                   \
            float *ours = block + n * part.block_stride;                            \
            host_type *theirs = host + n * part.host_stride;                        \
            if (values == 1)                                                        \
                MOVE(*ours, *theirs);                                               \
            else if (part.direction > 0)                                            \
                for (ptrdiff_t i = 0; i < values; i++) MOVE(ours[i], theirs[i]);    \
            else                                                                    \
                for (ptrdiff_t i = 0; i < values; i++) MOVE(ours[i], theirs[-i]);   \
        }                                                                           \
    }
#define TO_BLOCK(ours, theirs) ours = (float)(theirs)
#define TO_HOST(ours, theirs) theirs = ours
DEFINE_COPY(gather32, float, TO_BLOCK)
DEFINE_COPY(gather64, double, TO_BLOCK)
DEFINE_COPY(scatter32, float, TO_HOST)
DEFINE_COPY(scatter64, double, TO_HOST)

static void copy_strip(float *block, void *host, size_t value_size, bool to_host, strip part) {
    if (value_size == sizeof(float)) (to_host ? scatter32 : gather32)(block, host, part);
    else (to_host ? scatter64 : gather64)(block, host, part);
}

/* Between `count` of the host's items, from `start`, and the model's block. */
static void copy(const host_array *array, size_t start, size_t count, float *block, bool to_host) {
    size_t pixels = pixels_of(array->shape), features = array->model_features;
    strip part = {count, features * pixels, features * pixels, array->shape.features * pixels, 1};
    if (!array->places) {
        copy_strip(block, item(array, start), array->value_size, to_host, part);
        return;
    }
    for (size_t done = 0; done < count; done += part.items) {
        char *host = item(array, start + done);
        part.items = count - done < TILE ? count - done : TILE;
        for (size_t first = 0, length = 1; first < features; first += length) {
            int place = array->places[first];
            length = pixels == 1 && place >= 0 ? stretch(array, first, &part.direction) : 1;
            part.values = length * pixels;
            if (place >= 0)
                copy_strip(block + (done * features + first) * pixels,
                           host + (size_t)place * pixels * array->value_size, array->value_size,
                           to_host, part);
        }
    }
}

/* By the bits, which vectorises and which -ffast-math cannot remove. */
static bool all_finite(const float *values, size_t count) {
    uint32_t carries = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        carries |= (bits & 0x7F800000u) + 0x00800000u; /* only a full exponent reaches the sign */
    }
    return !(carries >> 31);
}

static OrtStatus *wrap(const zoo_model *model, void *values, size_t value_size,
                       ONNXTensorElementDataType type, const int64_t *axes, size_t rank,
                       OrtValue **tensor) {
    size_t bytes = value_size;
    for (size_t axis = 0; axis < rank; axis++) bytes *= (size_t)axes[axis];
    return model->ort->CreateTensorWithDataAsOrtValue(model->host_memory, values, bytes, axes, rank,
                                                      type, tensor);
}

/* ONNX Runtime reads `x`, and writes `y` and `flags`, where they lie. */
static zoo_status run_block(const zoo_model *model, size_t count, zoo_shape plane, float *x,
                            float *y, bool *flags, zoo_message *message) {
    static const char *const INPUT[] = {ZOO_GRAPH_INPUT};
    static const char *const OUTPUTS[] = {ZOO_GRAPH_OUTPUT, ZOO_GRAPH_FLAG};
    const ONNXTensorElementDataType real = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    const ONNXTensorElementDataType logical = ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL;
    const OrtApi *ort = model->ort;
    int64_t n = (int64_t)count, lat = (int64_t)plane.lat, lon = (int64_t)plane.lon;
    const int64_t x_axes[] = {n, (int64_t)model->signature.inputs.features, lat, lon};
    const int64_t y_axes[] = {n, (int64_t)model->signature.outputs.features, lat, lon};
    const int64_t flag_axes[] = {n, lat, lon};
    size_t rank = model->signature.is_grid ? 4 : 2;

    OrtValue *input = NULL, *outputs[] = {NULL, NULL};
    OrtStatus *error = wrap(model, x, sizeof *x, real, x_axes, rank, &input);
    if (!error) error = wrap(model, y, sizeof *y, real, y_axes, rank, &outputs[0]);
    if (!error && flags)
        error = wrap(model, flags, sizeof *flags, logical, flag_axes, rank - 1, &outputs[1]);
    if (!error)
        error = ort->Run(model->session, NULL, INPUT, (const OrtValue *const *)&input, 1, OUTPUTS,
                         flags ? 2 : 1, outputs);
    ort->ReleaseValue(input);
    ort->ReleaseValue(outputs[0]);
    ort->ReleaseValue(outputs[1]);
    return zoo_checked(ort, error, ZOO_RUNTIME_FAILED, "ONNX Runtime failed to run the model.",
                       message);
}

static zoo_status run_blocks(const zoo_model *model, const host_array *inputs,
                             const host_array *outputs, bool *flags, zoo_message *message) {
    size_t total = inputs->shape.count, pixels = pixels_of(inputs->shape);
    size_t x_size = inputs->model_features * pixels, y_size = outputs->model_features * pixels;
    size_t step = model->signature.rows_per_call * model->threads / pixels;
    step = step < 1 ? 1 : step > total ? total : step;

    bool in_place = !inputs->places && inputs->value_size == sizeof(float);
    float *scratch = in_place ? NULL : malloc(step * (x_size + y_size) * sizeof *scratch);
    if (!in_place && !scratch) return zoo_no_memory(message);
    if (flags && !model->has_guards) {
        memset(flags, 0, total * pixels * sizeof *flags);
        flags = NULL;
    }
    zoo_status status = ZOO_OK;
    bool finite = true;
    for (size_t start = 0; start < total; start += step) {
        size_t count = total - start < step ? total - start : step;
        float *x = in_place ? item(inputs, start) : scratch;
        float *y = in_place ? item(outputs, start) : scratch + step * x_size;
        if (!in_place) copy(inputs, start, count, x, false);
        status = run_block(model, count, inputs->shape, x, y, flags ? flags + start * pixels : NULL,
                           message);
        if (status) break;
        /* Guards pass a bad input on to the outputs. Without them it can vanish in a tree. */
        finite = finite && all_finite(y, count * y_size) &&
                 (model->has_guards || all_finite(x, count * x_size));
        if (!in_place) copy(outputs, start, count, y, true);
    }
    free(scratch);
    if (status || finite) return status;
    return zoo_fail(message, ZOO_NOT_FINITE, "Some cells hold NaN or infinity. %s",
                    model->has_guards
                        ? "Those with such an input are flagged and give NaN. The others are predicted."
                        : "This model has no guards, so their outputs may look like numbers.");
}

static bool are_within(const int *places, size_t count, int lowest, size_t host_features) {
    for (size_t i = 0; places && i < count; i++)
        if (places[i] < lowest || places[i] >= (int)host_features) return false;
    return places != NULL;
}

static bool belongs(const zoo_mapping *mapping, const zoo_signature *signature) {
    return mapping->fingerprint == signature->fingerprint &&
           mapping->input_count == signature->inputs.features &&
           mapping->output_count == signature->outputs.features &&
           are_within(mapping->inputs, mapping->input_count, 0, mapping->host_inputs) &&
           are_within(mapping->outputs, mapping->output_count, -1, mapping->host_outputs);
}

static zoo_status check_shape(const char *role, zoo_shape shape, size_t features, bool is_grid,
                              zoo_message *message) {
    if (is_grid ? !shape.lat || !shape.lon : shape.lat || shape.lon)
        return zoo_fail(message, ZOO_WRONG_SHAPE, "The %s must be %s.", role,
                        is_grid ? "maps of at least one pixel: (lon, lat, features, n) in Fortran, "
                                  "[n][features][lat][lon] in C"
                                : "rows: (features, cells) in Fortran, [cells][features] in C");
    if (shape.features == features) return ZOO_OK;
    zoo_append(message, "The %s have %zu features, and %zu are needed.", role, shape.features,
               features);
    if (!is_grid && shape.count == features)
        zoo_append(message, " They look transposed: a cell's features must lie side by side.");
    return ZOO_WRONG_SHAPE;
}

static zoo_status check_shapes(const zoo_signature *signature, const zoo_mapping *mapping,
                               zoo_shape x, zoo_shape y, zoo_message *message) {
    size_t inputs = mapping ? mapping->host_inputs : signature->inputs.features;
    size_t outputs = mapping ? mapping->host_outputs : signature->outputs.features;
    zoo_status status = check_shape("inputs", x, inputs, signature->is_grid, message);
    if (!status) status = check_shape("outputs", y, outputs, signature->is_grid, message);
    if (status || (x.count == y.count && x.lat == y.lat && x.lon == y.lon)) return status;
    if (!signature->is_grid)
        return zoo_fail(message, ZOO_WRONG_SHAPE, "The inputs have %zu cells, and the outputs %zu.",
                        x.count, y.count);
    return zoo_fail(message, ZOO_WRONG_SHAPE,
                    "The inputs are %zu maps of %zu lon by %zu lat, and the outputs %zu of %zu by %zu.",
                    x.count, x.lon, x.lat, y.count, y.lon, y.lat);
}

static bool overlap(const host_array *one, const host_array *other) {
    return (uintptr_t)one->values < (uintptr_t)item(other, other->shape.count) &&
           (uintptr_t)other->values < (uintptr_t)item(one, one->shape.count);
}

static zoo_status run(const zoo_model *model, const zoo_mapping *mapping, size_t value_size,
                      const void *x, zoo_shape x_shape, void *y, zoo_shape y_shape, bool *flags,
                      zoo_message *message) {
    zoo_clear(message);
    if (!model) return zoo_not_loaded(message);
    const zoo_signature *signature = &model->signature;
    if (mapping && !belongs(mapping, signature))
        return zoo_fail(message, ZOO_BAD_ARGUMENT,
                        "The mapping was not made for this model. Call zoo_map.");
    zoo_status status = check_shapes(signature, mapping, x_shape, y_shape, message);
    if (status || !x_shape.count) return status;
    host_array inputs = {(char *)x, x_shape, value_size, mapping ? mapping->inputs : NULL,
                         signature->inputs.features};
    host_array outputs = {y, y_shape, value_size, mapping ? mapping->outputs : NULL,
                          signature->outputs.features};
    if (!x || !y || overlap(&inputs, &outputs))
        return zoo_fail(message, ZOO_BAD_ARGUMENT, "Inputs and outputs must be two separate arrays.");

    /* The graph computes with NaN, which would stop a host that traps invalid operations. */
    fenv_t host_arithmetic;
    feholdexcept(&host_arithmetic);
    status = run_blocks(model, &inputs, &outputs, flags, message);
    fesetenv(&host_arithmetic);
    return status;
}

zoo_status zoo_run32(const zoo_model *model, const zoo_mapping *mapping, const float *inputs,
                     zoo_shape input_shape, float *outputs, zoo_shape output_shape,
                     bool *out_of_range, zoo_message *message) {
    return run(model, mapping, sizeof *inputs, inputs, input_shape, outputs, output_shape,
               out_of_range, message);
}

zoo_status zoo_run64(const zoo_model *model, const zoo_mapping *mapping, const double *inputs,
                     zoo_shape input_shape, double *outputs, zoo_shape output_shape,
                     bool *out_of_range, zoo_message *message) {
    return run(model, mapping, sizeof *inputs, inputs, input_shape, outputs, output_shape,
               out_of_range, message);
}
