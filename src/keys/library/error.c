#include "keys/library/error.h"

#include "base/error.h"

#include <errno.h>

int pc_library_result(int err, const struct pc_failure *failure)
{
    if (err == 0)
        return 0;
    return pc_fail(-err, "%s%s%s", pc_reason_texts[failure->reason],
                   failure->detail[0] != '\0' ? ": " : "", failure->detail);
}

int pc_library_check_call(const void *key, struct pc_span input, const void *output, size_t *len,
                          size_t *room)
{
    if (len == NULL)
        return pc_fail(EINVAL, "the output's length is NULL");
    *room = *len;
    *len = 0;
    if (key == NULL)
        return pc_fail(EINVAL, "the key or the secret is NULL");
    if ((input.data == NULL && input.size != 0) || (output == NULL && *room != 0))
        return pc_fail(EINVAL, "an input or an output is NULL, and yet has a length");
    return 0;
}
