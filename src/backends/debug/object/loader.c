/*
 * Linked into the object of a debug build. Each open loads a fresh copy of the vault's shared
 * library, which stays until exit, so that a leak report can still name its lines.
 */
#include "backends/debug/entry.h"
#include "backends/debug/pie_tls.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A real file, since Valgrind cannot read symbols from a memfd. Gives a descriptor or -errno. */
static int write_file(char *path, const char *bytes, size_t size)
{
    int fd = mkostemp(path, O_CLOEXEC);

    if (fd < 0)
        return -errno;
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, bytes + done, size - done);
        if (count < 0 && errno != EINTR) {
            int error = errno;
            unlink(path);
            close(fd);
            return -error;
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return fd;
}

/* By a name that gdb and ASan can open once the file is unlinked. The descriptor stays for them. */
static void *load(int fd)
{
    char name[PATH_MAX];
    int length = snprintf(name, sizeof name, "/proc/%d/fd/", (int)getpid());

    /* An earlier copy has this name if the program closed its descriptor. */
    for (; length < PATH_MAX - 16; name[length++] = '/') {
        (void)snprintf(name + length, sizeof name - (size_t)length, "%d", fd);
        if (dlopen(name, RTLD_NOW | RTLD_NOLOAD) == NULL)
            break;
    }
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

/* Weak, since a program may have several debug builds. */
__attribute__((weak, visibility("hidden"))) pc_debug_entry privcall_debug_enter;

int privcall_debug_enter(const char *library_version, pc_debug_fail *fail, const void *program,
                         size_t program_size, const struct pc_backend **backend)
{
    const char *folder = secure_getenv("TMPDIR");
    const ElfW(Phdr) *tls = pc_pie_tls_segment(program);
    char path[PATH_MAX];

    if (strcmp(library_version, PC_DEBUG_VERSION) != 0)
        return fail(ENOEXEC,
                    PC_DEBUG_BACKEND ": the vault is from privcall " PC_DEBUG_VERSION
                                     ", and the library is %s; build the vault again",
                    library_version);
    if (tls != NULL && (privcall_debug_tls_fits == NULL || !privcall_debug_tls_fits(tls)))
        return fail(ENOEXEC,
                    PC_DEBUG_BACKEND ": the thread-local variables of the vault and the program "
                                     "pass %d KiB; compile the vault's libraries with -fPIC",
                    PC_PIE_TLS_DISTANCE >> 10);
    if (folder == NULL || folder[0] == '\0')
        folder = "/tmp";
    (void)snprintf(path, sizeof path, "%s/privcall-debug-XXXXXX", folder);

    int fd = write_file(path, program, program_size);
    if (fd < 0)
        return fail(-fd, PC_DEBUG_BACKEND ": cannot write a file in %s: %s; set TMPDIR to another",
                    folder, strerror(-fd));
    void *library = load(fd);
    unlink(path);

    pc_debug_start *start = library != NULL ? dlsym(library, "privcall_debug_start") : NULL;
    if (start == NULL) {
        close(fd);
        return fail(ENOEXEC,
                    PC_DEBUG_BACKEND ": cannot load the vault: %s; the program needs the vault's "
                                     "-fsanitize flags, and TMPDIR must allow programs",
                    dlerror());
    }
    *backend = start(fail);
    return 0;
}
