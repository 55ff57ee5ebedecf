/* Compares spellings of units. Nothing is converted or cancelled: kg/kg is not mol/mol. */
#ifndef ZOO_UNITS_H
#define ZOO_UNITS_H

#include <stdbool.h>

bool zoo_same_units(const char *one, const char *other);

#endif
