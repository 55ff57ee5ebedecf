/* Calls the library as its arguments say, and prints lines of label|status|detail. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "atmos_zoo.h"

static zoo_message message;

static void say(const char *label, zoo_status status) {
    for (char *letter = message.text; *letter; letter++)
        if (*letter == '\n') *letter = ' ';
    printf("%s|%d|%s\n", label, status, message.text);
}

static zoo_model *loaded(const char *path) {
    zoo_model *model;
    if (zoo_load(&model, path, NULL, NULL)) exit(EXIT_FAILURE);
    return model;
}

static void load_each(char **paths) {
    for (; *paths; paths++) {
        zoo_model *model;
        zoo_status status = zoo_load(&model, *paths, NULL, &message);
        if (!status == !model) exit(EXIT_FAILURE);
        say(*paths, status);
        zoo_free(model);
    }
}

static char **read_variables(char **words, zoo_variable *variables, size_t *count) {
    *count = (size_t)atoi(*words++);
    for (size_t i = 0; i < *count; i++, words += 3)
        variables[i] = (zoo_variable){words[0], words[1], atoi(words[2])};
    return words;
}

/* Each host: a label, a file, a time step, a level order, then its inputs and its outputs. */
static void map_each(char **words) {
    while (*words) {
        zoo_variable inputs[99], outputs[99];
        zoo_host host = {inputs, 0, outputs, 0, atof(words[2]), (zoo_level_order)atoi(words[3])};
        const char *label = words[0];
        zoo_model *model = loaded(words[1]);
        words = read_variables(words + 4, inputs, &host.input_count);
        words = read_variables(words, outputs, &host.output_count);
        zoo_mapping mapping;
        zoo_status status = zoo_map(model, &host, &mapping, &message);
        char *end = message.text;
        for (size_t i = 0; i < mapping.input_count; i++) end += sprintf(end, "%d ", mapping.inputs[i]);
        for (size_t i = 0; i < mapping.output_count; i++) end += sprintf(end, "%d ", mapping.outputs[i]);
        say(label, status);
        printf("check ");
        say(label, zoo_check(model, &host, &message));
        zoo_free_mapping(&mapping);
        zoo_free(model);
    }
}

static void misuse(void) {
    zoo_model *model = loaded("rows.onnx"), *bare = loaded("unguarded.onnx"), *other;
    float x[3][5] = {{0}}, y[3][4];
    bool flags[3] = {true, true, true};
    const zoo_shape in = {3, 5, 0, 0}, out = {3, 4, 0, 0};
    zoo_mapping mapping = {0};
    zoo_host nameless = {.inputs = &(zoo_variable){0}, .input_count = 1};
    say("cuda", zoo_load(&other, "rows.onnx", &(zoo_options){.cuda = true}, &message));
    say("threads", zoo_load(&other, "rows.onnx", &(zoo_options){.threads = -1}, &message));
    say("no path", zoo_load(&other, NULL, NULL, &message));
    say("no bytes", zoo_load_buffer(&other, NULL, 9, NULL, &message));
    say("no host", zoo_map(model, NULL, &mapping, &message));
    say("no name", zoo_map(model, &nameless, &mapping, &message));
    say("no model", zoo_run32(NULL, NULL, *x, in, *y, out, NULL, &message));
    say("no inputs", zoo_run32(model, NULL, NULL, in, *y, out, NULL, &message));
    say("no mapping", zoo_run32(model, &mapping, *x, in, *y, out, NULL, &message));
    say("one array", zoo_run32(model, NULL, *x, in, *x, out, NULL, &message));
    say("transposed", zoo_run32(model, NULL, *x, (zoo_shape){5, 3, 0, 0}, *y, out, NULL, &message));
    say("zero rows", zoo_run64(model, NULL, NULL, (zoo_shape){0, 5, 0, 0}, NULL,
                               (zoo_shape){0, 4, 0, 0}, NULL, &message));
    say("unguarded", zoo_run32(bare, NULL, *x, in, *y, out, flags, &message));
    if (flags[0] || flags[2] || zoo_describe(bare).has_guards) exit(EXIT_FAILURE);
    x[2][4] = NAN;
    say("nan", zoo_run32(model, NULL, *x, in, *y, out, flags, &message));
    x[2][4] = -INFINITY; /* which the unguarded model clips away */
    say("unguarded infinity", zoo_run32(bare, NULL, *x, in, *y, out, flags, &message));
    zoo_free(model);
    zoo_free(bare);
}

int main(int count, char **words) {
    if (count < 2) return EXIT_FAILURE;
    if (!strcmp(words[1], "load")) load_each(words + 2);
    if (!strcmp(words[1], "map")) map_each(words + 2);
    if (!strcmp(words[1], "misuse")) misuse();
    return EXIT_SUCCESS;
}
