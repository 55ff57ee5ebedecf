/* ONNX Runtime's own Run, with every tensor made beforehand. */
#include <onnxruntime_c_api.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_BLOCKS = 64 };

static const OrtApi *ort;
static OrtSession *session;
/* Way 0 is all rows at once, and way 1 is the blocks that the model file asks for. */
static struct {
    int blocks;
    OrtValue *inputs[MOST_BLOCKS], *outputs[MOST_BLOCKS][2];
} ways[2];

static void must(OrtStatus *error) {
    if (!error) return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(error));
    exit(EXIT_FAILURE);
}

/* With no features, it holds flags. */
static OrtValue *tensor(void *values, int rows, int features) {
    OrtMemoryInfo *memory;
    OrtValue *made;
    must(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    must(ort->CreateTensorWithDataAsOrtValue(
        memory, values, rows * (features ? features * sizeof(float) : 1), (int64_t[]){rows, features},
        features ? 2 : 1,
        features ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT : ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, &made));
    return made;
}

void bare_open(float *x, int inputs, float *y, int outputs, int rows, int block) {
    OrtEnv *environment;
    OrtSessionOptions *settings;
    bool *flags = malloc(rows);
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    printf("%s\n", OrtGetApiBase()->GetVersionString());
    fflush(stdout);
    must(ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "bare", &environment));
    must(ort->CreateSessionOptions(&settings));
    must(ort->SetIntraOpNumThreads(settings, 1));
    must(ort->CreateSession(environment, "model.onnx", settings, &session));
    for (int way = 0; way < 2; way++) {
        int step = way ? block : rows;
        for (int start = 0; start < rows; start += step) {
            int count = rows - start < step ? rows - start : step, i = ways[way].blocks++;
            ways[way].inputs[i] = tensor(x + start * inputs, count, inputs);
            ways[way].outputs[i][0] = tensor(y + start * outputs, count, outputs);
            ways[way].outputs[i][1] = tensor(flags + start, count, 0);
        }
    }
}

void bare_run(int way) {
    static const char *const INPUT[] = {"inputs"}, *const OUTPUTS[] = {"outputs", "out_of_range"};
    for (int i = 0; i < ways[way].blocks; i++)
        must(ort->Run(session, NULL, INPUT, (const OrtValue *const *)&ways[way].inputs[i], 1, OUTPUTS,
                      2, ways[way].outputs[i]));
}
