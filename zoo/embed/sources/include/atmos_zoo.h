/* Runs an atmos-zoo model file through ONNX Runtime.
 *
 * No call prints or stops the program. Each returns a status, and explains it in `message`,
 * which may be NULL. A loaded model and a mapping never change, so threads may share them.
 */
#ifndef ATMOS_ZOO_H
#define ATMOS_ZOO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    ZOO_OK = 0,
    ZOO_NOT_FINITE = 1, /* the run is complete, but some cells hold NaN or infinity */
    ZOO_NO_FILE = 2,
    ZOO_CORRUPT_FILE = 3,
    ZOO_BAD_METADATA = 4,
    ZOO_NEWER_FORMAT = 5,
    ZOO_NO_CUDA = 6,
    ZOO_WRONG_NAMES = 7,
    ZOO_WRONG_UNITS = 8,
    ZOO_WRONG_LEVELS = 9,
    ZOO_WRONG_TIME_STEP = 10,
    ZOO_WRONG_ORDER = 11,
    ZOO_WRONG_SHAPE = 12,
    ZOO_BAD_ARGUMENT = 13,
    ZOO_NO_MEMORY = 14,
    ZOO_RUNTIME_FAILED = 15
} zoo_status;

typedef enum { ZOO_UNSTATED = 0, ZOO_SURFACE_FIRST = 1, ZOO_TOP_FIRST = 2 } zoo_level_order;

enum { ZOO_MESSAGE_LENGTH = 2048 };
typedef struct {
    char text[ZOO_MESSAGE_LENGTH];
} zoo_message;

typedef struct zoo_model zoo_model;

/* Zeros, or NULL in place of the whole, give one thread on the CPU. */
typedef struct {
    int threads;
    bool cuda;
    int cuda_device;
} zoo_options;

typedef struct {
    size_t inputs, outputs; /* features, with one for each level */
    bool is_grid;
    bool has_guards; /* without them, no cell is ever flagged */
    double time_step; /* seconds; 0 if the model has none */
    zoo_level_order level_order;
} zoo_facts;

/* One feature of the host's array, or `levels` features in a row. 0 levels count as 1. */
typedef struct {
    const char *name; /* UTF-8. "" marks features that the model must leave alone. */
    const char *units;
    int levels;
} zoo_variable;

/* The host's two arrays, in the host's order. */
typedef struct {
    const zoo_variable *inputs; /* may hold more than the model takes */
    size_t input_count;
    const zoo_variable *outputs; /* may hold fewer than the model gives */
    size_t output_count;
    double time_step; /* seconds */
    zoo_level_order level_order;
} zoo_host;

typedef struct {
    int *inputs, *outputs; /* the host's feature for each of the model's; -1 if not wanted */
    size_t input_count, output_count; /* the model's features */
    size_t host_inputs, host_outputs; /* the host's features */
    uint64_t fingerprint; /* of the variables of the model that it was made for */
} zoo_mapping;

/* [count][features], with lat = lon = 0; or [count][features][lat][lon] for a grid model. */
typedef struct {
    size_t count, features, lat, lon;
} zoo_shape;

/* On failure `*model` is NULL. The buffer is not needed afterwards. */
zoo_status zoo_load(zoo_model **model, const char *path, const zoo_options *options,
                    zoo_message *message);
zoo_status zoo_load_buffer(zoo_model **model, const void *bytes, size_t size,
                           const zoo_options *options, zoo_message *message);
void zoo_free(zoo_model *model);

/* All zero for NULL. */
zoo_facts zoo_describe(const zoo_model *model);

/* Matches the host's variables to the loaded file's, or lists all that differs. */
zoo_status zoo_map(const zoo_model *model, const zoo_host *host, zoo_mapping *mapping,
                   zoo_message *message);
void zoo_free_mapping(zoo_mapping *mapping);

/* Succeeds if the host's arrays are in the model's own order, so that they need no mapping. */
zoo_status zoo_check(const zoo_model *model, const zoo_host *host, zoo_message *message);

/* `mapping` is NULL for arrays in the model's order. `out_of_range` is NULL, or takes one flag
 * for each row or pixel. */
zoo_status zoo_run32(const zoo_model *model, const zoo_mapping *mapping, const float *inputs,
                     zoo_shape input_shape, float *outputs, zoo_shape output_shape,
                     bool *out_of_range, zoo_message *message);
zoo_status zoo_run64(const zoo_model *model, const zoo_mapping *mapping, const double *inputs,
                     zoo_shape input_shape, double *outputs, zoo_shape output_shape,
                     bool *out_of_range, zoo_message *message);

#ifdef __cplusplus
}
#endif
#endif
