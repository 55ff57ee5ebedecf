#include "signature.h"

#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "message.h"

enum { FORMAT_VERSION = 1, DEFAULT_ROWS_PER_CALL = 65536 };

static zoo_status damaged(zoo_message *message, const char *part) {
    return zoo_fail(message, ZOO_BAD_METADATA,
                    "The model's metadata is damaged (%s). Pull or export the model again.", part);
}

/* 0 for anything but a whole number from 1 to ZOO_MOST_FEATURES. */
static int count_of(const char *value, int if_missing) {
    double number = value ? zoo_json_number(value, 0) : if_missing;
    return number >= 1 && number <= ZOO_MOST_FEATURES && number == (int)number ? (int)number : 0;
}

static bool read_field(const char *variable, zoo_field *field) {
    const char *units = zoo_json_member(variable, "units");
    field->name = zoo_json_string(zoo_json_member(variable, "name"));
    field->units = zoo_json_string(units ? units : "\"\"");
    field->size = count_of(zoo_json_member(variable, "size"), 1);
    field->is_profile =
        field->size > 1 && !zoo_json_is(zoo_json_member(variable, "dimension"), "day_offset");
    return field->name && field->units && field->size;
}

static zoo_status read_side(const char *root, const char *key, zoo_side *side,
                            zoo_message *message) {
    const char *first = zoo_json_first(zoo_json_member(root, key));
    size_t count = 0;
    for (const char *variable = first; variable; variable = zoo_json_next(variable)) count++;
    if (!count) return damaged(message, key);
    if (!(side->fields = calloc(count, sizeof *side->fields))) return zoo_no_memory(message);
    for (const char *variable = first; variable; variable = zoo_json_next(variable)) {
        zoo_field *field = &side->fields[side->count++];
        if (!read_field(variable, field)) return damaged(message, key);
        side->features += (size_t)field->size;
        if (side->features > ZOO_MOST_FEATURES) return damaged(message, key);
    }
    return ZOO_OK;
}

/* FNV-1a. */
static uint64_t hashed(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t hashed_side(uint64_t hash, const zoo_side *side) {
    for (const zoo_field *field = side->fields; field < side->fields + side->count; field++) {
        hash = hashed(hash, field->name, strlen(field->name) + 1);
        hash = hashed(hash, field->units, strlen(field->units) + 1);
        hash = hashed(hash, &field->size, sizeof field->size);
    }
    return hash;
}

static uint64_t fingerprint(const zoo_signature *signature) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    hash = hashed(hash, &signature->time_step, sizeof signature->time_step);
    hash = hashed(hash, &signature->level_order, sizeof signature->level_order);
    return hashed_side(hashed_side(hash, &signature->inputs), &signature->outputs);
}

zoo_status zoo_read_signature(const char *json, zoo_signature *signature, zoo_message *message) {
    const char *root = zoo_json_parse(json);
    if (!root) return damaged(message, "it is not JSON");
    int version = count_of(zoo_json_member(root, "format_version"), 0);
    if (!version) return damaged(message, "format_version");
    if (version > FORMAT_VERSION)
        return zoo_fail(message, ZOO_NEWER_FORMAT,
                        "The model has format version %d, and this library reads up to %d. "
                        "Upgrade atmos-zoo, and run zoo embed again.",
                        version, FORMAT_VERSION);

    zoo_status status = read_side(root, "inputs", &signature->inputs, message);
    if (!status) status = read_side(root, "outputs", &signature->outputs, message);
    if (status) return status;
    signature->is_grid = zoo_json_is(zoo_json_member(root, "layout"), "grid");
    signature->rows_per_call =
        (size_t)count_of(zoo_json_member(root, "rows_per_call"), DEFAULT_ROWS_PER_CALL);
    if (!signature->rows_per_call) return damaged(message, "rows_per_call");

    const char *valid_for = zoo_json_member(root, "valid_for");
    const char *order = zoo_json_member(valid_for, "level_order");
    signature->time_step = zoo_json_number(zoo_json_member(valid_for, "time_step_s"), 0);
    signature->level_order = zoo_json_is(order, "surface first") ? ZOO_SURFACE_FIRST
                             : zoo_json_is(order, "top first")   ? ZOO_TOP_FIRST
                                                                 : ZOO_UNSTATED;
    signature->fingerprint = fingerprint(signature);
    return ZOO_OK;
}

static void free_side(zoo_side *side) {
    for (size_t i = 0; i < side->count; i++) {
        free(side->fields[i].name);
        free(side->fields[i].units);
    }
    free(side->fields);
}

void zoo_free_signature(zoo_signature *signature) {
    free_side(&signature->inputs);
    free_side(&signature->outputs);
}
