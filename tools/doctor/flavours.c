/* Finds out which flavours `privcall build` can make, by building a small vault. */
#include "common/files.h"
#include "common/strings.h"
#include "cpu/cpu.h"
#include "doctor/results.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char source_text[] = "#include <privcall/vault.h>\n"
                                  "#include <errno.h>\n"
                                  "PRIVCALL_DEFINE(refuse) { return -EINVAL; }\n";

static const char i386_heading[] = "--ring asks for: ";

static bool write_source(const char *path)
{
    FILE *file = fopen(path, "we");

    if (file == NULL)
        return false;
    bool written = fputs(source_text, file) >= 0;
    return fclose(file) == 0 && written;
}

/*
 * Returns whether the command succeeded. `log` gets the start of its standard error. That goes
 * through a file in `folder`, since the doctor must outlive a filter that forbids memfd_create.
 */
static bool run(char *const *command, const char *folder, char *log, size_t room)
{
    posix_spawn_file_actions_t actions;
    int output = open(pc_format("%s/log", folder), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int status = -1;
    pid_t child;

    if (output < 0)
        err(EXIT_FAILURE, "cannot collect what privcall build prints");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int error = posix_spawn(&child, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0)
        waitpid(child, &status, 0);
    else
        dprintf(output, "cannot run %s: %s; install privcall again", command[0], strerror(error));

    ssize_t length = pread(output, log, room - 1, 0);
    while (length > 0 && log[length - 1] == '\n')
        length--;
    log[length > 0 ? length : 0] = '\0';
    close(output);
    return status == 0;
}

static bool build_trial(char *log, size_t room)
{
    const char *parent = pc_temporary_folder();
    const char *folder = mkdtemp(pc_format("%s/privcall-doctor.XXXXXX", parent));
    bool built = false;

    if (folder == NULL) {
        snprintf(log, room, "cannot make a folder in %s: %s; set TMPDIR", parent, strerror(errno));
        return false;
    }

    char *cli = (char *)pc_installed_path("bin/privcall");
    char *output = pc_format("%s/trial", folder);
    char *source = pc_format("%s.c", output);
    char *command[] = {cli, "build", "-o", output, source, PC_CPU_IS_X86 ? "--ring" : NULL, NULL};
    if (write_source(source))
        built = run(command, folder, log, room);
    else
        snprintf(log, room, "cannot write %s: %s; set TMPDIR", source, strerror(errno));
    pc_remove_folder(folder);
    return built;
}

void pc_try_flavours(struct pc_doctor_results *results)
{
    struct pc_doctor_result *native = &results->flavours[0];
    struct pc_doctor_result *x86_32 = &results->flavours[1];

    *native = (struct pc_doctor_result){.name = PC_CPU_NAME};
    *x86_32 =
        (struct pc_doctor_result){.name = "i386", .problem = "it needs x86_64 to build first"};
    bool built = build_trial(native->problem, sizeof native->problem);
    /* The build comes to i386 only once the other flavour has worked. */
    const char *failure = strstr(native->problem, i386_heading);

    native->works = built || failure != NULL;
    x86_32->works = built && PC_CPU_IS_X86;
    if (!PC_CPU_IS_X86)
        snprintf(x86_32->problem, sizeof x86_32->problem,
                 "it needs an x86-64 CPU, and only ring uses it");
    else if (failure != NULL)
        snprintf(x86_32->problem, sizeof x86_32->problem, "only ring needs it: %s",
                 failure + strlen(i386_heading));
}
