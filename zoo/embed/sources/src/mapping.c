/* Matching a host's variables to a model's. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"
#include "model.h"
#include "units.h"

enum { MOST_LISTED = 8, UNUSED = -1 };

/* What differs so far. The status is that of the first difference. */
typedef struct {
    zoo_status status;
    zoo_message *message;
    size_t listed; /* under the present heading */
} findings;

/* The inputs of both, or the outputs of both. */
typedef struct {
    const char *role;
    const zoo_side *model;
    const zoo_variable *host;
    size_t host_count;
} pairing;

/* Counts a difference. Gives the message to describe it in, or NULL once the list is long. */
static zoo_message *note(findings *found, zoo_status status, const char *heading) {
    if (found->listed++ >= MOST_LISTED) return NULL;
    if (found->listed > 1) zoo_append(found->message, "; ");
    else zoo_append(found->message, "%s%s: ", found->status ? " " : "", heading);
    if (!found->status) found->status = status;
    return found->message;
}

static void end_list(findings *found) {
    if (found->listed > MOST_LISTED)
        zoo_append(found->message, "; and %zu more", found->listed - MOST_LISTED);
    if (found->listed) zoo_append(found->message, ".");
    found->listed = 0;
}

/* Trailing blanks do not count, as in Fortran. */
static bool same_name(const char *one, const char *other, bool any_case) {
    for (; *one && *other; one++, other++) {
        bool alike = any_case && tolower((unsigned char)*one) == tolower((unsigned char)*other);
        if (*one != *other && !alike) break;
    }
    return !one[strspn(one, " ")] && !other[strspn(other, " ")];
}

static bool is_placeholder(const zoo_variable *variable) {
    return same_name(variable->name, "", false);
}

static int levels_of(const zoo_variable *variable) {
    return variable->levels ? variable->levels : 1;
}

static const zoo_variable *in_host(const pairing *side, const char *name, bool any_case) {
    for (size_t i = 0; i < side->host_count; i++)
        if (same_name(side->host[i].name, name, any_case)) return &side->host[i];
    return NULL;
}

static const zoo_field *in_model(const pairing *side, const char *name) {
    for (size_t i = 0; i < side->model->count; i++)
        if (same_name(side->model->fields[i].name, name, false)) return &side->model->fields[i];
    return NULL;
}

/* The features of the host's first `count` variables. */
static size_t host_features(const pairing *side, size_t count) {
    size_t features = 0;
    for (size_t i = 0; i < count; i++) features += (size_t)levels_of(&side->host[i]);
    return features;
}

static bool is_well_formed(const pairing *side) {
    for (size_t i = 0; i < side->host_count; i++)
        if (!side->host || !side->host[i].name || !side->host[i].units || side->host[i].levels < 0)
            return false;
    return host_features(side, side->host_count) <= ZOO_MOST_FEATURES;
}

static void find_missing(const pairing *inputs, findings *found) {
    for (size_t i = 0; i < inputs->model->count; i++) {
        const char *name = inputs->model->fields[i].name;
        if (in_host(inputs, name, false)) continue;
        const zoo_variable *near = in_host(inputs, name, true);
        zoo_message *message = note(found, ZOO_WRONG_NAMES, "The host lacks inputs");
        zoo_append(message, "'%s'", name);
        if (near) zoo_append(message, " (it has '%s')", near->name);
    }
    end_list(found);
}

static void find_unknown(const pairing *outputs, findings *found) {
    for (size_t i = 0; i < outputs->host_count; i++) {
        const zoo_variable *wanted = &outputs->host[i];
        if (!is_placeholder(wanted) && !in_model(outputs, wanted->name))
            zoo_append(note(found, ZOO_WRONG_NAMES, "The model lacks outputs"), "'%s'", wanted->name);
    }
    end_list(found);
}

/* Each of these looks at one of the host's variables, and the model's of the same name. */
typedef void comparison(const pairing *, const zoo_variable *, const zoo_field *, findings *);

static void compare_identity(const pairing *side, const zoo_variable *variable,
                             const zoo_field *field, findings *found) {
    if (in_host(side, field->name, false) != variable)
        zoo_append(note(found, ZOO_WRONG_NAMES, "The host names twice"), "%s '%s'", side->role,
                   field->name);
}

static void compare_units(const pairing *side, const zoo_variable *variable, const zoo_field *field,
                          findings *found) {
    if (*field->units && !zoo_same_units(variable->units, field->units))
        zoo_append(note(found, ZOO_WRONG_UNITS, "Units differ, and the host must convert"),
                   "%s '%s' is in '%s', not the model's '%s'", side->role, field->name,
                   variable->units, field->units);
}

static void compare_levels(const pairing *side, const zoo_variable *variable,
                           const zoo_field *field, findings *found) {
    if (levels_of(variable) != field->size)
        zoo_append(note(found, ZOO_WRONG_LEVELS, "Levels differ, and the host must interpolate"),
                   "%s '%s' has %d, not the model's %d", side->role, field->name,
                   levels_of(variable), field->size);
}

static void compare_each(const pairing sides[2], comparison *compare, findings *found) {
    for (const pairing *side = sides; side < sides + 2; side++) {
        for (size_t i = 0; i < side->host_count; i++) {
            const zoo_field *field = in_model(side, side->host[i].name);
            if (field) compare(side, &side->host[i], field, found);
        }
    }
    end_list(found);
}

static bool has_profiles(const zoo_side *side) {
    for (size_t i = 0; i < side->count; i++)
        if (side->fields[i].is_profile) return true;
    return false;
}

static void compare_level_order(const zoo_signature *model, const zoo_host *host, findings *found) {
    if (!has_profiles(&model->inputs) && !has_profiles(&model->outputs)) return;
    if ((model->level_order == ZOO_UNSTATED) == (host->level_order == ZOO_UNSTATED)) return;
    zoo_append(note(found, ZOO_WRONG_LEVELS, "The level order cannot be matched"), "%s",
               model->level_order == ZOO_UNSTATED
                   ? "the model states none, so state none and keep the order of its training data"
                   : "state the host's, as ZOO_SURFACE_FIRST or ZOO_TOP_FIRST");
    end_list(found);
}

static void compare_time_step(double model, double host, findings *found) {
    if (model == 0 || islessequal(fabs(host - model), 1e-6 * model)) return;
    zoo_message *message = note(found, ZOO_WRONG_TIME_STEP, "The time step differs");
    zoo_append(message, "the model's is %.9g s, and the host", model);
    if (host == 0) zoo_append(message, " states none");
    else zoo_append(message, "'s is %.9g s", host);
    end_list(found);
}

static int *host_places(const pairing *side, bool upside_down) {
    int *places = malloc(side->model->features * sizeof *places), *place = places;
    for (size_t i = 0; places && i < side->model->count; i++) {
        const zoo_field *field = &side->model->fields[i];
        const zoo_variable *variable = in_host(side, field->name, false);
        int first = variable ? (int)host_features(side, (size_t)(variable - side->host)) : 0;
        for (int level = 0; level < field->size; level++) {
            int host_level = upside_down && field->is_profile ? field->size - 1 - level : level;
            *place++ = variable ? first + host_level : UNUSED;
        }
    }
    return places;
}

zoo_status zoo_map(const zoo_model *model, const zoo_host *host, zoo_mapping *mapping,
                   zoo_message *message) {
    zoo_clear(message);
    if (mapping) *mapping = (zoo_mapping){0};
    if (!model) return zoo_not_loaded(message);
    if (!host || !mapping)
        return zoo_fail(message, ZOO_BAD_ARGUMENT, "The host and the mapping must not be NULL.");
    const zoo_signature *signature = &model->signature;
    const pairing sides[] = {
        {"input", &signature->inputs, host->inputs, host->input_count},
        {"output", &signature->outputs, host->outputs, host->output_count},
    };
    const pairing *inputs = &sides[0], *outputs = &sides[1];
    if (!is_well_formed(inputs) || !is_well_formed(outputs))
        return zoo_fail(message, ZOO_BAD_ARGUMENT,
                        "Each of the host's variables needs a name, units and a count of levels.");
    if ((unsigned)host->level_order > ZOO_TOP_FIRST)
        return zoo_fail(message, ZOO_BAD_ARGUMENT,
                        "The level order must be ZOO_SURFACE_FIRST, ZOO_TOP_FIRST or ZOO_UNSTATED.");

    findings found = {.message = message};
    find_missing(inputs, &found);
    find_unknown(outputs, &found);
    compare_each(sides, compare_identity, &found);
    compare_each(sides, compare_units, &found);
    compare_each(sides, compare_levels, &found);
    compare_level_order(signature, host, &found);
    compare_time_step(signature->time_step, host->time_step, &found);
    if (found.status) return found.status;

    bool upside_down = host->level_order != signature->level_order;
    *mapping = (zoo_mapping){
        .inputs = host_places(inputs, upside_down),
        .outputs = host_places(outputs, upside_down),
        .input_count = signature->inputs.features,
        .output_count = signature->outputs.features,
        .host_inputs = host_features(inputs, inputs->host_count),
        .host_outputs = host_features(outputs, outputs->host_count),
        .fingerprint = signature->fingerprint,
    };
    if (mapping->inputs && mapping->outputs) return ZOO_OK;
    zoo_free_mapping(mapping);
    return zoo_no_memory(message);
}

void zoo_free_mapping(zoo_mapping *mapping) {
    if (!mapping) return;
    free(mapping->inputs);
    free(mapping->outputs);
    *mapping = (zoo_mapping){0};
}

static void find_moved(const char *role, const zoo_side *side, const int *places,
                       size_t host_width, findings *found) {
    static const char HEADING[] =
        "The host's arrays are not in this model's order. Use zoo_map, or run zoo embed again";
    int first = 0;
    for (const zoo_field *field = side->fields; field < side->fields + side->count; field++) {
        if (places[first] != first)
            zoo_append(note(found, ZOO_WRONG_ORDER, HEADING), "%s '%s' is %s", role, field->name,
                       places[first] == UNUSED ? "left out" : "elsewhere");
        first += field->size;
    }
    if (host_width != side->features)
        zoo_append(note(found, ZOO_WRONG_ORDER, HEADING),
                   "it has %zu %s features, not the model's %zu", host_width, role, side->features);
}

zoo_status zoo_check(const zoo_model *model, const zoo_host *host, zoo_message *message) {
    zoo_mapping mapping;
    findings found = {.status = zoo_map(model, host, &mapping, message), .message = message};
    if (found.status) return found.status;
    find_moved("input", &model->signature.inputs, mapping.inputs, mapping.host_inputs, &found);
    find_moved("output", &model->signature.outputs, mapping.outputs, mapping.host_outputs, &found);
    end_list(&found);
    zoo_free_mapping(&mapping);
    return found.status;
}
