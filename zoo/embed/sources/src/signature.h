/* What a model file says about itself. */
#ifndef ZOO_SIGNATURE_H
#define ZOO_SIGNATURE_H

#include "atmos_zoo.h"

enum { ZOO_MOST_FEATURES = 1 << 28 }; /* so that sums of them fit an int */

typedef struct {
    char *name, *units;
    int size;
    bool is_profile; /* its features are levels, which a host may keep the other way up */
} zoo_field;

typedef struct {
    zoo_field *fields;
    size_t count, features;
} zoo_side;

typedef struct {
    zoo_side inputs, outputs;
    bool is_grid;
    size_t rows_per_call;
    double time_step;
    zoo_level_order level_order;
    uint64_t fingerprint; /* of all that a mapping depends on */
} zoo_signature;

/* `signature` starts as zeros, and must be freed whatever the status. */
zoo_status zoo_read_signature(const char *json, zoo_signature *signature, zoo_message *message);
void zoo_free_signature(zoo_signature *signature);

#endif
