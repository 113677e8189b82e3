/* Only ever opened: its one routine is there to link in libcrypto and its default provider. */
#include <privcall/vault.h>

#include <errno.h>
#include <openssl/evp.h>

PRIVCALL_DEFINE(digest, privcall_in, message, privcall_out, digest)
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    size_t len;

    if (!EVP_Q_digest(NULL, "SHA256", NULL, message.data, message.len, bytes, &len))
        return -EIO;
    return privcall_put(digest, bytes, len);
}
