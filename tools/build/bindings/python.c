/* Python's package: a module that loads a shared library with ctypes. */
#include "build/bindings/methods.h"
#include "build/compiler.h"
#include "build/names.h"
#include "build/scratch.h"
#include "common/options.h"
#include "cpu/cpu.h"

#include <err.h>
#include <string.h>

/* ruff's default, so that its formatter changes nothing at this width or a larger one. */
#define LINE_WIDTH 88

static const char module[] = {
#include "python/__init__.py.inc"
};
static const char typed_mark[] = {
#include "python/py.typed.inc"
};

static const char keywords[] =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield";

/* On one line if that fits, and otherwise on one for each item. */
static void print_list(FILE *out, int indent, const char *start, const struct pc_list *items,
                       const char *end)
{
    const char *line = pc_format("%*s%s(%s)%s", indent, "", start, pc_with_commas(items), end);

    if (strlen(line) <= LINE_WIDTH) {
        fprintf(out, "%s\n", line);
        return;
    }
    fprintf(out, "%*s%s(\n", indent, "", start);
    for (size_t i = 0; i < items->count; i++)
        fprintf(out, "%*s%s,\n", indent + 4, "", items->items[i]);
    fprintf(out, "%*s)%s\n", indent, "", end);
}

static const char *argument(const struct pc_parameter *parameter)
{
    const char *name = parameter->name;

    switch (parameter->passing) {
    case PC_PASS_BOOL:
        return pc_format("_unsigned(\"%1$s\", %1$s, 1)", name);
    case PC_PASS_SIGNED:
        return pc_format("_signed(\"%1$s\", %1$s, %2$u)", name, parameter->bits);
    case PC_PASS_UNSIGNED:
        return pc_format("_unsigned(\"%1$s\", %1$s, %2$u)", name, parameter->bits);
    case PC_PASS_BYTES:
        return pc_format("*_input(%s)", name);
    case PC_PASS_ROOM:
        return parameter->output;
    default:
        return pc_format("_descriptor(\"%1$s\", %1$s)", name);
    }
}

static void print_signature(FILE *out, const struct pc_method *method, size_t output_count)
{
    static const char *const types[] = {
        [PC_PASS_BOOL] = "bool",   [PC_PASS_SIGNED] = "int", [PC_PASS_UNSIGNED] = "int",
        [PC_PASS_BYTES] = "Bytes", [PC_PASS_ROOM] = "int",   [PC_PASS_FILE] = "File"};
    struct pc_list parameters = {0};
    const char *type = "int";

    pc_list_add(&parameters, "self");
    for (unsigned i = 0; i < method->count; i++)
        pc_list_add(&parameters, pc_format("%s: %s", method->parameters[i].name,
                                           types[method->parameters[i].passing]));
    for (size_t i = 0; i < output_count; i++)
        type = pc_format("%s, bytes", type);
    print_list(out, 4, pc_format("def %s", method->name), &parameters,
               output_count > 0 ? pc_format(" -> tuple[%s]:", type) : " -> int:");
}

static void print_method(FILE *out, const struct pc_method *method)
{
    struct pc_list rooms = pc_parameter_names(method, PC_PASS_ROOM);
    struct pc_list outputs = pc_output_names(method);
    struct pc_list arguments = {0};

    fputc('\n', out);
    print_signature(out, method, outputs.count);
    fprintf(out, "        \"\"\"Calls %s\"\"\"\n", method->summary);
    for (size_t i = 0; i < outputs.count; i++) {
        struct pc_list room = {0};

        pc_list_add_each(&room, pc_format("\"%s\"", rooms.items[i]), rooms.items[i], NULL);
        print_list(out, 8, pc_format("%s = _Output", outputs.items[i]), &room, "");
    }
    pc_list_add(&arguments, pc_format("\"%s\"", method->stub));
    for (unsigned i = 0; i < method->count; i++)
        pc_list_add(&arguments, argument(&method->parameters[i]));
    if (outputs.count == 0) {
        print_list(out, 8, "return self._call", &arguments, "");
        return;
    }
    print_list(out, 8, "_result = self._call", &arguments, "");
    fputs("        return _result", out);
    for (size_t i = 0; i < outputs.count; i++)
        fprintf(out, ", %s.written()", outputs.items[i]);
    fputc('\n', out);
}

static const char *link_library(const char *object)
{
    const char *library = pc_scratch_path("libvault.so");
    const char *folder = pc_installed_path("lib/");
    struct pc_list command =
        pc_compiler_command(PC_CPU_MACHINE_FLAG " -shared -s -Wl,--enable-new-dtags -o");
    const char *log;

    pc_list_add_each(&command, library, object, "-L", folder, "-lprivcall", NULL);
    if (!pc_starts_with(folder, "/usr/lib/"))
        pc_list_add_each(&command, "-Xlinker", pc_format("-rpath=%s", folder), NULL);
    if (!pc_run(&command, &log)) {
        fputs(log, stderr);
        errx(PC_EXIT_FAILED, "cannot link the library for Python with %slibprivcall.so", folder);
    }
    return library;
}

static void check(const struct pc_build_options *options)
{
    const char *folder = basename(options->package_path);

    if (!pc_is_identifier(folder) || pc_is_among(folder, keywords))
        pc_stop_usage("Python cannot import `%s`; end -o with a name of ASCII letters, digits and "
                      "_ that is no keyword",
                      folder);
}

const struct pc_language pc_python = {
    .name = "python",
    .title = "Python",
    .keywords = keywords,
    /* A method would hide a type from the annotations in its class. ruff refuses the name l. */
    .taken_methods = "backend checkpoint close lock restarts bool bytes float int object property "
                     "str tuple l",
    .taken_variables = "self l",
    .templates = {{"__init__.py", module}, {"py.typed", typed_mark}},
    .print_method = print_method,
    .binary = "libvault.so",
    .make_binary = link_library,
    .check = check,
};
