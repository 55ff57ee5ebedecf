/* Checks the model against the outputs that it gave in Python. It suits any model. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "atmos_zoo.h"

static void require(bool condition, const char *complaint) {
    if (condition) return;
    fprintf(stderr, "%s\n", complaint);
    exit(EXIT_FAILURE);
}

static void *array_of(size_t count, size_t size) {
    void *values = calloc(count, size);
    require(values, "There is not enough memory.");
    return values;
}

static float *read_numbers(FILE *file, size_t count) {
    float *values = array_of(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        require(fscanf(file, "%f", &values[i]) == 1, "reference.txt is cut off.");
    return values;
}

/* As a share of the tolerance. */
static double error_of(float found, float expected, float tolerance) {
    if (found == expected || (isnan(found) && isnan(expected))) return 0;
    return isfinite(found - expected) ? fabsf(found - expected) / tolerance : INFINITY;
}

int main(void) {
    zoo_shape in, out;
    size_t outputs;
    FILE *file = fopen("reference.txt", "r");
    require(file && fscanf(file, "%zu %zu %zu %zu %zu", &in.count, &in.features, &outputs, &in.lat,
                           &in.lon) == 5,
            "Cannot read reference.txt. Run this in the project's folder.");
    out = in;
    out.features = outputs;
    size_t pixels = in.lat ? in.lat * in.lon : 1, cells = in.count * pixels;
    float *x = read_numbers(file, cells * in.features);
    float *expected = read_numbers(file, cells * outputs);
    float *expected_flags = read_numbers(file, cells), *tolerance = read_numbers(file, outputs);
    fclose(file);

    zoo_model *model;
    zoo_message message;
    float *y = array_of(cells * outputs, sizeof *y);
    bool *flags = array_of(cells, sizeof *flags);
    require(zoo_load(&model, "model.onnx", NULL, &message) == ZOO_OK, message.text);
    zoo_status status = zoo_run32(model, NULL, x, in, y, out, flags, &message);
    require(status == ZOO_OK || status == ZOO_NOT_FINITE, message.text);

    double largest = 0;
    size_t wrong_flags = 0;
    for (size_t i = 0; i < cells * outputs; i++)
        largest = fmax(largest, error_of(y[i], expected[i], tolerance[i / pixels % outputs]));
    for (size_t i = 0; i < cells; i++) wrong_flags += flags[i] != (expected_flags[i] != 0);
    printf("Largest error as a share of its tolerance: %.3g\n", largest);

    zoo_free(model);
    free(x), free(y), free(flags), free(expected), free(expected_flags), free(tolerance);
    require(largest <= 1, "The outputs differ from the reference.");
    require(!wrong_flags, "The flags differ from the reference.");
    return EXIT_SUCCESS;
}
