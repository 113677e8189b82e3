#include "status/openssh.h"

#include "base/macros.h"
#include "status/suspects.h"

#include <openssl/sha.h>
#include <string.h>
#include <sys/uio.h>

#define PREKEY_SIZE 16384
#define BLOCK_SIZE  16
#define KEY_SIZE    32

/* The last fields of OpenSSH's `struct sshkey`, since version 8.1. */
struct shielded_key {
    void *ciphertext;
    size_t size;
    void *prekey;
    size_t prekey_size;
};

/* Decrypts only the first block, which has the name of the key's type and no secret. */
static bool decrypt_start(pid_t pid, const struct shielded_key *key,
                          unsigned char start[BLOCK_SIZE])
{
    unsigned char prekey[PREKEY_SIZE], key_and_iv[SHA512_DIGEST_LENGTH];
    const struct iovec ours[] = {{start, BLOCK_SIZE}, {prekey, PREKEY_SIZE}};
    const struct iovec theirs[] = {{key->ciphertext, BLOCK_SIZE}, {key->prekey, PREKEY_SIZE}};

    if (process_vm_readv(pid, ours, 2, theirs, 2, 0) != BLOCK_SIZE + PREKEY_SIZE)
        return false;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool is_decrypted =
        cipher != NULL && SHA512(prekey, sizeof prekey, key_and_iv) != NULL &&
        EVP_DecryptInit(cipher, EVP_aes_256_ctr(), key_and_iv, key_and_iv + KEY_SIZE) &&
        EVP_DecryptUpdate(cipher, start, &(int){0}, start, BLOCK_SIZE);
    EVP_CIPHER_CTX_free(cipher);
    if (!is_decrypted)
        pc_seen.gap = "OpenSSL cannot decrypt with AES; check its installation";
    return is_decrypted;
}

/* Gives 0 for anything else, such as the handle of a security key, whose name starts with "sk-". */
static int algorithm_of(const unsigned char start[BLOCK_SIZE])
{
    static const struct {
        const char *name;
        int algorithm;
    } types[] = {
        {"ssh-rsa", EVP_PKEY_RSA},
        {"ecdsa-", EVP_PKEY_EC},
        {"ssh-ed25519", EVP_PKEY_ED25519},
        {"ssh-", PC_ANY_ALGORITHM},
    };

    for (size_t i = 0; i < PC_COUNT(types) && memcmp(start, "\0\0\0", 3) == 0; i++)
        if (memcmp(start + sizeof(uint32_t), types[i].name, strlen(types[i].name)) == 0)
            return types[i].algorithm;
    return 0;
}

void pc_find_openssh_keys(const struct pc_memory_piece *piece)
{
    const pid_t pid = piece->process->pid;
    unsigned char start[BLOCK_SIZE];
    struct shielded_key key;

    for (size_t at = 0; at + sizeof key <= piece->size; at += sizeof(void *)) {
        memcpy(&key, piece->bytes + at, sizeof key);
        if (key.prekey_size == PREKEY_SIZE && key.size % BLOCK_SIZE == 0 && key.size != 0 &&
            decrypt_start(pid, &key, start) && algorithm_of(start) != 0)
            pc_pids_add(&pc_see_key(algorithm_of(start), 0, (struct pc_span){0})->holders, pid);
    }
}
