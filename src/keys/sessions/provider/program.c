/* Finds the program's OpenSSL with the dynamic loader. */
#include "keys/sessions/provider/program.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#define LIBCRYPTO "libcrypto.so."

struct pc_program pc_program;

static const void *libcrypto_base;
static char libssl_name[32];
static void *libssl;
static bool has_libssl;
static uintptr_t libssl_start;
static uintptr_t libssl_size;

/* This keeps a library loaded for good. One that is part of the executable has no name. */
static void *hold(const char *name)
{
    void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);

    return handle != NULL ? handle : RTLD_DEFAULT;
}

static bool is_in(const void *address, const void *base)
{
    Dl_info home;

    return dladdr(address, &home) != 0 && home.dli_fbase == base;
}

#define FIND(name) is_found &= (pc_program.name = dlsym(handle, #name)) != NULL;

bool pc_program_find_libcrypto(const void *core, const char *version)
{
    bool is_found = true;
    Dl_info home;

    if (libcrypto_base != NULL)
        return is_in(core, libcrypto_base);
    if (dladdr(core, &home) == 0 ||
        (strncmp(basename(home.dli_fname), LIBCRYPTO, strlen(LIBCRYPTO)) != 0 &&
         !is_in((const void *)getauxval(AT_ENTRY), home.dli_fbase)))
        return false;
    void *handle = hold(home.dli_fname);
    PC_EACH_CRYPTO_FUNCTION(FIND)
    if (!is_found || !is_in(pc_program.OSSL_PROVIDER_do_all, home.dli_fbase))
        return false;
    libcrypto_base = home.dli_fbase;
    (void)snprintf(libssl_name, sizeof libssl_name, "libssl.so.%.*s", (int)strcspn(version, "."),
                   version);
    return true;
}

static int measure_libssl(struct dl_phdr_info *file, size_t size, void *inside)
{
    uintptr_t start = UINTPTR_MAX;
    uintptr_t end = 0;

    (void)size;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        if (part->p_type == PT_LOAD) {
            start = end == 0 ? file->dlpi_addr + part->p_vaddr : start;
            end = file->dlpi_addr + part->p_vaddr + part->p_memsz;
        }
    }
    if ((uintptr_t)inside < start || (uintptr_t)inside >= end)
        return 0;
    libssl_start = start;
    libssl_size = end - start;
    return 1;
}

static void find_libssl(void)
{
    void *handle = libssl = hold(libssl_name);
    bool is_found = true;

    PC_EACH_SSL_FUNCTION(FIND)
    pc_program.SSL_is_quic = dlsym(handle, "SSL_is_quic");
    pc_program.BIO_get_callback = dlsym(handle, "BIO_get_callback");
    has_libssl = is_found && dlsym(handle, "ERR_new") == pc_program.ERR_new &&
                 dl_iterate_phdr(measure_libssl, pc_program.SSL_set_session) != 0;
}

bool pc_program_find_libssl(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_libssl);
    return has_libssl;
}

bool pc_program_is_quic_method(const SSL_METHOD *method)
{
    static const char *const names[] = {"OSSL_QUIC_client_method", "OSSL_QUIC_client_thread_method",
                                        "OSSL_QUIC_server_method"};

    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const SSL_METHOD *(*get)(void) = dlsym(libssl, names[i]);

        if (get != NULL && get() == method)
            return true;
    }
    return false;
}

bool pc_is_in_libssl(const void *address)
{
    return (uintptr_t)address - libssl_start < libssl_size;
}
