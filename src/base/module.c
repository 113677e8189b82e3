#include "base/module.h"

#include "base/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char library_folder[PATH_MAX];
static int folder_error = ENOENT;

/* This cannot wait: the loader's path may be relative, and the program may change directory. */
__attribute__((constructor(101))) static void find_library_folder(void)
{
    int saved_errno = errno;
    Dl_info library;

    if (dladdr(library_folder, &library) != 0)
        folder_error = realpath(library.dli_fname, library_folder) != NULL ? 0 : errno;
    if (folder_error == 0)
        *strrchr(library_folder, '/') = '\0';
    errno = saved_errno;
}

const void *pc_module_load(const char *name, const char *symbol)
{
    char *path;

    if (folder_error != 0 ||
        asprintf(&path, "%s/privcall/modules/%s.so", library_folder, name) < 0) {
        pc_fail_errno(folder_error != 0 ? folder_error : ENOMEM,
                      "cannot find the folder of libprivcall, which has this back end's module");
        return NULL;
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *address = module != NULL ? dlsym(module, symbol) : NULL;
    if (address == NULL)
        pc_fail(ENOTSUP,
                "cannot load its module; install the one that was built with this libprivcall, and "
                "restart the program after an upgrade: %s",
                dlerror());
    free(path);
    return address;
}
