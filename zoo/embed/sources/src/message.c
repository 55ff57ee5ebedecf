#include "message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(zoo_message *message, const char *format, va_list values) {
    if (!message) return;
    size_t used = strlen(message->text), room = sizeof message->text - used;
    if ((size_t)vsnprintf(message->text + used, room, format, values) >= room)
        strcpy(message->text + sizeof message->text - sizeof "...", "...");
}

void zoo_clear(zoo_message *message) {
    if (message) message->text[0] = '\0';
}

void zoo_append(zoo_message *message, const char *format, ...) {
    va_list values;
    va_start(values, format);
    append(message, format, values);
    va_end(values);
}

zoo_status zoo_fail(zoo_message *message, zoo_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    append(message, format, values);
    va_end(values);
    return status;
}

zoo_status zoo_no_memory(zoo_message *message) {
    return zoo_fail(message, ZOO_NO_MEMORY, "There is not enough memory.");
}

zoo_status zoo_not_loaded(zoo_message *message) {
    return zoo_fail(message, ZOO_BAD_ARGUMENT, "No model is loaded. Call zoo_load first.");
}
