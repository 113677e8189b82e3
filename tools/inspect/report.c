/* Prints what was found, as text or as JSON. */
#include "abi/image_reader.h"
#include "common/json.h"
#include "common/strings.h"
#include "inspect/findings.h"

static const char *const kind_names[] = {
    [PRIVCALL_KIND_BOOL] = "bool",
    [PRIVCALL_KIND_I8] = "int8_t",
    [PRIVCALL_KIND_U8] = "uint8_t",
    [PRIVCALL_KIND_I16] = "int16_t",
    [PRIVCALL_KIND_U16] = "uint16_t",
    [PRIVCALL_KIND_I32] = "int32_t",
    [PRIVCALL_KIND_U32] = "uint32_t",
    [PRIVCALL_KIND_I64] = "int64_t",
    [PRIVCALL_KIND_U64] = "uint64_t",
    [PRIVCALL_KIND_IN] = "privcall_in",
    [PRIVCALL_KIND_OUT] = "privcall_out",
    [PRIVCALL_KIND_FILE] = "privcall_file",
    [PRIVCALL_KIND_FILE_OUT] = "privcall_file_out",
    [PRIVCALL_KIND_LINE] = "privcall_line",
    [PRIVCALL_KIND_STREAM] = "privcall_stream",
    [PRIVCALL_KIND_STREAM_OUT] = "privcall_stream_out",
    [PRIVCALL_KIND_PUBLIC_IN] = "privcall_public_in",
    [PRIVCALL_KIND_PUBLIC_OUT] = "privcall_public_out",
};

static const char *flavour_name(uint32_t kind)
{
    switch (kind) {
    case PC_FLAVOUR_X86_64:
        return "x86_64";
    case PC_FLAVOUR_AARCH64:
        return "aarch64";
    case PC_FLAVOUR_I386:
        return "i386";
    case PC_FLAVOUR_DEBUG:
        return "debug-unprotected";
    default:
        return pc_format("unknown-%u", kind);
    }
}

static bool is_debug_build(const struct privcall_image *image)
{
    return pc_image_flavours(image)->kind == PC_FLAVOUR_DEBUG;
}

static void print_routine(const struct pc_image_routine *routine, uint32_t number)
{
    printf("    %#010x  %s(", number, pc_printable(routine->name));
    for (unsigned i = 0; i < routine->argument_count; i++)
        printf("%s%s", i ? ", " : "", kind_names[routine->kinds[i]]);
    puts(routine->is_setup ? ")  set-up" : ")");
}

/* Returns whether a library has changed. */
static bool print_flavour(const struct pc_image_flavour *flavour, const struct pc_link_record *link)
{
    static const char *const marks[] = {
        [PC_NOT_COMPARED] = "-", [PC_SAME_HERE] = "same", [PC_DIFFERS_HERE] = "DIFFERS"};
    bool has_changed = false;

    printf("  flavour %s: runtime version %u, %u bytes", flavour_name(flavour->kind),
           flavour->runtime_version, flavour->size);
    if (link->privcall_version)
        printf(", by privcall %s\n    %-7s  %-16s  %s\n", link->privcall_version, "here", "SHA-256",
               "linked with");
    else
        puts(", with no record of its libraries");
    for (size_t i = 0; i < link->library_count; i++) {
        const struct pc_library *library = &link->libraries[i];
        enum pc_comparison comparison = pc_compare_with_this_machine(library);

        printf("    %-7s  %-16.16s  %s\n", marks[comparison],
               library->sha256 ? library->sha256 : "-", library->name);
        has_changed |= comparison == PC_DIFFERS_HERE;
    }
    return has_changed;
}

static void print_vault(const struct pc_found_vault *vault)
{
    const struct privcall_image *image = vault->image;
    bool has_changed = false;

    printf("%s: vault %s, format version %u, %u bytes at offset %#zx\n", pc_printable(vault->file),
           pc_printable(image->name), image->version, image->size, vault->offset);
    if (is_debug_build(image))
        puts("  UNPROTECTED: this is a debug build, and keeps nothing secret.");
    puts("  routines:");
    for (uint32_t i = 0; i < image->routine_count; i++)
        print_routine(&pc_image_routines(image)[i], image->first_number + i);
    for (uint32_t i = 0; i < image->flavour_count; i++)
        has_changed |= print_flavour(&pc_image_flavours(image)[i], &vault->links[i]);
    if (has_changed)
        puts("  A library differs from this machine's. If that has a fix, build the vault again.");
}

void pc_print_inspection(const struct pc_inspection *inspection)
{
    for (size_t i = 0; i < inspection->vault_count; i++) {
        if (i > 0)
            putchar('\n');
        print_vault(&inspection->vaults[i]);
    }
}

static void write_routine(struct pc_json *json, const struct pc_image_routine *routine,
                          uint32_t number)
{
    pc_json_begin_object(json, NULL);
    pc_json_string(json, "name", routine->name);
    pc_json_integer(json, "number", number);
    pc_json_bool(json, "setup", routine->is_setup);
    pc_json_begin_array(json, "arguments");
    for (unsigned i = 0; i < routine->argument_count; i++)
        pc_json_string(json, NULL, kind_names[routine->kinds[i]]);
    pc_json_end_array(json);
    pc_json_end_object(json);
}

static void write_library(struct pc_json *json, const struct pc_library *library)
{
    enum pc_comparison comparison = pc_compare_with_this_machine(library);

    pc_json_begin_object(json, NULL);
    pc_json_string(json, "name", library->name);
    pc_json_string(json, "sha256", library->sha256);
    if (comparison == PC_NOT_COMPARED)
        pc_json_null(json, "same_here");
    else
        pc_json_bool(json, "same_here", comparison == PC_SAME_HERE);
    pc_json_end_object(json);
}

static void write_flavour(struct pc_json *json, const struct pc_image_flavour *flavour,
                          const struct pc_link_record *link)
{
    pc_json_begin_object(json, NULL);
    pc_json_string(json, "name", flavour_name(flavour->kind));
    pc_json_integer(json, "runtime_version", flavour->runtime_version);
    pc_json_integer(json, "size", flavour->size);
    pc_json_string(json, "privcall_version", link->privcall_version);
    pc_json_begin_array(json, "libraries");
    for (size_t i = 0; i < link->library_count; i++)
        write_library(json, &link->libraries[i]);
    pc_json_end_array(json);
    pc_json_end_object(json);
}

static void write_vault(struct pc_json *json, const struct pc_found_vault *vault)
{
    const struct privcall_image *image = vault->image;

    pc_json_begin_object(json, NULL);
    pc_json_string(json, "file", vault->file);
    pc_json_integer(json, "offset", (int64_t)vault->offset);
    pc_json_string(json, "name", image->name);
    pc_json_integer(json, "format_version", image->version);
    pc_json_integer(json, "size", image->size);
    pc_json_bool(json, "unprotected", is_debug_build(image));
    pc_json_begin_array(json, "routines");
    for (uint32_t i = 0; i < image->routine_count; i++)
        write_routine(json, &pc_image_routines(image)[i], image->first_number + i);
    pc_json_end_array(json);
    pc_json_begin_array(json, "flavours");
    for (uint32_t i = 0; i < image->flavour_count; i++)
        write_flavour(json, &pc_image_flavours(image)[i], &vault->links[i]);
    pc_json_end_array(json);
    pc_json_end_object(json);
}

void pc_print_inspection_json(const struct pc_inspection *inspection)
{
    struct pc_json json = {.file = stdout};

    pc_json_begin_object(&json, NULL);
    pc_json_begin_array(&json, "vaults");
    for (size_t i = 0; i < inspection->vault_count; i++)
        write_vault(&json, &inspection->vaults[i]);
    pc_json_end_array(&json);
    pc_json_begin_array(&json, "errors");
    for (size_t i = 0; i < inspection->errors.count; i++)
        pc_json_string(&json, NULL, inspection->errors.items[i]);
    pc_json_end_array(&json);
    pc_json_end_object(&json);
}
