/* privcall build: sources in, a typed header and one object out. */
#include "build/bindings/package.h"
#include "build/compiler.h"
#include "build/depfile.h"
#include "build/generate.h"
#include "build/output.h"
#include "build/scratch.h"
#include "common/commands.h"
#include "common/files.h"
#include "common/list.h"
#include "cpu/cpu.h"

#include <err.h>

/* The user's flags are for the vault only. The stubs get these, which suit any program. */
static const char stub_flags[] =
    PC_CPU_MACHINE_FLAG " -O2 -fPIC -fno-plt -fno-lto -g0 " PC_CPU_STUB_FLAGS;

static const char *with_debug_loader(const char *stubs, const char *loader, bool is_pie)
{
    const char *object = pc_scratch_path("debug.o");
    struct pc_list command =
        pc_compiler_command(PC_CPU_MACHINE_FLAG " -r -nostdlib -Wl,--build-id=none -o");
    const char *log;

    pc_list_add_each(&command, object, stubs, loader, NULL);
    if (is_pie)
        pc_list_add(&command, "-Wl,--undefined=privcall_debug_tls");
    if (!pc_run(&command, &log)) {
        fputs(log, stderr);
        errx(PC_EXIT_FAILED, "cannot link %s; install privcall again", loader);
    }
    return object;
}

/* Returns its path. */
static const char *build_object(struct pc_built_vault *vault, const char *header)
{
    const char *image = pc_scratch_path("image");
    const char *source = pc_scratch_path("stubs.c");
    const char *object = pc_scratch_path("stubs.o");
    struct pc_list command = pc_compiler_command(stub_flags);
    const char *log;

    pc_write_image(vault, image);
    pc_write_stubs(vault, source, header, image);
    if (!pc_compile(&command, source, object, &log)) {
        fputs(log, stderr);
        errx(PC_EXIT_FAILED,
             "the stubs did not compile; if a name above clashes, rename the routine or give "
             "another --name");
    }
    if (vault->flavours[0].kind == PC_FLAVOUR_DEBUG) {
        const char *loader = pc_installed_path("lib/privcall/debug/loader.a");

        pc_add_input(&vault->inputs, loader);
        object = with_debug_loader(object, loader, vault->is_debug_pie);
    }
    return object;
}

int pc_command_build(int argc, char **argv)
{
    struct pc_build_options options = pc_parse_build_options(argc, argv);
    struct pc_outputs outputs = {0};

    pc_plan_package(&options, &outputs);
    pc_add_output(&outputs, (struct pc_output){.path = options.header_path,
                                               .mark = PC_HEADER_MARK,
                                               .may_be_empty = true});
    /* The object is the last, since a build system takes it to stand for all. */
    pc_add_output(&outputs, (struct pc_output){.path = options.object_path});
    pc_check_outputs(&options, &outputs);
    pc_scratch_open();

    struct pc_built_vault vault = pc_build_flavours(&options);
    const char *header = pc_scratch_path("stubs.h");

    pc_write_header(&vault, header);

    const char *object = build_object(&vault, header);

    pc_fill_package(&options, &vault, object, &outputs);
    pc_fill_output(&outputs, options.header_path, pc_read_file(header));
    pc_fill_output(&outputs, options.object_path, pc_read_file(object));
    if (options.depfile_path)
        pc_publish_depfile(&options, &outputs, &vault.inputs);
    pc_publish_outputs(&outputs);
    return PC_EXIT_OK;
}
