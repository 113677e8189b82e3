/* Reads the command line, and sorts the user's flags between the compiler and the linker. */
#include "build/options.h"

#include "build/compiler.h"
#include "build/names.h"
#include "common/options.h"

#include <err.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "usage: privcall build -o PATH [OPTION...] FILE... [-- FLAG...]\n"
    "\n"
    "Builds a vault, and writes PATH.h and PATH.o for the program that calls it.\n"
    "A build that fails leaves earlier output as it was.\n"
    "\n"
    "Each FILE is a source (.c, .cpp, .cc, .cxx, .s, .S), a static library (.a) or an\n"
    "object (.o).\n"
    "Each FLAG is for the compiler and the linker, such as -Iinc, -DX or -lm.\n"
    "Libraries are linked statically, so build again after a security update.\n"
    "\n"
    "Options:\n"
    "  -o PATH              Where to write. A missing folder is created.\n"
    "  --name NAME          The prefix of the vault's C names. The default is the\n"
    "                       last part of PATH.\n"
    "  --bindings python|go|rust\n"
    "                       Also make the folder PATH a package of that language,\n"
    "                       with a typed method for each routine. It may be repeated.\n"
    "  --pkg-config NAME    Compile and link with this library, and with all that it\n"
    "                       needs on this system. Repeat it for each library.\n"
    "  --depfile FILE       Also write a Make rule that lists all that was read.\n"
    "  --ring               Fail, and say why, if the vault cannot also be built for\n"
    "                       i386, as the ring back end needs.\n"
    "  --debug-unprotected  Build for gdb, Valgrind and sanitizers. The vault then\n"
    "                       runs in the program and keeps nothing secret. It opens\n"
    "                       only with PRIVCALL_UNPROTECTED=1 in the environment.\n"
    "  -h, --help           Print this help.\n"
    "\n"
    "Environment:\n"
    "  CC                 The C compiler, gcc or clang. The default is cc.\n"
    "  CXX                The C++ compiler, g++ or clang++. The default is c++.\n"
    "  PKG_CONFIG         The program behind --pkg-config. The default is pkg-config.\n"
    "  AR                 The archiver for --bindings rust. The default is ar.\n"
    "  TMPDIR             Where temporary files go.\n"
    "  SOURCE_DATE_EPOCH  The time that __DATE__ and __TIME__ give. The default is 0.\n"
    "\n"
    "Exit status:\n"
    "  0  The vault was built.\n"
    "  1  The build failed.\n"
    "  2  The command line is wrong.\n"
    "\n"
    "Example:\n"
    "  privcall build -o out/passwords passwords.c --pkg-config libcrypto\n"
    "  cc -Iout app.c out/passwords.o $(pkg-config --cflags --libs privcall)\n";

static const char refused_flags[] = "-c -S -E -M -MM -r -shared -m16 -m32 -mx32 -fsyntax-only";
static const char link_flags_with_value[] = "-l -L -T -u -z -Xlinker";
static const char compile_flags_with_value[] =
    "-I -D -U -include -imacros -isystem -iquote -idirafter -Xpreprocessor -Xassembler -Xclang "
    "-mllvm -MF -MT -MQ";
static const char shared_flags_with_value[] = "-B --param --sysroot -isysroot -target";

static bool is_source(const char *path)
{
    return pc_ends_with(path, ".c") || pc_ends_with(path, ".s") || pc_ends_with(path, ".S") ||
           pc_is_cxx_source(path);
}

/* A compiler takes a leading - for an option, and a leading @ for a file of options. */
static const char *checked_input(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        err(PC_EXIT_FAILED, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        errx(PC_EXIT_FAILED, "%s is not a regular file; name each source or library", path);
    return path[0] == '-' || path[0] == '@' ? pc_format("./%s", path) : path;
}

static void add_library(struct pc_build_options *options, const char *path)
{
    if (pc_ends_with(path, ".so") || strstr(basename(path), ".so."))
        errx(PC_EXIT_FAILED, "%s is a shared library, and a vault is static; give the .a instead",
             path);
    path = checked_input(path);
    pc_list_add(&options->libraries, path);
    pc_list_add(&options->link_flags, path);
}

static void add_file(struct pc_build_options *options, const char *path)
{
    if (is_source(path))
        pc_list_add(&options->sources, checked_input(path));
    else if (pc_ends_with(path, ".a") || pc_ends_with(path, ".o") || pc_ends_with(path, ".so"))
        add_library(options, path);
    else
        pc_stop_usage("%s is not a source (.c, .cpp, .cc, .cxx, .s, .S), a static library (.a) or "
                      "an object (.o)",
                      path);
}

static bool is_for_linker_only(const char *flag)
{
    return pc_starts_with(flag, "-l") || pc_starts_with(flag, "-L") ||
           pc_starts_with(flag, "-Wl,") || pc_starts_with(flag, "-fuse-ld=") ||
           pc_starts_with(flag, "-static-") || pc_is_among(flag, link_flags_with_value);
}

/* Sends the flag to the steps that use it, since clang warns of the rest. Returns words taken. */
static int add_flag(struct pc_build_options *options, char **words)
{
    const char *flag = words[0];
    bool compile_only = pc_is_among(flag, compile_flags_with_value);
    bool has_value = compile_only || pc_is_among(flag, link_flags_with_value) ||
                     pc_is_among(flag, shared_flags_with_value);

    if (pc_is_among(flag, refused_flags) || pc_starts_with(flag, "-o") ||
        pc_starts_with(flag, "-x"))
        pc_stop_usage("leave out %s: the language, machine and kind of output are set for you",
                      flag);
    if (has_value && !words[1])
        pc_stop_usage("%s needs a value", flag);
    /* Every vault is static, and every flavour sets its own word size. */
    if (pc_is_among(flag, "-static -static-pie -m64"))
        return 1;
    for (int i = 0; i <= has_value; i++) {
        if (!is_for_linker_only(flag))
            pc_list_add(&options->compile_flags, words[i]);
        if (!compile_only)
            pc_list_add(&options->link_flags, words[i]);
    }
    return 1 + has_value;
}

static void add_flags(struct pc_build_options *options, char **words)
{
    while (*words) {
        if (**words == '-' || (**words == '@' && access(*words, F_OK) != 0))
            words += add_flag(options, words);
        else if (is_source(*words))
            add_file(options, *words++);
        else
            add_library(options, *words++);
    }
}

static void set_output(struct pc_build_options *options, const char *path)
{
    if (!path)
        pc_stop_usage("say where to write, as in -o out/passwords");

    const char *stem = basename(path);
    if (!*stem || pc_is_among(stem, ". .."))
        pc_stop_usage("-o `%s` has no file name; add one, as in -o out/passwords", path);
    if (pc_ends_with(stem, ".o") || pc_ends_with(stem, ".h"))
        pc_stop_usage("-o %s has an extension; leave it off, and .h and .o are added", path);
    options->header_path = pc_format("%s.h", path);
    options->object_path = pc_format("%s.o", path);
    options->package_path = path;
    if (!options->name)
        options->name = pc_name_from_file(stem);
    pc_check_vault_name(options->name);
}

static struct pc_list bindings, packages;

static void take_language(const char *name)
{
    if (!pc_list_has(&bindings, name))
        pc_list_add(&bindings, name);
}

static void take_package(const char *name)
{
    if (!*name)
        pc_stop_usage("--pkg-config needs the name of a library, such as libcrypto");
    pc_list_add(&packages, name);
}

struct pc_build_options pc_parse_build_options(int argc, char **argv)
{
    struct pc_build_options options = {0};
    struct pc_list files = {0};
    const char *output = NULL;
    char **flags;
    const struct pc_command_line line = {
        .help = help,
        .options = {{"-o", .value = &output},
                    {"--name", .value = &options.name},
                    {"--bindings", .take = take_language},
                    {"--pkg-config", .take = take_package},
                    {"--depfile", .value = &options.depfile_path},
                    {"--ring", .flag = &options.needs_ring},
                    /* A short form such as --debug would not say what is given up. */
                    {"--debug-unprotected", .flag = &options.is_debug, .only_in_full = true}},
        .operands = &files,
        .rest = &flags,
        .advice = "flags for the compiler go after --",
    };

    pc_read_command_line(&line, argc, argv);
    set_output(&options, output);
    options.bindings = bindings;
    options.packages = packages;
    if (options.depfile_path && !*basename(options.depfile_path))
        pc_stop_usage("--depfile `%s` has no file name", options.depfile_path);
    for (size_t i = 0; i < files.count; i++)
        add_file(&options, files.items[i]);
    add_flags(&options, flags);
    if (options.sources.count == 0)
        pc_stop_usage("no source file was given");
    return options;
}
