/* A vault's routines as methods, with names that suit a language. */
#pragma once

#include "build/bindings/language.h"
#include "build/flavour.h"

/* One for each routine. Stops the build if two would have the same name. */
const struct pc_method *pc_methods_of(const struct pc_built_vault *vault,
                                      const struct pc_language *language);

/* The names of the parameters that are passed in that way, and of the bytes that are returned. */
struct pc_list pc_parameter_names(const struct pc_method *method, enum pc_passing passing);
struct pc_list pc_output_names(const struct pc_method *method);

/* The items, with a comma and a space between them. */
const char *pc_with_commas(const struct pc_list *items);
