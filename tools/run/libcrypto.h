/* Which OpenSSL a command will use, as far as its executable shows. */
#pragma once

struct pc_command_libcrypto {
    /* As in OPENSSL_VERSION_NUMBER, or 0 if the command is not linked with a shared libcrypto. */
    unsigned long version;
    /* The folder of its openssl.cnf. Where the version is 0, this is that of our own libcrypto. */
    const char *folder;
};

struct pc_command_libcrypto pc_find_libcrypto(const char *command);
