/*
 * With no OPENSSL_CONF, `privcall run` keeps the openssl.cnf that the command's libcrypto reads. A
 * script or an interpreter may go on to load another libcrypto, with an openssl.cnf of its own.
 * Only the provider is there to see that.
 */
#pragma once

#include "keys/openssl/provider.h"

/*
 * False if `privcall run` made this program lose settings of its own. Any difference is reported on
 * standard error, since OpenSSL discards the errors of a provider that does not start.
 */
bool pc_assumed_config_fits(const struct pc_provider *provider);
