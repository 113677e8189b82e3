/* `privcall key link`: checks a key in a vault, and writes the file that stands in for it. */
#include "common/secret_file.h"
#include "common/strings.h"
#include "key/commands.h"
#include "key/entries.h"
#include "key/link_file.h"
#include "key/paths.h"
#include "key/service_link.h"
#include "keys/client/secret.h"
#include "keys/openssl/key_pair.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool ask_passphrase(void *file, char *passphrase, size_t room, size_t *size)
{
    passphrase[0] = '\0';
    if (file != NULL) {
        pc_read_passphrase_file(file, passphrase, room, PC_EXIT_FAILED);
    } else {
        int terminal = open("/dev/tty", O_RDWR);
        if (terminal < 0)
            errx(PC_EXIT_FAILED, "the key file is encrypted, and there is no terminal to ask for "
                                 "its passphrase; use --passphrase-file");
        close(terminal);
        if (EVP_read_pw_string(passphrase, (int)room - 1, "Passphrase of the key: ", 0) != 0)
            return false;
    }
    *size = strlen(passphrase);
    return true;
}

/* A secret's first byte may happen to be that of DER, so a damaged key may be a secret too. */
static bool is_secret(const char *path, enum pc_reason why_no_key)
{
    struct privcall_secret *secret;
    struct pc_failure failure;

    if (why_no_key != PC_KEY_NOT_FOUND && why_no_key != PC_KEY_CUT_OFF &&
        why_no_key != PC_KEY_DAMAGED)
        return false;
    bool is_loaded = pc_secret_load(path, NULL, PRIVCALL_HMAC, &secret, &failure) == 0;
    bool is_unclear =
        is_loaded ? pc_secret_is_unclear(secret) : failure.reason == PC_KEY_SECRET_UNCLEAR;
    pc_secret_free(secret);
    if (is_unclear)
        warnx("%s cannot be taken for a secret, since %s", pc_printable(path),
              pc_reason_texts[PC_KEY_SECRET_UNCLEAR]);
    if (!is_loaded || is_unclear)
        return false;
    printf("%s holds a secret for HMAC, Fernet or AES-GCM, and no private key.\n",
           pc_printable(path));
    return true;
}

static void check_key(const char *path, const char *passphrase_file)
{
    struct pc_link link = {0};
    struct pc_failure failure;

    (void)snprintf(link.path, sizeof link.path, "%s", path);
    struct pc_key_pair *key =
        pc_key_pair_load(NULL, &link, ask_passphrase, (void *)passphrase_file, &failure);
    bool works = key != NULL && pc_key_pair_check(NULL, key, &failure) == 0;
    if (works && pc_key_describe(key->private_half)->came_with_certificate)
        warnx("warning: %s also holds a certificate. A program that reads it from there reads the "
              "key too; give the certificate a file of its own",
              path);
    pc_key_pair_release(key);
    if (!works && !is_secret(path, failure.reason))
        errx(PC_EXIT_FAILED, "%s: %s", pc_reason_texts[failure.reason],
             failure.detail[0] != '\0' ? failure.detail : path);
}

static bool names_a_descriptor(const char *path)
{
    return pc_starts_with(path, "/dev/stdin") || pc_starts_with(path, "/dev/fd/") ||
           pc_starts_with(path, "/proc/self/") || pc_starts_with(path, "/proc/thread-self/");
}

static void write_file_link(const char *key, const char *path)
{
    char text[PC_LINK_TEXT_MAX];
    struct stat status;
    size_t size = pc_link_format(key, text);

    if (size == 0)
        errx(PC_EXIT_FAILED, "out of memory");
    if (stat(key, &status) != 0)
        err(PC_EXIT_FAILED, "cannot read %s", key);
    /* The link gets the key file's mode, since PostgreSQL refuses a key that others can read. */
    pc_link_file_write(path, text, size, status.st_mode & 0644);
}

int pc_key_command_link(const struct pc_key_arguments *arguments)
{
    const char *key = pc_make_absolute(arguments->operand);
    struct pc_link old = {0};
    struct pc_registry registry;

    if (names_a_descriptor(key))
        errx(PC_EXIT_FAILED, "%s means another file in each program; name the key's own path", key);
    if (strlen(key) >= PC_LINK_PATH_SIZE)
        errx(PC_EXIT_FAILED, "the key's full path is longer than the limit of %d bytes",
             PC_LINK_PATH_SIZE - 1);
    /* A limit on file sizes is an error like any other. */
    signal(SIGXFSZ, SIG_IGN);

    /* All else is checked before anyone types a passphrase. */
    (void)pc_link_file_check(arguments->output, &old);
    if (arguments->is_service) {
        pc_service_link_check(key, arguments);
        pc_registry_open(&registry, arguments->registry, true);
    }
    check_key(key, arguments->passphrase_file);
    if (!arguments->is_service)
        write_file_link(key, arguments->output);
    else if (pc_service_link_write(&registry, key, arguments, &old))
        return PC_EXIT_OK;
    if (old.is_service)
        pc_warn_of_replaced_link(&old.service);
    return PC_EXIT_OK;
}
