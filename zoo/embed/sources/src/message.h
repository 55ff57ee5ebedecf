/* Writing a call's message. Every function takes NULL for it. */
#ifndef ZOO_MESSAGE_H
#define ZOO_MESSAGE_H

#include "atmos_zoo.h"

#ifdef __GNUC__
#define ZOO_FORMAT(position) __attribute__((format(printf, position, position + 1)))
#else
#define ZOO_FORMAT(position)
#endif

void zoo_clear(zoo_message *message);
void zoo_append(zoo_message *message, const char *format, ...) ZOO_FORMAT(2);

/* Appends, and returns `status`. */
zoo_status zoo_fail(zoo_message *message, zoo_status status, const char *format, ...) ZOO_FORMAT(3);
zoo_status zoo_no_memory(zoo_message *message);
zoo_status zoo_not_loaded(zoo_message *message);

#endif
