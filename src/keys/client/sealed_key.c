/* Chooses the vault's routine for a job. */
#include "keys/client/sealed_key.h"

#include "key_vault.h"

#include <dlfcn.h>

/* To link to this function would tie the provider to one build of the library. */
static void stretch_timeout(uint32_t factor)
{
    void (*stretch)(uint32_t) = dlsym(RTLD_DEFAULT, "privcall_private_stretch_timeout");

    if (stretch != NULL)
        stretch(factor);
}

int pc_sealed_key_call(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    const struct pc_sealed_job *call = arguments;
    const struct pc_key_job *job = call->job;
    struct pc_span sealed = call->sealed;

    *job->size = call->room;
    if (call->action == PC_DERIVE)
        return key_vault_derive(vault, result, sealed.data, sealed.size, job->input.data,
                                job->input.size, job->output, job->size);
    if (call->action != PC_SIGN && call->action != PC_DECRYPT) {
        *result = PC_KEY_BAD_SCHEME;
        return 0;
    }
    if (job->scheme->is_slow)
        stretch_timeout(PC_SLOW_FACTOR);
    int err = (call->action == PC_SIGN ? key_vault_sign : key_vault_decrypt)(
        vault, result, sealed.data, sealed.size, job->scheme, sizeof *job->scheme, job->input.data,
        job->input.size, job->label.data, job->label.size, job->output, job->size);
    if (job->scheme->is_slow)
        stretch_timeout(1);
    return err;
}
