/* Reads JSON in place. A value is a pointer to its first character, and NULL is a missing one.
 * All but zoo_json_parse rely on the text being valid. */
#ifndef ZOO_JSON_H
#define ZOO_JSON_H

#include <stdbool.h>

/* The document's value, or NULL if it is not valid. */
const char *zoo_json_parse(const char *text);

const char *zoo_json_member(const char *object, const char *key);
const char *zoo_json_first(const char *array);
const char *zoo_json_next(const char *element);

bool zoo_json_is(const char *value, const char *plain_string);
double zoo_json_number(const char *value, double otherwise);

/* UTF-8, for the caller to free. NULL if the value is no string. */
char *zoo_json_string(const char *value);

#endif
