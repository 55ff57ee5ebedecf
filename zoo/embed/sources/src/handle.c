/* Who frees a model, for the Fortran module alone.
 *
 * Counting references fails there: Fortran copies variables unannounced (source=, firstprivate),
 * and gfortran assigns a component to a temporary that it then finalises. So a finaliser frees only
 * a model that was never assigned, and only at the address where it was loaded. The small record
 * outlives the model, to tell a copy that the model is gone.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "message.h"

typedef struct record {
    zoo_model *model;
    _Atomic(const void *) sole_owner;
    struct record *earlier;
} record;

typedef struct {
    record *shared;
} handle;

static _Atomic(record *) latest; /* keeps the records in sight of leak checkers */

zoo_model *zoo_handle_model(const handle *self) {
    return self->shared ? self->shared->model : NULL;
}

void zoo_handle_free(handle *self) {
    if (!self->shared) return;
    zoo_free(self->shared->model);
    self->shared->model = NULL;
    self->shared = NULL;
}

void zoo_handle_drop(handle *self) {
    if (self->shared && atomic_load(&self->shared->sole_owner) == self) zoo_handle_free(self);
    self->shared = NULL;
}

void zoo_handle_assign(handle *self, const handle *source) {
    record *shared = source->shared;
    if (shared) atomic_store(&shared->sole_owner, NULL);
    zoo_handle_drop(self);
    self->shared = shared;
}

zoo_status zoo_handle_adopt(handle *self, zoo_model *model, zoo_message *message) {
    record *shared = malloc(sizeof *shared);
    if (!shared) {
        zoo_free(model);
        return zoo_no_memory(message);
    }
    shared->model = model;
    atomic_init(&shared->sole_owner, self);
    shared->earlier = atomic_exchange(&latest, shared);
    self->shared = shared;
    return ZOO_OK;
}
