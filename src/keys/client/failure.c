/* The text and the errno of each reason. */
#include "keys/client/failure.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *const pc_reason_texts[PC_KEY_REASON_COUNT] = {
    [PC_KEY_OK] = "no error",
    [PC_KEY_FILE_TOO_BIG] = "the key file is larger than the limit of 1 MiB",
    [PC_KEY_FILE_EMPTY] = "the key file is empty",
    [PC_KEY_NOT_FOUND] =
        "the key file holds no private key in PEM, DER, PKCS#12 or OpenSSH's format",
    [PC_KEY_IS_PUBLIC] = "the key file holds a public key; name the private one",
    [PC_KEY_IS_CERTIFICATE] = "the key file holds a certificate but no private key",
    [PC_KEY_IS_LINK] = "the key file is itself a link; name the real key",
    [PC_KEY_CUT_OFF] = "the key file is cut off; copy it again",
    [PC_KEY_DAMAGED] = "the key in the key file is damaged; copy it again",
    [PC_KEY_FORMAT_UNSUPPORTED] =
        "the key file's format is not supported; convert it to PEM or PKCS#12",
    [PC_KEY_CIPHER_UNSUPPORTED] =
        "the key file's encryption is obsolete or unknown; encrypt it again with AES",
    [PC_KEY_OLD_PKCS12] =
        "the PKCS#12 cipher is obsolete; use `openssl pkcs12 -legacy -nocerts -in OLD -out NEW`",
    [PC_KEY_TOO_MUCH_WORK] =
        "the key file needs over 10,000,000 iterations or 1,024 rounds; encrypt it with fewer",
    [PC_KEY_SEVERAL_KEYS] = "the key file holds several keys; export one to a file of its own",
    [PC_KEY_TYPE_UNSUPPORTED] =
        "the key's type or curve is not supported; use another, such as RSA, P-256 or Ed25519",
    [PC_KEY_SIZE_UNSUPPORTED] = "an RSA key must have 2048 to 16384 bits",
    [PC_KEY_NEEDS_PASSPHRASE] = "the key file is encrypted, and no passphrase was given",
    [PC_KEY_WRONG_PASSPHRASE] = "wrong passphrase for the key file",
    [PC_KEY_LOST] = "the vault that loaded this key is gone; load the key again",
    [PC_KEY_BAD_SCHEME] = "a linked key does not offer this operation or parameter",
    [PC_KEY_RAW_RSA] = "a linked key does not offer raw RSA, or anything that amounts to it",
    [PC_KEY_OLD_LIBCRYPTO] =
        "the key vault's libcrypto lacks this; build privcall with OpenSSL 3.5 or later",
    [PC_KEY_BAD_INPUT] = "the input does not fit the key, the padding or the digest",
    [PC_KEY_NO_MEMORY] = "out of memory; if the machine has swap, raise `ulimit -l`",
    [PC_KEY_FILE_MISSING] = "the key file does not exist",
    [PC_KEY_FILE_DENIED] = "this user has no permission to read the key file",
    [PC_KEY_FILE_UNREADABLE] = "the key file cannot be read",
    [PC_KEY_FILE_NOT_REGULAR] = "the key file is not a regular file",
    [PC_KEY_LINK_DAMAGED] = "the link file is damaged; make it again with `privcall key link`",
    [PC_KEY_LINK_TOO_NEW] = "the link file has a newer version; update privcall",
    [PC_KEY_VAULT_FAILED] = "the key vault failed",
    [PC_KEY_NOT_EXPORTABLE] = "the private part of a linked key cannot be exported",
    [PC_KEY_SET_UID] = "a set-uid or otherwise privileged program does not follow key links",
    [PC_KEY_MISMATCHED] = "the key's private and public parts do not match",
    [PC_KEY_EXCLUDED] = "OpenSSL's default properties exclude provider=privcall",
    [PC_KEY_PROGRAM_UNSUPPORTED] =
        "this program needs the private numbers, so it cannot use a key link",
    [PC_KEY_NOT_ASKED_FOR] = "a key link is not of the key type or structure that was asked for",
    [PC_KEY_SERVICE_DOWN] =
        "the key service cannot be reached; start it with `privcall enable` or `privcall serve`",
    [PC_KEY_SERVICE_IMPOSTOR] = "another user listens at the key service's address",
    [PC_KEY_SERVICE_FAILED] = "a request to the key service failed",
    [PC_KEY_SERVICE_BUSY] = "this user has reached one of the key service's limits",
    [PC_KEY_SERVICE_VERSION] =
        "the key service is of another version of privcall; restart it and this program",
    [PC_KEY_LINK_UNKNOWN] = "the key service does not know this link; it was revoked, or is forged",
    [PC_KEY_LINK_NOT_YOURS] = "this user may not load this link; link the key again with --user",
    [PC_KEY_SERVICE_REFUSED] =
        "a link to another user's key service needs `privcall run`, unless that user is root",
    [PC_KEY_PATH_UNSAFE] =
        "the key's path has a symbolic link that belongs neither to root nor to the key's owner",
    [PC_KEY_FILE_LINK_REFUSED] =
        "the machine-wide provider takes no file link; link with --service, or use `privcall run`",
    [PC_KEY_SECRET_IS_PEM] = "this is PEM, such as a private key or a link, and not a secret",
    [PC_KEY_SECRET_NOT_TEXT] =
        "a secret must be UTF-8 text with no invisible character, or 16, 32 or 64 random bytes",
    [PC_KEY_SECRET_NOT_FERNET] = "a Fernet key must be 32 bytes in base64, with nothing around it",
    [PC_KEY_SECRET_NOT_AES] =
        "an AES key must be 16 or 32 bytes in hex or base64, with nothing around it",
    [PC_KEY_SECRET_NOT_BASE64] = "what follows `base64:` is not a key in base64 on one line",
    [PC_KEY_SECRET_UNCLEAR] =
        "a line is too short or plain for a key, or has a space, : or #; use base64:KEY or # NOTE",
    [PC_KEY_SECRET_TOO_BIG] =
        "a secret may have at most 200 keys, of 1,024 bytes each and 9,600 together",
    [PC_KEY_MESSAGE_TOO_BIG] = "the message or its associated data is over the limit of 4 MiB",
    [PC_KEY_NOT_AUTHENTIC] = "the message is damaged, or none of the secret's keys made it",
    [PC_KEY_EXPIRED] = "the token has expired, or is from the future",
    [PC_KEY_NO_ROOM] = "the output needs more room",
    [PC_KEY_VARIABLE_UNSET] =
        "the environment variable is not set, or was wiped by an earlier load",
    [PC_KEY_INTERRUPTED] = "the wait for the key service was interrupted",
};

static int errno_of(enum pc_reason reason)
{
    switch (reason) {
    case PC_KEY_FILE_MISSING:
    case PC_KEY_VARIABLE_UNSET:
        return ENOENT;
    case PC_KEY_FILE_DENIED:
    case PC_KEY_LINK_NOT_YOURS:
    case PC_KEY_PATH_UNSAFE:
        return EACCES;
    case PC_KEY_FILE_TOO_BIG:
        return EFBIG;
    case PC_KEY_FILE_UNREADABLE:
    case PC_KEY_VAULT_FAILED:
    case PC_KEY_SERVICE_FAILED:
        return EIO;
    case PC_KEY_SERVICE_DOWN:
    case PC_KEY_SERVICE_IMPOSTOR:
        return ECONNREFUSED;
    case PC_KEY_SERVICE_BUSY:
        return EBUSY;
    case PC_KEY_LINK_UNKNOWN:
        return EKEYREVOKED;
    case PC_KEY_NEEDS_PASSPHRASE:
    case PC_KEY_WRONG_PASSPHRASE:
        return EKEYREJECTED;
    case PC_KEY_LOST:
        return EOWNERDEAD;
    case PC_KEY_NO_MEMORY:
        return ENOMEM;
    case PC_KEY_MESSAGE_TOO_BIG:
        return E2BIG;
    case PC_KEY_NOT_AUTHENTIC:
        return EBADMSG;
    case PC_KEY_EXPIRED:
        return EKEYEXPIRED;
    case PC_KEY_NO_ROOM:
        return ENOSPC;
    case PC_KEY_INTERRUPTED:
        return EINTR;
    default:
        return EINVAL;
    }
}

int pc_failed(struct pc_failure *failure, enum pc_reason reason)
{
    failure->reason = reason < PC_KEY_REASON_COUNT ? reason : PC_KEY_VAULT_FAILED;
    failure->detail[0] = '\0';
    return -errno_of(failure->reason);
}

int pc_failed_with(struct pc_failure *failure, enum pc_reason reason, const char *format, ...)
{
    int err = pc_failed(failure, reason);
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(failure->detail, sizeof failure->detail, format, arguments);
    va_end(arguments);
    pc_replace_controls(failure->detail); /* it may quote a path */
    return err;
}

int pc_failed_to_open(struct pc_failure *failure, const char *path)
{
    if (errno == ENOENT)
        return pc_failed_with(failure, PC_KEY_FILE_MISSING, "%s", path);
    if (errno == EACCES)
        return pc_failed_with(failure, PC_KEY_FILE_DENIED, "%s", path);
    return pc_failed_with(failure, PC_KEY_FILE_UNREADABLE, "%s: %s", path, strerror(errno));
}
