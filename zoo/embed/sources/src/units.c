#include "units.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST = 128, ROOM = 4 * LONGEST };

/* As CF writes them: "W/m^2" and "W m**-2" become "W m-2", and "1/s" becomes "s-1". */
static void respell(const char *units, char *out) {
    const char *at = units + strspn(units, " ");
    const char *end = out + ROOM;
    if (!strncmp(at, "1/", 2)) at++;
    for (*out = '\0'; *at; at += strspn(at, " ")) {
        bool divides = *at == '/';
        if (divides) at += 1 + strspn(at + 1, " ");
        const char *symbol = at;
        int letters = (int)strcspn(at, " /*^-0123456789");
        at += letters;
        if (letters) at += *at == '^' ? 1 : !strncmp(at, "**", 2) ? 2 : 0;
        const char *power = at;
        int digits = (int)strcspn(at, " /");
        at += digits;
        if (!strcmp(symbol, "dry")) break; /* GEOS-Chem's "mol mol-1 dry" */
        const char *sign = !divides ? "" : digits ? "-" : "-1";
        out += snprintf(out, (size_t)(end - out), " %.*s%s%.*s", letters, symbol, sign, digits, power);
    }
}

bool zoo_same_units(const char *one, const char *other) {
    if (!strcmp(one, other)) return true;
    if (strlen(one) >= LONGEST || strlen(other) >= LONGEST) return false;
    char first[ROOM], second[ROOM];
    respell(one, first);
    respell(other, second);
    return !strcmp(first, second);
}
