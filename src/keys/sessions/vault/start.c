/* Sets up the session vault. Its routines are in exchange.c, schedule.c and records.c. */
#include "keys/sessions/vault/failure.h"
#include "keys/sessions/vault/records.h"
#include "keys/sessions/vault/wrap.h"
#include "keys/vault/libcrypto.h"

PRIVCALL_DEFINE_SETUP(start)
{
    return pc_result_of(pc_libcrypto_start() && pc_wrap_start() && pc_records_start(),
                        "cannot start libcrypto in the vault");
}
