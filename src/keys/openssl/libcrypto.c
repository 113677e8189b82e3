#include "keys/openssl/libcrypto.h"

#include <dlfcn.h>

static void *find(void *handle, const Dl_info *core, const char *name)
{
    void *function = dlsym(handle != NULL ? handle : RTLD_DEFAULT, name);
    Dl_info home;

    return dladdr(function, &home) != 0 && home.dli_fbase == core->dli_fbase ? function : NULL;
}

void pc_libcrypto_find(struct pc_libcrypto *libcrypto, const void *core, OSSL_LIB_CTX *library)
{
    Dl_info home;

    *libcrypto = (struct pc_libcrypto){.is_found = dladdr(core, &home) != 0, .library = library};
    if (!libcrypto->is_found)
        return;
    /* This gives NULL if libcrypto is part of the executable, as in Node.js. */
    void *handle = dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
#define FIND(name) libcrypto->is_found &= (libcrypto->name = find(handle, &home, #name)) != NULL;
    PC_EACH_LIBCRYPTO_FUNCTION(FIND)
    libcrypto->get_rsa = find(handle, &home, "EVP_PKEY_get0_RSA");
    libcrypto->get_ec_key = find(handle, &home, "EVP_PKEY_get0_EC_KEY");
    if (handle != NULL)
        dlclose(handle);
}
