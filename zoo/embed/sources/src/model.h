/* The inside of a loaded model. */
#ifndef ZOO_MODEL_H
#define ZOO_MODEL_H

#include <onnxruntime_c_api.h>

#include "signature.h"

/* The graph's own names. */
#define ZOO_GRAPH_INPUT "inputs"
#define ZOO_GRAPH_OUTPUT "outputs"
#define ZOO_GRAPH_FLAG "out_of_range"

struct zoo_model {
    const OrtApi *ort;
    OrtEnv *environment;
    OrtSession *session;
    OrtMemoryInfo *host_memory;
    zoo_signature signature;
    size_t threads;
    bool has_guards;
};

/* ZOO_OK if there is no `error`. Otherwise releases it, and fails with `status`. */
zoo_status zoo_checked(const OrtApi *ort, OrtStatus *error, zoo_status status, const char *meaning,
                       zoo_message *message);

#endif
