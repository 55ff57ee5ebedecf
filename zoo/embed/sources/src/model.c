/* Loading a model. */
#include "model.h"

#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

static const char CANNOT_START[] = "ONNX Runtime cannot start.";
static const char CORRUPT[] =
    "ONNX Runtime cannot load the model: it is cut off, corrupt or not ONNX. Copy it again.";
static const char NO_CUDA[] =
    "CUDA was asked for, but ONNX Runtime cannot run this model on CUDA here. It needs a CUDA "
    "build of ONNX Runtime, an NVIDIA driver and cuDNN. Use the CPU.";

zoo_status zoo_checked(const OrtApi *ort, OrtStatus *error, zoo_status status, const char *meaning,
                       zoo_message *message) {
    if (!error) return ZOO_OK;
    zoo_append(message, "%s (%s)", meaning, ort->GetErrorMessage(error));
    ort->ReleaseStatus(error);
    return status;
}

static OrtStatus *use_cuda(const OrtApi *ort, OrtSessionOptions *settings, int device) {
    char number[16];
    snprintf(number, sizeof number, "%d", device);
    /* TF32 would shift results by 1e-3. */
    const char *keys[] = {"device_id", "use_tf32"}, *values[] = {number, "0"};
    OrtCUDAProviderOptionsV2 *cuda = NULL;
    OrtStatus *error = ort->CreateCUDAProviderOptions(&cuda);
    if (!error) error = ort->UpdateCUDAProviderOptions(cuda, keys, values, 2);
    if (!error) error = ort->SessionOptionsAppendExecutionProvider_CUDA_V2(settings, cuda);
    if (!error)
        error = ort->AddSessionConfigEntry(settings, "session.record_ep_graph_assignment_info", "1");
    if (cuda) ort->ReleaseCUDAProviderOptions(cuda);
    return error;
}

/* ONNX Runtime keeps its arithmetic on shapes on the CPU, even for CUDA. */
static int is_for_shapes(const char *operator) {
    static const char *const names[] = {
#include "shape_operators.inc"
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!strcmp(operator, names[i])) return 1;
    return 0;
}

/* It also moves there, without a word, any operator that has no CUDA kernel. */
static zoo_status require_compute_on_cuda(const zoo_model *model, zoo_message *message) {
    const OrtApi *ort = model->ort;
    const OrtEpAssignedSubgraph *const *parts;
    size_t count = 0;
    OrtStatus *error = ort->Session_GetEpGraphAssignmentInfo(model->session, &parts, &count);
    for (size_t part = 0; !error && part < count; part++) {
        const OrtEpAssignedNode *const *nodes;
        const char *provider, *operator;
        size_t size = 0;
        error = ort->EpAssignedSubgraph_GetEpName(parts[part], &provider);
        if (!error && strcmp(provider, "CUDAExecutionProvider"))
            error = ort->EpAssignedSubgraph_GetNodes(parts[part], &nodes, &size);
        for (size_t node = 0; !error && node < size; node++) {
            error = ort->EpAssignedNode_GetOperatorType(nodes[node], &operator);
            if (!error && !is_for_shapes(operator))
                return zoo_fail(message, ZOO_NO_CUDA,
                                "CUDA was asked for, but this model's %s would run on the CPU. "
                                "`zoo export MODEL device=cuda` writes trees for CUDA; int8 has no "
                                "such form. Or use the CPU.",
                                operator);
        }
    }
    return zoo_checked(ort, error, ZOO_NO_CUDA, NO_CUDA, message);
}

static zoo_status open_session(zoo_model *model, const void *bytes, size_t size,
                               zoo_options options, zoo_message *message) {
    const OrtApi *ort = model->ort;
    OrtSessionOptions *settings = NULL;
    OrtStatus *error = ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "atmos_zoo", &model->environment);
    if (!error)
        error = ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &model->host_memory);
    if (!error) error = ort->CreateSessionOptions(&settings);
    if (!error) error = ort->SetIntraOpNumThreads(settings, (int)model->threads);
    /* Idle workers would otherwise spin on cores that the host needs between calls. */
    if (!error) error = ort->AddSessionConfigEntry(settings, "session.force_spinning_stop", "1");
    zoo_status status = zoo_checked(ort, error, ZOO_RUNTIME_FAILED, CANNOT_START, message);
    if (!status && options.cuda) {
        error = use_cuda(ort, settings, options.cuda_device);
        status = zoo_checked(ort, error, ZOO_NO_CUDA, NO_CUDA, message);
    }
    if (!status) {
        error = ort->CreateSessionFromArray(model->environment, bytes, size, settings, &model->session);
        status = options.cuda && error && ort->GetErrorCode(error) != ORT_INVALID_PROTOBUF
                     ? zoo_checked(ort, error, ZOO_NO_CUDA, NO_CUDA, message)
                     : zoo_checked(ort, error, ZOO_CORRUPT_FILE, CORRUPT, message);
    }
    if (!status && options.cuda) status = require_compute_on_cuda(model, message);
    if (settings) ort->ReleaseSessionOptions(settings);
    return status;
}

static zoo_status read_metadata(zoo_model *model, zoo_message *message) {
    const OrtApi *ort = model->ort;
    OrtAllocator *allocator = NULL;
    OrtModelMetadata *metadata = NULL;
    char *json = NULL;
    OrtStatus *error = ort->GetAllocatorWithDefaultOptions(&allocator);
    if (!error) error = ort->SessionGetModelMetadata(model->session, &metadata);
    if (!error)
        error = ort->ModelMetadataLookupCustomMetadataMap(metadata, allocator, "atmos_zoo", &json);
    if (metadata) ort->ReleaseModelMetadata(metadata);
    if (error) return zoo_checked(ort, error, ZOO_CORRUPT_FILE, CORRUPT, message);
    if (!json)
        return zoo_fail(message, ZOO_BAD_METADATA,
                        "The model is an ONNX file, but not one of the zoo's: it does not name its "
                        "variables. Export it with zoo.to_onnx.");
    zoo_status status = zoo_read_signature(json, &model->signature, message);
    allocator->Free(allocator, json);
    return status;
}

/* Whether the graph's first input or output is as wide as `side` says. Releases `type`. */
static bool fits(const zoo_model *model, OrtTypeInfo *type, const zoo_side *side) {
    const OrtApi *ort = model->ort;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    size_t rank = 0;
    int64_t shape[2] = {0, 0};
    OrtStatus *error = ort->CastTypeInfoToTensorInfo(type, &tensor);
    if (!error && tensor) error = ort->GetDimensionsCount(tensor, &rank);
    if (!error && rank >= 2) error = ort->GetDimensions(tensor, shape, 2);
    if (error) ort->ReleaseStatus(error);
    ort->ReleaseTypeInfo(type);
    return rank == (model->signature.is_grid ? 4u : 2u) && shape[1] == (int64_t)side->features;
}

static zoo_status check_graph(zoo_model *model, zoo_message *message) {
    const OrtApi *ort = model->ort;
    OrtTypeInfo *type = NULL;
    size_t outputs = 0;
    OrtStatus *error = ort->SessionGetInputTypeInfo(model->session, 0, &type);
    bool agrees = !error && fits(model, type, &model->signature.inputs);
    if (!error) error = ort->SessionGetOutputTypeInfo(model->session, 0, &type);
    agrees &= !error && fits(model, type, &model->signature.outputs);
    if (!error) error = ort->SessionGetOutputCount(model->session, &outputs);
    if (error) return zoo_checked(ort, error, ZOO_CORRUPT_FILE, CORRUPT, message);
    model->has_guards = outputs > 1;
    return agrees ? ZOO_OK
                  : zoo_fail(message, ZOO_BAD_METADATA,
                             "The model's metadata does not describe its graph. Export it again.");
}

zoo_status zoo_load_buffer(zoo_model **model, const void *bytes, size_t size,
                           const zoo_options *options, zoo_message *message) {
    zoo_options chosen = options ? *options : (zoo_options){0};
    zoo_clear(message);
    if (model) *model = NULL;
    if (!model || (size && !bytes))
        return zoo_fail(message, ZOO_BAD_ARGUMENT, "The model and its bytes must not be NULL.");
    if (chosen.threads < 0 || chosen.cuda_device < 0)
        return zoo_fail(message, ZOO_BAD_ARGUMENT, "threads and cuda_device must not be negative.");
    if (!size) return zoo_fail(message, ZOO_CORRUPT_FILE, "The model is empty. Copy it again.");
    const OrtApi *ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!ort)
        return zoo_fail(message, ZOO_RUNTIME_FAILED,
                        "This program was built for ONNX Runtime 1.%d, and found %s. Check the "
                        "library path.",
                        ORT_API_VERSION, OrtGetApiBase()->GetVersionString());
    zoo_model *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return zoo_no_memory(message);
    loaded->ort = ort;
    loaded->threads = chosen.threads ? (size_t)chosen.threads : 1;

    /* Worker threads start here, and must not inherit the host's floating-point traps. */
    fenv_t host_arithmetic;
    feholdexcept(&host_arithmetic);
    zoo_status status = open_session(loaded, bytes, size, chosen, message);
    if (!status) status = read_metadata(loaded, message);
    if (!status) status = check_graph(loaded, message);
    fesetenv(&host_arithmetic);

    if (status) zoo_free(loaded);
    else *model = loaded;
    return status;
}

/* False, with errno set, if it cannot be read. */
static bool read_file(const char *path, char **bytes, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    for (size_t room = 1 << 20; !feof(file) && !ferror(file); room *= 2) {
        char *larger = realloc(*bytes, room);
        if (!larger) break;
        *bytes = larger;
        *size += fread(larger + *size, 1, room - *size, file);
    }
    bool whole = feof(file);
    int reason = errno;
    fclose(file);
    errno = reason;
    return whole;
}

zoo_status zoo_load(zoo_model **model, const char *path, const zoo_options *options,
                    zoo_message *message) {
    zoo_clear(message);
    if (model) *model = NULL;
    if (!path) return zoo_fail(message, ZOO_BAD_ARGUMENT, "The path must not be NULL.");
    char *bytes = NULL;
    size_t size = 0;
    zoo_status status;
    if (!read_file(path, &bytes, &size))
        status = zoo_fail(message, errno == ENOMEM ? ZOO_NO_MEMORY : ZOO_NO_FILE,
                          "Cannot read '%s': %s.", path, strerror(errno));
    else if ((status = zoo_load_buffer(model, bytes, size, options, message)))
        zoo_append(message, " The file is '%s'.", path);
    free(bytes);
    return status;
}

void zoo_free(zoo_model *model) {
    if (!model) return;
    if (model->session) model->ort->ReleaseSession(model->session);
    if (model->host_memory) model->ort->ReleaseMemoryInfo(model->host_memory);
    if (model->environment) model->ort->ReleaseEnv(model->environment);
    zoo_free_signature(&model->signature);
    free(model);
}

zoo_facts zoo_describe(const zoo_model *model) {
    if (!model) return (zoo_facts){0};
    const zoo_signature *signature = &model->signature;
    return (zoo_facts){
        .inputs = signature->inputs.features,
        .outputs = signature->outputs.features,
        .is_grid = signature->is_grid,
        .has_guards = model->has_guards,
        .time_step = signature->time_step,
        .level_order = signature->level_order,
    };
}
