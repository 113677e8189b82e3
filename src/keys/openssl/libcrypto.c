/* Finds the program's libcrypto with the dynamic loader. */
#include "keys/openssl/libcrypto.h"

#include <dlfcn.h>

/* Gives NULL unless the function is in the same file as `core`. */
static void *find(void *handle, const Dl_info *core, const char *name)
{
    void *function = dlsym(handle != NULL ? handle : RTLD_DEFAULT, name);
    Dl_info home;

    return dladdr(function, &home) != 0 && home.dli_fbase == core->dli_fbase ? function : NULL;
}

struct pc_libcrypto pc_libcrypto_find(const void *core, OSSL_LIB_CTX *library)
{
    Dl_info home;
    Dl_info ours;
    struct pc_libcrypto found = {.is_found = dladdr(core, &home) != 0, .library = library};

    if (!found.is_found)
        return found;
    found.is_ours =
        dladdr(OpenSSL_version(OPENSSL_VERSION), &ours) != 0 && ours.dli_fbase == home.dli_fbase;
    /* This gives NULL if libcrypto is part of the executable, as in Node.js. */
    void *handle = dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
#define FIND(name) found.is_found &= (found.name = find(handle, &home, #name)) != NULL;
    PC_EACH_LIBCRYPTO_FUNCTION(FIND)
    found.get_rsa = find(handle, &home, "EVP_PKEY_get0_RSA");
    found.get_ec_key = find(handle, &home, "EVP_PKEY_get0_EC_KEY");
    if (handle == NULL)
        return found;
    const char *(*get_folder)(void) = find(handle, &home, "X509_get_default_cert_area");
    found.config_folder = get_folder != NULL ? get_folder() : NULL;
    dlclose(handle);
    return found;
}
