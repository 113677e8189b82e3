/* Prints the generated header and the source of the stubs. */
#include "build/generate.h"

#include "build/names.h"
#include "common/files.h"
#include "common/list.h"
#include "common/strings.h"

#include <ctype.h>
#include <string.h>

#define LINE_WIDTH 100

/* A stub's parameters after `vault` and `result`. Each is one word of the call. */
struct parameters {
    struct pc_list types;
    struct pc_list names;
};

static void add_parameter(struct parameters *parameters, const char *type, const char *name)
{
    pc_list_add(&parameters->types, type);
    pc_list_add(&parameters->names, name);
}

static struct parameters stub_parameters(const struct pc_routine *routine)
{
    const char *names[PRIVCALL_MAX_ARGUMENTS];
    struct parameters parameters = {0};
    struct pc_list taken = {0};
    unsigned count = routine->record.argument_count;

    /* The user's names are claimed first, so that in a clash the generated name changes. */
    pc_list_add_split(&taken, "vault result", " ");
    for (unsigned i = 0; i < count; i++)
        names[i] = pc_claim_parameter_name(&taken, routine->arguments[i]);
    for (unsigned i = 0; i < count; i++) {
        enum privcall_kind kind = routine->record.kinds[i];
        bool is_input = PRIVCALL_KIND_IS_IN(kind);

        if (is_input || PRIVCALL_KIND_IS_OUT(kind)) {
            const char *length = pc_format("%s_len", routine->arguments[i]);

            add_parameter(&parameters, is_input ? "const void *" : "void *", names[i]);
            add_parameter(&parameters, is_input ? "size_t" : "size_t *",
                          pc_claim_parameter_name(&taken, length));
        } else if (PRIVCALL_KIND_IS_FD(kind)) {
            add_parameter(
                &parameters, "int",
                pc_claim_parameter_name(&taken, pc_format("%s_fd", routine->arguments[i])));
        } else {
            add_parameter(&parameters, pc_header_type(routine->types[i], kind), names[i]);
        }
    }
    return parameters;
}

static void print_signature(FILE *out, const char *vault_name, const struct pc_routine *routine,
                            const struct parameters *parameters)
{
    int column = fprintf(out, "int %s_%s(struct privcall_vault *vault, int64_t *result", vault_name,
                         routine->name);

    for (size_t i = 0; i < parameters->names.count; i++) {
        const char *type = parameters->types.items[i];
        const char *parameter = pc_format("%s%s%s", type, pc_ends_with(type, "*") ? "" : " ",
                                          parameters->names.items[i]);

        if (column + (int)strlen(parameter) + 4 > LINE_WIDTH)
            column = fprintf(out, ",\n    %s", parameter) - 2;
        else
            column += fprintf(out, ", %s", parameter);
    }
    fputc(')', out);
}

static const char *number_macro(const char *vault_name, const struct pc_routine *routine)
{
    return pc_upper_case(pc_format("%s_NR_%s", vault_name, routine->name));
}

static bool uses_posix_types(const struct pc_routines *routines)
{
    for (size_t i = 0; i < routines->count; i++) {
        struct pc_list types = stub_parameters(&routines->items[i]).types;

        for (size_t at = 0; at < types.count; at++)
            if (pc_is_posix_type(types.items[at]))
                return true;
    }
    return false;
}

void pc_write_header(const struct pc_built_vault *vault, const char *path)
{
    uint32_t number = pc_first_routine_number(vault);
    FILE *out = pc_create_file(path);

    fprintf(out,
            PC_HEADER_MARK " Do not edit. */\n"
                           "#ifndef PRIVCALL_GENERATED_%1$s_H\n"
                           "#define PRIVCALL_GENERATED_%1$s_H\n\n"
                           "#include <privcall/privcall.h>\n\n"
                           "#include <stdbool.h>\n%2$s\n"
                           "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
                           "extern const struct privcall_image %1$s_image;\n",
            vault->name, uses_posix_types(&vault->routines) ? "#include <sys/types.h>\n" : "");
    for (size_t i = 0; i < vault->routines.count; i++) {
        const struct pc_routine *routine = &vault->routines.items[i];
        struct parameters parameters = stub_parameters(routine);

        fputs(routine->record.is_setup ? "\n/* Set-up: refused after privcall_lock(). */\n" : "\n",
              out);
        fprintf(out, "#define %s %#xU\nPRIVCALL_MUST_CHECK\n", number_macro(vault->name, routine),
                number++);
        print_signature(out, vault->name, routine, &parameters);
        fputs(";\n", out);
    }
    fputs("\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n", out);
    pc_finish_file(out, path);
}

static void print_stub(FILE *out, const char *vault_name, const struct pc_routine *routine)
{
    struct parameters parameters = stub_parameters(routine);
    size_t count = parameters.names.count;

    /* A name of the user's could hide one that the body needs. */
    for (size_t i = 0; i < count; i++)
        parameters.names.items[i] = pc_format("word%zu", i);
    print_signature(out, vault_name, routine, &parameters);
    fprintf(out, "\n{\n    return privcall_invoke(vault, result, %s, %s",
            number_macro(vault_name, routine), count ? "(const uint64_t[]){" : "NULL");
    for (size_t i = 0; i < count; i++)
        fprintf(out, "(uint64_t)word%zu%s", i, i + 1 < count ? ", " : "}");
    fprintf(out, ", %zu, &%s_image);\n}\n\n", count, vault_name);
}

/* Escaped for the assembler, and that again for the C string around it. */
static void print_assembly_path(FILE *out, const char *path)
{
    for (const unsigned char *byte = (const unsigned char *)path; *byte; byte++)
        fprintf(out, isalpha(*byte) || *byte == '/' ? "%c" : "\\\\%03o", *byte);
}

void pc_write_stubs(const struct pc_built_vault *vault, const char *path, const char *header_path,
                    const char *image_path)
{
    FILE *out = pc_create_file(path);

    fprintf(out, "#include \"%s\"\n\n", basename(header_path));
    for (size_t i = 0; i < vault->routines.count; i++)
        print_stub(out, vault->name, &vault->routines.items[i]);
    fprintf(out,
            "__asm__(\".pushsection .rodata.privcall,\\\"a\\\",@progbits\\n\"\n"
            "        \".balign 8\\n\"\n"
            "        \".globl %1$s_image\\n\"\n"
            "        \".type %1$s_image,@object\\n\"\n"
            "        \"%1$s_image: .incbin \\\"",
            vault->name);
    print_assembly_path(out, image_path);
    fprintf(out,
            "\\\"\\n\"\n"
            "        \".size %1$s_image,.-%1$s_image\\n\"\n",
            vault->name);
    /* See backends/debug/entry.h. */
    if (vault->flavours[0].kind == PC_FLAVOUR_DEBUG)
        fputs("        \".hidden privcall_debug_enter\\n\"\n"
              "        \".quad privcall_debug_enter - .\\n\"\n",
              out);
    fputs("        \".popsection\");\n", out);
    pc_finish_file(out, path);
}
