/* What the kinds of signature share. */
#pragma once

#include "keys/openssl/operation.h"

/* From OpenSSL 3.4 on. Earlier versions pass over functions that they do not know. */
#ifndef OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT
#define OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT   27
#define OSSL_FUNC_SIGNATURE_VERIFY_MESSAGE_INIT 30
#endif

OSSL_FUNC_signature_verify_init_fn pc_verify_init, pc_verify_message_init;
OSSL_FUNC_signature_verify_fn pc_verify;
OSSL_FUNC_signature_verify_recover_init_fn pc_verify_recover_init;
OSSL_FUNC_signature_verify_recover_fn pc_verify_recover;
OSSL_FUNC_signature_digest_verify_init_fn pc_digest_verify_init;
OSSL_FUNC_signature_digest_verify_update_fn pc_digest_verify_update;
OSSL_FUNC_signature_digest_verify_final_fn pc_digest_verify_final;
OSSL_FUNC_signature_digest_verify_fn pc_digest_verify;

/* For keys that sign a digest. */
OSSL_FUNC_signature_sign_init_fn pc_sign_init;
OSSL_FUNC_signature_sign_fn pc_sign;
OSSL_FUNC_signature_digest_sign_update_fn pc_digest_sign_update;
OSSL_FUNC_signature_digest_sign_final_fn pc_digest_sign_final;
/* Starts the operation's own hash, with the digest that the plain context names. */
int pc_start_hash(struct pc_operation *operation, const OSSL_PARAM params[]);

extern const OSSL_DISPATCH pc_digest_signature_functions[], pc_message_signature_functions[],
    pc_sm2_signature_functions[];
