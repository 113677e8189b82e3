/* Finds the private key in a PEM or DER file, and decrypts it if need be. */
#pragma once

#include "keys/protocol.h"

#include <privcall/vault.h>

struct pc_der {
    unsigned char *data;
    long size;
    size_t capacity;
    bool was_encrypted;
};

/* `passphrase` may be NULL. Release `der` whatever the result. */
enum pc_reason pc_key_file_read(privcall_file file, const privcall_in *passphrase,
                                struct pc_der *der, struct pc_key_report *report);
void pc_der_release(struct pc_der *der);

/* Notes in the report what kind of key or file was refused, and gives `reason`. */
static inline enum pc_reason pc_refuse(struct pc_key_report *report, enum pc_reason reason,
                                       const char *name)
{
    __builtin_snprintf(report->name, sizeof report->name, "%s", name);
    return reason;
}
