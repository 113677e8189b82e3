/* Go's package: one cgo file, and the object as a .syso, which the build cache then watches. */
#include "build/bindings/methods.h"
#include "build/output.h"
#include "common/options.h"

#include <dirent.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

static const char package[] = {
#include "go/vault.go.inc"
};

static const char keywords[] =
    "break case chan const continue default defer else fallthrough for func go goto if import "
    "interface map package range return select struct switch type var";

/* For a bool or an integer. */
static const char *go_type(const struct pc_parameter *parameter)
{
    if (parameter->passing == PC_PASS_BOOL)
        return "bool";
    return pc_format("%sint%u", parameter->passing == PC_PASS_UNSIGNED ? "u" : "", parameter->bits);
}

/* A parameter as the method takes it, as the stub takes it, and as the one passes it on. */
struct spelling {
    const char *type;
    const char *c_types;
    const char *arguments;
};

static struct spelling spelling_of(const struct pc_parameter *parameter)
{
    const char *name = parameter->name;

    switch (parameter->passing) {
    case PC_PASS_BYTES:
        return (struct spelling){"[]byte", "const uint8_t *, size_t",
                                 pc_format("pointer(%1$s), C.size_t(len(%1$s))", name)};
    case PC_PASS_ROOM:
        return (struct spelling){
            "int", "uint8_t *, size_t *",
            pc_format("pointer(c.outputs[%1$u]), &c.lengths[%1$u]", parameter->index)};
    case PC_PASS_FILE:
        return (struct spelling){"syscall.Conn", "int", pc_format("c.fds[%u]", parameter->index)};
    default: {
        const char *type = go_type(parameter);
        const char *c_type = parameter->bits ? pc_format("%s_t", type) : type;

        return (struct spelling){type, c_type, pc_format("C.%s(%s)", c_type, name)};
    }
    }
}

static void print_declaration(FILE *out, const struct pc_method *method)
{
    fprintf(out, "int %s(struct privcall_vault *, int64_t *", method->stub);
    for (unsigned i = 0; i < method->count; i++)
        fprintf(out, ", %s", spelling_of(&method->parameters[i]).c_types);
    fputs(");\n", out);
}

static void print_method(FILE *out, const struct pc_method *method)
{
    struct pc_list rooms = pc_parameter_names(method, PC_PASS_ROOM);
    struct pc_list files = pc_parameter_names(method, PC_PASS_FILE);
    struct pc_list outputs = pc_output_names(method);

    fprintf(out, "\n// %1$s calls %2$s\nfunc (v *Vault) %1$s(", method->name, method->summary);
    for (unsigned i = 0; i < method->count; i++)
        fprintf(out, "%s%s %s", i > 0 ? ", " : "", method->parameters[i].name,
                spelling_of(&method->parameters[i]).type);
    fputs(") (result int64, ", out);
    if (outputs.count > 0)
        fprintf(out, "%s []byte, ", pc_with_commas(&outputs));
    fprintf(out, "err error) {\n\tc := call{stub: \"%s\"", method->stub);
    if (rooms.count > 0)
        fprintf(out, ", rooms: []int{%s}", pc_with_commas(&rooms));
    if (files.count > 0)
        fprintf(out, ", files: []syscall.Conn{%s}", pc_with_commas(&files));
    fprintf(out, "}\n\terr = v.run(&c, func() C.int {\n\t\treturn C.%s(v.handle, &c.result",
            method->stub);
    for (unsigned i = 0; i < method->count; i++)
        fprintf(out, ", %s", spelling_of(&method->parameters[i]).arguments);
    fputs(")\n\t})\n\treturn int64(c.result), ", out);
    for (size_t i = 0; i < outputs.count; i++)
        fprintf(out, "c.outputs[%zu], ", i);
    fputs("err\n}\n", out);
}

static const char *as_it_is(const char *object)
{
    return object;
}

static int is_go_file(const struct dirent *entry)
{
    return pc_ends_with(entry->d_name, ".go");
}

/* In a cgo package, Go would compile the source into the program. Elsewhere it refuses it. */
static void check_place(const struct pc_build_options *options, const char *source)
{
    const char *folder = pc_format("%s.", pc_folder_of(source));
    struct dirent **entries;

    if (strchr("_.", *basename(source)) ||
        pc_starts_with(pc_read_file(source).data, "//go:build ignore"))
        return;
    if (pc_is_same_file(folder, options->package_path) ||
        scandir(folder, &entries, is_go_file, NULL) > 0)
        errx(PC_EXIT_FAILED,
             "%s is in the folder of a Go package, so `go build` would take it for a part of the "
             "program; move it to a folder of its own, or start it with the line "
             "//go:build ignore and an empty one",
             source);
}

static void check(const struct pc_build_options *options)
{
    const char *name = options->name;
    const char *first_word = pc_format("%.*s", (int)strcspn(name, "_"), name);

    /* cgo would read C.struct_load as a type. */
    if (pc_is_among(name, keywords) || pc_is_among(name, "C documentation init main") ||
        pc_is_among(first_word, "enum sizeof struct union"))
        pc_stop_usage("`%s` cannot name a vault for Go; give another with --name", name);
    for (size_t i = 0; i < options->sources.count; i++)
        check_place(options, options->sources.items[i]);
}

const struct pc_language pc_go = {
    .name = "go",
    .title = "Go",
    .is_camel_case = true,
    .keywords = keywords,
    /* After Vault's own come those that go vet holds to the signatures of standard interfaces. */
    .taken_methods = "Backend Checkpoint Close Lock Restarts GobDecode GobEncode MarshalJSON "
                     "MarshalXML ReadByte ReadRune Seek UnmarshalJSON UnmarshalXML UnreadByte "
                     "UnreadRune WriteByte",
    /* cgo rewrites a call with a pointer into code that has nil, true and false. */
    .taken_variables = "c call err int int64 len pointer result syscall v nil true false",
    .templates = {{"vault.go", package}},
    .print_declaration = print_declaration,
    .print_method = print_method,
    .binary = "vault.syso",
    .make_binary = as_it_is,
    .check = check,
};
