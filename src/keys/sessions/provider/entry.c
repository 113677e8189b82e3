/*
 * The session provider's entry point. It opens its vault when the program makes its first SSL_CTX,
 * and so before a server forks. It must be the first provider: tools/run/openssl.cnf sees to that.
 */
#include "keys/sessions/provider/cipher.h"
#include "keys/sessions/provider/connection.h"
#include "keys/sessions/provider/groups.h"
#include "keys/sessions/provider/kdf.h"
#include "keys/sessions/provider/montgomery.h"
#include "keys/sessions/provider/policy.h"
#include "keys/sessions/provider/program.h"
#include "keys/sessions/provider/state.h"

#include <openssl/core_names.h>
#include <stdlib.h>
#include <string.h>

#define ALGORITHM(name, functions)                                                                 \
    {                                                                                              \
        name, PC_SESSIONS_PROPERTIES, functions, NULL                                              \
    }
#define MANAGER(name, ...) ALGORITHM(PC_OWN_NAME(name), pc_ephemeral_manager),

static const OSSL_ALGORITHM *query_operation(void *provider, int operation, int *ask_again)
{
    static OSSL_ALGORITHM managers[PC_GROUP_COUNT + PC_MONTGOMERY_COUNT + 1] = {
        PC_EACH_GROUP(MANAGER)};
    static const OSSL_ALGORITHM exchanges[] = {
        ALGORITHM(PC_EXCHANGE_NAME, pc_ephemeral_exchange),
        ALGORITHM("X25519", pc_montgomery_exchange),
        ALGORITHM("X448", pc_montgomery_exchange),
        {0},
    };

    *ask_again = 0;
    switch (operation) {
    case OSSL_OP_CIPHER:
        return pc_session_ciphers(provider);
    case OSSL_OP_KDF:
        return pc_session_kdfs(provider);
    case OSSL_OP_KEYMGMT:
        return pc_montgomery_add_managers(provider, managers);
    case OSSL_OP_KEYEXCH:
        return exchanges;
    case OSSL_OP_KEM:
        return pc_ephemeral_kems;
    default:
        return NULL;
    }
}

/* libssl asks for groups whenever it makes an SSL_CTX, and makes none if this fails. */
static int get_capabilities(void *provider, const char *name, OSSL_CALLBACK *callback,
                            void *argument)
{
    if (strcmp(name, "TLS-GROUP") != 0)
        return 1;
    if (provider != NULL && pc_program_find_libssl() && pc_is_in_libssl(callback))
        return !pc_session_vault_open() || pc_groups_offer(callback, argument);
    PC_EXPLAIN_ONCE(
        "a private or second copy of OpenSSL cannot be protected, so TLS through it is refused");
    return 0;
}

static int get_params(void *provider, OSSL_PARAM params[])
{
    OSSL_PARAM *name = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_NAME);
    OSSL_PARAM *status = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_STATUS);

    (void)provider;
    return (name == NULL || OSSL_PARAM_set_utf8_ptr(name, "privcall session vault")) &&
           (status == NULL || OSSL_PARAM_set_int(status, 1));
}

__attribute__((visibility("default"))) int OSSL_provider_init(const OSSL_CORE_HANDLE *handle,
                                                              const OSSL_DISPATCH *in,
                                                              const OSSL_DISPATCH **out,
                                                              void **provctx)
{
    static const OSSL_DISPATCH functions[] = {
        PC_FUNCTION(PROVIDER_TEARDOWN, free),
        PC_FUNCTION(PROVIDER_GET_PARAMS, get_params),
        PC_FUNCTION(PROVIDER_QUERY_OPERATION, query_operation),
        PC_FUNCTION(PROVIDER_GET_CAPABILITIES, get_capabilities),
        {0},
    };
    static const OSSL_DISPATCH refusal[] = {
        PC_FUNCTION(PROVIDER_GET_CAPABILITIES, get_capabilities), {0}};
    char *version = "";
    char *backend = "process";
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_CORE_VERSION, &version, 0),
                           OSSL_PARAM_utf8_ptr("backend", &backend, 0), OSSL_PARAM_END};

    if (!PC_FIND(in, CORE_GET_PARAMS, core_get_params)(handle, params))
        return 0;
    /* A second libcrypto, such as the key provider's own, reads the same configuration. */
    *out = refusal;
    *provctx = NULL;
    if (!pc_program_find_libcrypto(in, version))
        return 1;
    struct pc_sessions *provider = calloc(1, sizeof *provider);
    if (provider == NULL || !pc_policy_install()) {
        free(provider);
        return 0;
    }
    provider->library = (OSSL_LIB_CTX *)PC_FIND(in, CORE_GET_LIBCTX, core_get_libctx)(handle);
    pc_session_vault_choose(backend);
    pc_state_note_loaded();
    *out = functions;
    *provctx = provider;
    return 1;
}
