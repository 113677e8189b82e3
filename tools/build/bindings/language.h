/* What `privcall build --bindings` must know of a language. docs/bindings.md has the result. */
#pragma once

#include "build/options.h"

#include <privcall/detail/routine.h>

#include <stdio.h>

#define PC_MAX_TEMPLATES 3

/* How a method takes a routine's argument. */
enum pc_passing {
    PC_PASS_BOOL,
    PC_PASS_SIGNED,
    PC_PASS_UNSIGNED,
    PC_PASS_BYTES,
    PC_PASS_ROOM, /* the size of an output, which the method returns */
    PC_PASS_FILE,
};

struct pc_parameter {
    enum pc_passing passing;
    const char *name;
    const char *output; /* for a room, the name of the bytes */
    unsigned bits;      /* for an integer */
    unsigned index;     /* among the rooms, or among the files */
};

struct pc_method {
    const char *name;
    const char *stub;
    const char *summary; /* what follows "Calls" in its description */
    struct pc_parameter parameters[PRIVCALL_MAX_ARGUMENTS];
    unsigned count;
};

struct pc_language {
    const char *name;
    const char *title;
    bool is_camel_case; /* or else snake case */
    /* Space-separated names that nothing, that no method, and that no parameter may have. */
    const char *keywords;
    const char *taken_methods;
    const char *taken_variables;
    /* The package's text. @NAME@ is the vault's name, and the printers fill in the other two. */
    struct {
        const char *file;
        const char *text;
    } templates[PC_MAX_TEMPLATES];
    void (*print_declaration)(FILE *out, const struct pc_method *method); /* @DECLARATIONS@ */
    void (*print_method)(FILE *out, const struct pc_method *method);      /* @METHODS@ */
    /* The file that holds the vault, and what makes it from the object. That returns its path. */
    const char *binary;
    const char *(*make_binary)(const char *object);
    /* Stops the build if the language could not use the package under its name or in its place. */
    void (*check)(const struct pc_build_options *options);
};

extern const struct pc_language pc_python, pc_go, pc_rust;
