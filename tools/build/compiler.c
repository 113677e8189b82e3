/* Puts together the command lines of the compiler and the linker, and tidies their messages. */
#include "build/compiler.h"

#include "build/scratch.h"
#include "common/commands.h"
#include "common/files.h"
#include "common/memory.h"
#include "common/strings.h"
#include "cpu/cpu.h"

#include <err.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PROBES "-fstack-clash-protection"
#define SMALL_FRAMES                                                                               \
    "-Werror=vla -Werror=alloca -Wframe-larger-than=61440 -Werror=frame-larger-than"

struct pc_list pc_command_from(const char *variable, const char *usual)
{
    const char *setting = getenv(variable);
    struct pc_list command = {0};

    if (setting && strchr(setting, '/') && access(setting, X_OK) == 0)
        pc_list_add(&command, setting);
    else if (setting)
        pc_list_add_split(&command, setting, " \t");
    if (command.count == 0)
        pc_list_add(&command, usual);
    return command;
}

struct pc_list pc_compiler_command(const char *flags)
{
    struct pc_list command = pc_command_from("CC", "cc");

    pc_list_add_split(&command, flags, " ");
    return command;
}

struct pc_list pc_cxx_command(const char *flags)
{
    struct pc_list command = pc_command_from("CXX", "c++");

    pc_list_add_split(&command, flags, " ");
    return command;
}

bool pc_is_cxx_source(const char *path)
{
    return pc_ends_with(path, ".cpp") || pc_ends_with(path, ".cc") || pc_ends_with(path, ".cxx");
}

static bool suits(const char *flag, bool is_cxx)
{
    if (pc_starts_with(flag, "-std="))
        return is_cxx == (strstr(flag, "++") != NULL);
    return is_cxx || !(pc_starts_with(flag, "-stdlib=") || pc_is_among(flag, "-frtti -fno-rtti"));
}

void pc_add_flags_for(struct pc_list *command, const struct pc_list *flags, const char *source)
{
    for (size_t i = 0; i < flags->count; i++)
        if (suits(flags->items[i], pc_is_cxx_source(source)))
            pc_list_add(command, flags->items[i]);
}

/* clang before 18 ignores the flag on aarch64, so there it must refuse such frames instead. */
const char *pc_stack_guard_flags(bool is_cxx)
{
    static const char question[] = "-dM -E -xc /dev/null";
    static const char version[] = "#define __clang_major__ ";
    static const char *flags[2];
    const char *macros;

    if (PC_CPU_IS_X86)
        return PROBES;
    if (!flags[is_cxx]) {
        struct pc_list command = is_cxx ? pc_cxx_command(question) : pc_compiler_command(question);
        bool ran = pc_run(&command, &macros);
        const char *clang = ran ? strstr(macros, version) : NULL;
        bool is_old = clang && strtol(clang + strlen(version), NULL, 10) < 18;

        flags[is_cxx] = ran && !is_old ? PROBES : SMALL_FRAMES;
    }
    return flags[is_cxx];
}

/* The macros are defined here, since clang before 16 does not read SOURCE_DATE_EPOCH. */
static void add_fixed_time(struct pc_list *command)
{
    static const char *const macros[] = {"-D__DATE__=\"%b %e %Y\"", "-D__TIME__=\"%T\"",
                                         "-D__TIMESTAMP__=\"%a %b %e %T %Y\""};
    const char *setting = getenv("SOURCE_DATE_EPOCH");
    char *end = "";
    time_t seconds = setting ? strtoll(setting, &end, 10) : 0;
    struct tm time;
    char flag[80];

    if (*end || !gmtime_r(&seconds, &time))
        errx(PC_EXIT_FAILED, "SOURCE_DATE_EPOCH is `%s`; it must be a number of seconds", setting);
    pc_list_add(command, "-Wno-builtin-macro-redefined");
    for (size_t i = 0; i < PC_COUNT(macros); i++) {
        strftime(flag, sizeof flag, macros[i], &time);
        pc_list_add(command, pc_format("%s", flag));
    }
}

void pc_add_reproducible_flags(struct pc_list *command, const char *source)
{
    char *current = get_current_dir_name();
    const char *folder = pc_folder_of(source);

    add_fixed_time(command);
    /* Only __FILE__ matters: debugging information is stripped, and link errors quote it. */
    if (current)
        pc_list_add(command, pc_format("-fmacro-prefix-map=%s/=", current));
    if (*folder)
        pc_list_add(command, pc_format("-fmacro-prefix-map=%s=", folder));
    free(current);
}

bool pc_compile(struct pc_list *command, const char *source, const char *object, const char **log)
{
    /* This follows the user's folders, since it may hold other headers than privcall's. */
    pc_list_add(command, pc_format("-I%s", pc_installed_path("include")));
    pc_list_add_each(command, "-c", source, "-o", object, NULL);
    return pc_run(command, log);
}

static bool is_noise(const char *line, bool linked)
{
    bool is_sanitizers = fnmatch("*undefined *__*san*", line, 0) == 0;

    return strstr(line, "in statically linked applications requires at runtime") ||
           (linked && strstr(line, "skipping incompatible")) ||
           (linked && (is_sanitizers || pc_starts_with(line, ">>>"))); /* lld's list of places */
}

const char *pc_without_link_noise(const char *log, bool linked)
{
    struct pc_list lines = {0};
    char *kept = pc_resize(NULL, strlen(log) + 2, 1);
    char *end = kept;

    *end = '\0';
    pc_list_add_split(&lines, log, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        bool introduces_noise =
            i + 1 < lines.count && pc_ends_with(line, ":") && is_noise(lines.items[i + 1], linked);
        bool explains_noise = i > 0 && strstr(line, "note: the message above") &&
                              is_noise(lines.items[i - 1], linked);

        if (!introduces_noise && !explains_noise && !is_noise(line, linked))
            end = stpcpy(stpcpy(end, line), "\n");
    }
    return kept;
}
