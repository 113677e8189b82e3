/* Only the deprecated RAND_METHOD can replace libcrypto's generator without a provider. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "keys/vault/random.h"

#include <errno.h>
#include <openssl/rand.h>
#include <sys/random.h>

static int fill(unsigned char *bytes, int size)
{
    for (ssize_t done = 0; done < size;) {
        ssize_t count = getrandom(bytes + done, (size_t)(size - done), 0);
        if (count < 0 && errno != EINTR)
            return 0;
        done += count > 0 ? count : 0;
    }
    return 1;
}

bool pc_random_start(void)
{
    static const RAND_METHOD kernel = {.bytes = fill, .pseudorand = fill};

    return RAND_set_rand_method(&kernel);
}
