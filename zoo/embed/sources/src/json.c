#include "json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 200 }; /* bounds the stack */
static const char DIGITS[] = "0123456789", ESCAPES[] = "\"\\/bfnrt", ESCAPED[] = "\"\\/\b\f\n\r\t";

static const char *past_space(const char *at) { return at + strspn(at, " \t\r\n"); }

static const char *past_digits(const char *at) {
    size_t count = strspn(at, DIGITS);
    return count ? at + count : NULL;
}

static const char *past_number(const char *at) {
    at = past_digits(at + (*at == '-'));
    if (at && *at == '.') at = past_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E')) at = past_digits(at + 1 + (at[1] == '-' || at[1] == '+'));
    return at;
}

static const char *past_string(const char *at) {
    if (*at != '"') return NULL;
    for (at++; *at != '"'; at++) {
        if (!*at) return NULL;
        if (*at != '\\') continue;
        at++;
        bool known = *at == 'u' ? strspn(at + 1, "0123456789abcdefABCDEF") >= 4
                                : *at && strchr(ESCAPES, *at);
        if (!known) return NULL;
    }
    return at + 1;
}

static const char *past_key(const char *at) {
    at = past_string(at);
    return at && *(at = past_space(at)) == ':' ? past_space(at + 1) : NULL;
}

static const char *past_value(const char *at, int depth) {
    if (*at == '"') return past_string(at);
    if (!strncmp(at, "true", 4) || !strncmp(at, "null", 4)) return at + 4;
    if (!strncmp(at, "false", 5)) return at + 5;
    if (*at != '{' && *at != '[') return past_number(at);
    if (depth == DEEPEST) return NULL;
    char closer = *at == '{' ? '}' : ']';
    if (*past_space(at + 1) == closer) return past_space(at + 1) + 1;
    do {
        at = past_space(at + 1);
        if (closer == '}' && !(at = past_key(at))) return NULL;
        if (!(at = past_value(at, depth + 1))) return NULL;
        at = past_space(at);
    } while (*at == ',');
    return *at == closer ? at + 1 : NULL;
}

const char *zoo_json_parse(const char *text) {
    const char *value = past_space(text), *end = past_value(value, 0);
    return end && !*past_space(end) ? value : NULL;
}

const char *zoo_json_member(const char *object, const char *key) {
    if (!object || *object != '{') return NULL;
    for (const char *at = past_space(object + 1); at && *at == '"'; at = zoo_json_next(past_key(at)))
        if (zoo_json_is(at, key)) return past_key(at);
    return NULL;
}

const char *zoo_json_first(const char *array) {
    if (!array || *array != '[') return NULL;
    const char *element = past_space(array + 1);
    return *element == ']' ? NULL : element;
}

const char *zoo_json_next(const char *element) {
    const char *at = past_space(past_value(element, 0));
    return *at == ',' ? past_space(at + 1) : NULL;
}

bool zoo_json_is(const char *value, const char *plain_string) {
    size_t length = strlen(plain_string);
    return value && *value == '"' && !strncmp(value + 1, plain_string, length) &&
           value[length + 1] == '"';
}

/* strtod would take its decimal sign from the host's locale. */
double zoo_json_number(const char *value, double otherwise) {
    const char *end = value ? past_number(value) : NULL;
    if (!end) return otherwise;
    const char *at = value + (*value == '-');
    double digits = 0, decimals = 0;
    for (bool fraction = false; at < end && *at != 'e' && *at != 'E'; at++) {
        if (*at == '.') {
            fraction = true;
        } else {
            digits = 10 * digits + (*at - '0');
            decimals += fraction;
        }
    }
    double exponent = at < end ? (double)strtol(at + 1, NULL, 10) : 0;
    return (*value == '-' ? -digits : digits) / pow(10, decimals - exponent);
}

static unsigned long code_unit(const char *escape) {
    char digits[5] = {0};
    memcpy(digits, escape + 2, 4);
    return strtoul(digits, NULL, 16);
}

static char *put_utf8(char *out, unsigned long code) {
    static const unsigned char LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(LEADS[following] | code >> 6 * following);
    while (following--) *out++ = (char)(0x80 | (code >> 6 * following & 0x3F));
    return out;
}

char *zoo_json_string(const char *value) {
    const char *end = value ? past_string(value) : NULL;
    char *text = end ? malloc((size_t)(end - value)) : NULL, *out = text;
    if (!text) return NULL;
    for (const char *at = value + 1; *at != '"';) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] != 'u') {
            *out++ = ESCAPED[strchr(ESCAPES, at[1]) - ESCAPES];
            at += 2;
        } else {
            unsigned long code = code_unit(at);
            at += 6;
            bool is_surrogate_pair = (code & 0xFC00) == 0xD800 && !strncmp(at, "\\u", 2) &&
                                     (code_unit(at) & 0xFC00) == 0xDC00;
            if (is_surrogate_pair) {
                code = 0x10000 + ((code & 0x3FF) << 10 | (code_unit(at) & 0x3FF));
                at += 6;
            }
            out = put_utf8(out, code);
        }
    }
    *out = '\0';
    return text;
}
