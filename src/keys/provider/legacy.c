#include "keys/provider/legacy.h"

#include "keys/scheme.h"

#include <dlfcn.h>
#include <openssl/err.h>

_Thread_local OSSL_CALLBACK **pc_legacy_probe;

/* Functions of the program's libcrypto, which may be another than ours. */
struct libcrypto {
    typeof(EVP_PKEY_CTX_new_from_name) *new_context;
    typeof(EVP_PKEY_CTX_free) *free_context;
    typeof(EVP_PKEY_fromdata_init) *start_import;
    typeof(EVP_PKEY_fromdata) *import;
    typeof(EVP_PKEY_free) *free_key;
    typeof(ERR_set_mark) *set_mark;
    typeof(ERR_pop_to_mark) *pop_to_mark;
    const void *(*accessor)(const EVP_PKEY *);
};

struct search {
    void *handle;
    Dl_info core;
    bool is_complete;
};

static void *find(struct search *search, const char *name)
{
    void *function = dlsym(search->handle != NULL ? search->handle : RTLD_DEFAULT, name);
    Dl_info home;

    if (dladdr(function, &home) == 0 || home.dli_fbase != search->core.dli_fbase)
        search->is_complete = false;
    return function;
}

static bool find_libcrypto(const struct pc_key_slot *slot, struct libcrypto *libcrypto)
{
    struct search search = {.is_complete = true};

    if (dladdr(slot->provider->core, &search.core) == 0)
        return false;
    /* This gives NULL if libcrypto is part of the executable, as in Node.js. */
    search.handle = dlopen(search.core.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    *libcrypto = (struct libcrypto){
        .new_context = find(&search, "EVP_PKEY_CTX_new_from_name"),
        .free_context = find(&search, "EVP_PKEY_CTX_free"),
        .start_import = find(&search, "EVP_PKEY_fromdata_init"),
        .import = find(&search, "EVP_PKEY_fromdata"),
        .free_key = find(&search, "EVP_PKEY_free"),
        .set_mark = find(&search, "ERR_set_mark"),
        .pop_to_mark = find(&search, "ERR_pop_to_mark"),
        .accessor =
            find(&search, slot->type == PC_KEY_EC ? "EVP_PKEY_get0_EC_KEY" : "EVP_PKEY_get0_RSA"),
    };
    if (search.handle != NULL)
        dlclose(search.handle);
    return search.is_complete;
}

bool pc_is_legacy_accessor(const struct pc_key_slot *slot, OSSL_CALLBACK *take)
{
    OSSL_FUNC_core_get_libctx_fn *get_library = OSSL_FUNC_core_get_libctx(
        pc_find_function(slot->provider->core, OSSL_FUNC_CORE_GET_LIBCTX));
    struct libcrypto libcrypto;
    OSSL_CALLBACK *passed = NULL;
    EVP_PKEY *probe = NULL;

    if (get_library == NULL || !find_libcrypto(slot, &libcrypto))
        return false;
    libcrypto.set_mark();
    EVP_PKEY_CTX *context =
        libcrypto.new_context((OSSL_LIB_CTX *)get_library(slot->provider->handle),
                              pc_key_type_names[slot->type], "provider=privcall");
    pc_legacy_probe = &passed;
    if (context != NULL && libcrypto.start_import(context) > 0 &&
        libcrypto.import(context, &probe, EVP_PKEY_PUBLIC_KEY, &(OSSL_PARAM)OSSL_PARAM_END) > 0)
        (void)libcrypto.accessor(probe);
    pc_legacy_probe = NULL;
    libcrypto.free_key(probe);
    libcrypto.free_context(context);
    libcrypto.pop_to_mark();
    return take == passed;
}
