/* The small functions that the provider's algorithms share. */
#include "keys/openssl/provider.h"

#include <stdarg.h>

static void set_error(const struct pc_provider *provider, uint32_t reason, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    provider->new_error(provider->handle);
    provider->set_error(provider->handle, reason, format, arguments);
    va_end(arguments);
}

int pc_raise_reason(const struct pc_provider *provider, enum pc_reason reason, const char *detail)
{
    set_error(provider, reason, detail != NULL && detail[0] != '\0' ? "%s" : NULL, detail);
    return 0;
}

int pc_raise(const struct pc_provider *provider, const struct pc_failure *failure)
{
    return pc_raise_reason(provider, failure->reason, failure->detail);
}

void *pc_codec_new(void *provider)
{
    return provider;
}

void pc_codec_free(void *provider)
{
    (void)provider;
}
