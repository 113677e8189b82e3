/* Compiles and links each flavour, and explains why one failed. */
#include "build/flavour.h"

#include "build/compiler.h"
#include "build/depfile.h"
#include "build/elf_file.h"
#include "build/pkg_config.h"
#include "build/scratch.h"
#include "common/commands.h"
#include "common/link_record.h"
#include "common/memory.h"
#include "common/progress.h"
#include "common/strings.h"
#include "cpu/cpu.h"

#include <elf.h>
#include <err.h>
#include <string.h>
#include <unistd.h>

struct flavour {
    const char *name;
    enum pc_flavour_kind kind;
    unsigned machine;
    const char *machine_flag;
    const char *position_flag;
};

static const struct flavour native = {PC_CPU_NAME, PC_CPU_FLAVOUR, PC_CPU_ELF_MACHINE,
                                      PC_CPU_MACHINE_FLAG, "-fPIE"};
static const struct flavour i386 = {"i386", PC_FLAVOUR_I386, EM_386, "-m32", "-fPIE"};
static const struct flavour debug = {"debug", PC_FLAVOUR_DEBUG, PC_CPU_ELF_MACHINE,
                                     PC_CPU_MACHINE_FLAG, "-fPIC"};

#if PC_HAVE_MECHANISMS
#define HOW_TO_GET_I386_RUNTIME "install gcc-multilib and build privcall again"
#else
#define HOW_TO_GET_I386_RUNTIME "build privcall again with -DPRIVCALL_MECHANISMS=ON"
#endif

/* With fewer sources, the build ends before anyone could read a progress line. */
#define SOURCES_FOR_PROGRESS 4

/*
 * A routine that ends without a return would hand the program whatever was in a register.
 * -g1 lets the linker name the line of an undefined reference.
 */
static const char default_flags[] =
    "-O2 -g1 -Wall -Werror=return-type -fstack-protector-strong -ffunction-sections "
    "-fdata-sections";

/* Valgrind 3.19 cannot read clang's DWARF 5. */
static const char debug_flags[] = "-O0 -g3 -gdwarf-4 -fno-omit-frame-pointer";

struct job {
    const struct flavour *flavour;
    const struct pc_build_options *options;
    struct pc_list *inputs; /* of all flavours */
    struct pc_list objects;
    struct pc_list linked;
    struct pc_routines routines;
    struct pc_contents program;
    bool has_cxx;
    bool is_debug_pie;
    const char *log; /* of the last step */
};

/* The log of i386 is not shown, since it would only repeat the warnings. */
static void show_log(const struct job *job)
{
    if (job->flavour != &i386)
        fputs(job->log, stderr);
}

static const char *runtime_file(const struct flavour *flavour, const char *name)
{
    return pc_installed_path(pc_format("lib/privcall/%s/%s", flavour->name, name));
}

static const char *job_file(const struct job *job, const char *name)
{
    return pc_scratch_path(pc_format("%s-%s", job->flavour->name, name));
}

static bool any_has(const struct pc_list *flags, const char *part)
{
    for (size_t i = 0; i < flags->count; i++)
        if (strstr(flags->items[i], part))
            return true;
    return false;
}

static bool compile_source(struct job *job, const char *source)
{
    const char *object = job_file(job, pc_format("%zu.o", job->objects.count));
    const struct pc_list *flags = &job->options->compile_flags;
    bool is_cxx = pc_is_cxx_source(source);
    struct pc_list command =
        is_cxx ? pc_cxx_command("") : pc_compiler_command("-Werror=implicit-function-declaration");

    job->has_cxx |= is_cxx;
    pc_list_add_split(&command, default_flags, " ");
    pc_list_add(&command, job->flavour->machine_flag);
    pc_list_add_split(&command, pc_stack_guard_flags(is_cxx), " ");
    if (job->flavour != &i386 && isatty(STDERR_FILENO))
        pc_list_add(&command, "-fdiagnostics-color=always");
    if (job->flavour == &debug)
        pc_list_add_split(&command, debug_flags, " ");
    else if (!any_has(flags, "_FORTIFY_SOURCE") && !pc_list_has(flags, "-O0"))
        pc_list_add_split(&command, "-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2", " ");
    pc_add_reproducible_flags(&command, source);
    pc_add_flags_for(&command, flags, source);
    /* These follow the user's flags. With LTO, an object would have no records to read. */
    pc_list_add_each(&command, job->flavour->position_flag, "-fno-lto", NULL);

    const char *depfile = pc_format("%s.d", object);
    if (job->options->depfile_path && !pc_ends_with(source, ".s"))
        pc_list_add_each(&command, "-MD", "-MF", depfile, NULL);

    size_t count = job->options->sources.count;
    if (count >= SOURCES_FOR_PROGRESS)
        pc_progress(job->objects.count + 1, count,
                    pc_format("%s: %s", job->flavour->name, basename(source)));
    bool compiled = pc_compile(&command, source, object, &job->log);
    if (count >= SOURCES_FOR_PROGRESS)
        pc_progress_erase();

    show_log(job);
    pc_add_input(job->inputs, source);
    pc_add_compiler_inputs(job->inputs, depfile);
    if (compiled) {
        pc_list_add(&job->objects, object);
        pc_routines_read(&job->routines, object, source);
    }
    return compiled;
}

/* Returns the source that failed, or NULL. */
static const char *compile_sources(struct job *job)
{
    const struct pc_list *sources = &job->options->sources;

    for (size_t i = 0; i < sources->count; i++)
        if (!compile_source(job, sources->items[i]))
            return sources->items[i];
    return NULL;
}

static bool compile_table(struct job *job, const struct pc_routines *routines)
{
    const char *source = job_file(job, "table.c");
    const char *object = job_file(job, "table.o");
    FILE *table = pc_create_file(source);

    fputs("#include <privcall/detail/routine.h>\n", table);
    for (size_t i = 0; i < routines->count; i++)
        fprintf(table, "extern const struct privcall_routine privcall_entry_%s;\n",
                routines->items[i].name);
    fputs("const struct privcall_routine *const privcall_routine_table[] = {\n", table);
    for (size_t i = 0; i < routines->count; i++)
        fprintf(table, "    &privcall_entry_%s,\n", routines->items[i].name);
    fprintf(table, "};\nconst uint32_t privcall_routine_count = %zu;\n", routines->count);
    pc_finish_file(table, source);

    struct pc_list command = pc_compiler_command(job->flavour->machine_flag);
    pc_list_add_each(&command, job->flavour->position_flag, "-fno-lto", NULL);
    pc_list_add(&job->objects, object);
    return pc_compile(&command, source, object, &job->log);
}

static void add_whole_archive(struct pc_list *command, const char *path)
{
    pc_list_add_each(command, "-Wl,--whole-archive", path, "-Wl,--no-whole-archive", NULL);
}

/* These go before the objects. */
static void add_debug_kind_flags(struct pc_list *command, const struct job *job)
{
    if (job->has_cxx)
        pc_list_add(command, "-static-libstdc++");
    if (job->is_debug_pie) {
        pc_list_add_each(command, "-pie", "-Wl,--export-dynamic-symbol=privcall_debug_start",
                         "-Wl,--export-dynamic-symbol=__*san*",
                         "-Wl,--wrap=__cxa_thread_atexit_impl", NULL);
        add_whole_archive(command, runtime_file(&debug, "pie.a"));
    } else {
        pc_list_add_each(command, "-shared", "-Xlinker",
                         pc_format("--version-script=%s", runtime_file(&debug, "exports.map")),
                         NULL);
        /* On aarch64, GNU ld lets static TLS into a library, and only these would show it. */
        if (!PC_CPU_IS_X86)
            pc_list_add(command, "-Wl,--emit-relocs");
    }
}

/* A debug build shares only libc with the program: Valgrind and the sanitizers hook into it. */
static void add_debug_link_flags(struct pc_list *command, const struct pc_list *flags)
{
    pc_list_add(command, "-Wl,--no-undefined");
    /* A sanitizer's functions are left to the program, and only those. */
    if (any_has(flags, "-fsanitize="))
        pc_list_add(command, "-Wl,--warn-unresolved-symbols");
    pc_list_add_split(command, "-Wl,--push-state,--no-as-needed -lm -lc -Wl,-Bstatic", " ");
    pc_list_add_all(command, flags);
    /* The program brings these. Linked here, they would replace parts of the C++ library. */
    pc_list_add_each(command, "-Wl,--pop-state", "-fno-sanitize=address,thread", NULL);
}

/* The routines' records are unused sections, so the linker drops them. */
static bool link_objects(struct job *job, const struct pc_list *flags, const char *output)
{
    struct pc_list command = job->has_cxx ? pc_cxx_command("") : pc_compiler_command("");
    const char *depfile = job_file(job, "link.d");

    pc_list_add_each(&command, "-Wl,--build-id=none", job->flavour->machine_flag, NULL);
    if (job->flavour == &debug)
        add_debug_kind_flags(&command, job);
    pc_list_add_all(&command, &job->objects);
    /* With an @FILE, gcc passes on all its arguments in a file, where a newline may be lost. */
    pc_list_add_split(&command, pc_read_file(runtime_file(job->flavour, "link.rsp")).data, " \n");
    pc_list_add_each(&command, "-T", runtime_file(job->flavour, "vault.ld"), NULL);
    add_whole_archive(&command, runtime_file(job->flavour, "runtime.a"));
    if (job->flavour == &debug) {
        add_debug_link_flags(&command, flags);
    } else {
        pc_list_add(&command, "-s"); /* opening a vault is mostly copying it */
        pc_list_add_all(&command, flags);
    }
    pc_list_add_each(&command, "-Xlinker", pc_format("--dependency-file=%s", depfile), NULL);
    pc_list_add_each(&command, "-o", output, NULL);

    bool linked = pc_run(&command, &job->log);
    job->log = pc_without_link_noise(job->log, linked);
    if (job->flavour == &debug && strstr(job->log, "undefined "))
        linked = false;
    job->linked = (struct pc_list){0};
    pc_add_linker_inputs(&job->linked, depfile);
    for (size_t i = 0; i < job->linked.count; i++)
        pc_add_input(job->inputs, job->linked.items[i]);
    pc_add_input(job->inputs, runtime_file(job->flavour, "link.rsp"));
    pc_add_input(job->inputs, runtime_file(job->flavour, "vault.ld"));
    return linked;
}

static bool lacks_cxx_library(const char *log)
{
    return strstr(log, "std::") || strstr(log, "__cxa_") || strstr(log, "__cxxabiv1") ||
           strstr(log, "__gxx_personality") || strstr(log, "operator new") ||
           strstr(log, "operator delete");
}

/* Dependencies may have no static build, so they are added only if the link needs them. */
static bool link_with_dependencies(struct job *job, const char *output)
{
    const struct pc_list *given = &job->options->link_flags;
    struct pc_list flags = {0};

    if (link_objects(job, given, output))
        return true;
    if (!strstr(job->log, "undefined "))
        return false;

    struct pc_list dependencies = pc_static_dependencies(given);
    if (!job->has_cxx && lacks_cxx_library(job->log))
        pc_list_add(&dependencies, "-lstdc++");
    pc_list_add_all(&flags, given);
    pc_list_add_all(&flags, &dependencies);
    pc_list_add(&flags, "-lm"); /* which some .pc files forget, such as wolfSSL's */
    return link_objects(job, &flags, output);
}

/*
 * As a shared library, a debug build asks nothing of its program. But a protected vault is a PIE,
 * and so may hold code that links only in one, or that a library has too little static TLS for.
 */
static bool link_flavour(struct job *job, const char *output)
{
    bool linked = link_with_dependencies(job, output);

    job->is_debug_pie =
        job->flavour == &debug && (!linked || pc_needs_static_tls(pc_read_file(output)));
    return job->is_debug_pie ? link_with_dependencies(job, output) : linked;
}

static const char *link_failure(const char *log)
{
    if (strstr(log, "cannot find -l"))
        return "it did not link; each library must be there as a static one (.a)";
    if (strstr(log, "undefined reference"))
        return "it did not link; add the source or the library that defines what is missing";
    if (strstr(log, "recompile with -fPIC"))
        return "it did not link; compile each library with -fPIC";
    return "it did not link";
}

/* Returns why it failed, or NULL. */
static const char *link_program(struct job *job, const struct pc_routines *routines)
{
    const char *output = job_file(job, "vault");
    bool linked = compile_table(job, routines) && link_flavour(job, output);

    show_log(job);
    if (!linked)
        return link_failure(job->log);
    job->program = pc_read_file(output);
    if (job->is_debug_pie)
        pc_make_pie_loadable(job->program);
    return job->flavour == &debug ? NULL : pc_why_not_a_vault(job->program, job->flavour->machine);
}

static void add_flavour(struct pc_built_vault *vault, const struct job *job)
{
    vault->flavours[vault->flavour_count].kind = job->flavour->kind;
    vault->flavours[vault->flavour_count++].program =
        pc_with_link_record(job->program, &job->linked);
}

static _Noreturn void stop_uncompiled(const char *source)
{
    const char *text = pc_read_file(source).data;
    bool lacks_header = strstr(text, "PRIVCALL_DEFINE") && !strstr(text, "privcall/vault.h");

    errx(PC_EXIT_FAILED, "%s did not compile%s", source,
         lacks_header ? "; does it include <privcall/vault.h>?" : "");
}

static void build_required_flavour(struct pc_built_vault *vault,
                                   const struct pc_build_options *options,
                                   const struct flavour *flavour)
{
    struct pc_build_options with_packages = pc_with_packages(options);
    struct job job = {.flavour = flavour, .options = &with_packages, .inputs = &vault->inputs};
    const char *runtime = runtime_file(flavour, "runtime.a");

    if (access(runtime, R_OK) != 0)
        errx(PC_EXIT_FAILED, "the vault runtime %s is missing; install privcall again", runtime);

    const char *failed_source = compile_sources(&job);
    if (failed_source)
        stop_uncompiled(failed_source);
    if (job.routines.count == 0)
        errx(PC_EXIT_FAILED,
             "no routine in %s%s; define one with PRIVCALL_DEFINE from <privcall/vault.h>",
             options->sources.items[0], options->sources.count > 1 ? " or the other sources" : "");
    pc_routines_check(&job.routines, options->name);

    const char *reason = link_program(&job, &job.routines);
    if (reason)
        errx(PC_EXIT_FAILED, "cannot make the vault `%s`: %s", options->name, reason);
    vault->routines = job.routines;
    vault->is_debug_pie = job.is_debug_pie;
    add_flavour(vault, &job);
}

static bool is_summary(const char *line)
{
    return strstr(line, "ld returned") || strstr(line, "linker command failed") ||
           pc_ends_with(line, ":");
}

/* The line of a log that best says what went wrong. */
static const char *first_error(const char *log)
{
    static const char *const patterns[] = {"cannot find", "incompatible", "undefined ref",
                                           "error: ",     "Error: ",      "ld: "};
    struct pc_list lines = {0};

    pc_list_add_split(&lines, log, "\n");
    for (size_t pattern = 0; pattern < PC_COUNT(patterns); pattern++)
        for (size_t i = 0; i < lines.count; i++)
            if (strstr(lines.items[i], patterns[pattern]) && !is_summary(lines.items[i]))
                return lines.items[i];
    return lines.count ? lines.items[0] : "the compiler failed without a message";
}

static const char *with_i386_advice(const char *error)
{
    const char *advice = "make the sources and libraries build with -m32";

    if (strcasestr(error, "openssl") || strstr(error, "-lcrypto") || strstr(error, "-lssl"))
        advice = "install libssl-dev:i386 (after dpkg --add-architecture i386)";
    else if (strstr(error, "find -lz:") || strstr(error, "find -lzstd:"))
        advice = "install zlib1g-dev:i386 and libzstd-dev:i386";
    else if (strstr(error, "c++config") || strstr(error, "-lstdc++"))
        advice = "install g++-multilib";
    else if (strstr(error, "bits/") || strstr(error, "gnu/stubs") || strstr(error, "asm/") ||
             strstr(error, "crt") || strstr(error, "-lgcc"))
        advice = "install gcc-multilib";
    else if (strstr(error, "cannot find") || strstr(error, "incompatible"))
        advice = "install or build that library for i386 too, and name it with -L and -l";
    return pc_format("%s\n  To get it, %s.", error, advice);
}

/* Returns why it failed, or NULL. */
static const char *build_i386(struct pc_built_vault *vault, const struct pc_build_options *options)
{
    struct pc_build_options with_packages;
    struct job job = {.flavour = &i386, .options = &with_packages, .inputs = &vault->inputs};

    if (access(runtime_file(&i386, "runtime.a"), R_OK) != 0)
        return "this privcall has no i386 runtime\n  To get it, " HOW_TO_GET_I386_RUNTIME ".";

    const char *unfit_package = pc_with_i386_packages(options, &with_packages);
    if (unfit_package)
        return unfit_package;
    if (compile_sources(&job))
        return with_i386_advice(first_error(job.log));

    const struct pc_routine *different = pc_routines_difference(&vault->routines, &job.routines);
    if (different)
        return pc_format("%s: routine `%s` is not the same on i386 and x86_64\n"
                         "  To get it, define the same routines and arguments on both.",
                         different->place, different->name);

    const char *reason = link_program(&job, &vault->routines);
    if (reason)
        return job.program.data ? reason : with_i386_advice(first_error(job.log));
    add_flavour(vault, &job);
    return NULL;
}

struct pc_built_vault pc_build_flavours(const struct pc_build_options *options)
{
    struct pc_built_vault vault = {.name = options->name};

    for (size_t i = 0; i < options->libraries.count; i++)
        if (pc_defines_routines(options->libraries.items[i]))
            errx(PC_EXIT_FAILED,
                 "%s defines routines, which are taken from sources only; give its sources",
                 options->libraries.items[i]);
    pc_add_input(&vault.inputs, pc_installed_path("bin/privcall"));
    if (!options->is_debug && any_has(&options->compile_flags, "-fsanitize=address"))
        errx(PC_EXIT_FAILED,
             "AddressSanitizer cannot run in a protected vault; add --debug-unprotected");
    build_required_flavour(&vault, options, options->is_debug ? &debug : &native);
    if (options->is_debug)
        return vault;

    const char *reason = PC_CPU_IS_X86 ? build_i386(&vault, options) : "it needs an x86-64 CPU";
    if (reason && options->needs_ring)
        errx(PC_EXIT_FAILED, "cannot make the i386 flavour, which --ring asks for: %s", reason);
    return vault;
}
