/* Finds a registry, checks who can write to it, and reads its entries. */
#include "keys/service/registry.h"

#include "base/text.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MACHINE_FOLDER "/etc/privcall"

#define SOCKET_NAME "/socket"
#define FOLDER_MAX  (PC_ADDRESS_SIZE - sizeof SOCKET_NAME)

void pc_make_public_folder(const char *path)
{
    mode_t mask = umask(0);

    if (mkdir(path, 0755) != 0 && errno != EEXIST)
        err(EXIT_FAILURE, "cannot make the folder %s", path);
    umask(mask);
}

static bool is_ours_alone(const struct stat *status)
{
    return status->st_uid == geteuid() && (status->st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static void check_folder(const char *folder)
{
    struct stat status;

    if (stat(folder, &status) != 0)
        err(EXIT_FAILURE, "cannot open the registry %s", folder);
    if (!S_ISDIR(status.st_mode))
        errx(EXIT_FAILURE, "the registry %s is not a folder", folder);
    if (status.st_uid != geteuid())
        errx(EXIT_FAILURE, "the registry %s belongs to user %u; run this as that user", folder,
             status.st_uid);
    if (!is_ours_alone(&status))
        errx(EXIT_FAILURE, "others can write to the registry %s; run `chmod go-w` on it", folder);
}

static void open_the_machines(struct pc_registry *registry, bool may_create)
{
    *registry =
        (struct pc_registry){true, PC_MACHINE_REGISTRY, PC_MACHINE_STATE, {0, PC_MACHINE_SOCKET}};
    if (geteuid() != 0)
        errx(EXIT_FAILURE, "the machine's registry is root's; run this as root, or name a "
                           "registry of your own with --registry");
    if (may_create) {
        pc_make_public_folder(MACHINE_FOLDER);
        pc_make_public_folder(PC_MACHINE_REGISTRY);
    }
    if (access(PC_MACHINE_REGISTRY, F_OK) == 0)
        check_folder(PC_MACHINE_REGISTRY);
}

static bool is_the_machines(const char *folder)
{
    struct stat one;
    struct stat other;

    return folder == NULL || strcmp(folder, PC_MACHINE_REGISTRY) == 0 ||
           (stat(folder, &one) == 0 && stat(PC_MACHINE_REGISTRY, &other) == 0 &&
            one.st_dev == other.st_dev && one.st_ino == other.st_ino);
}

void pc_registry_open(struct pc_registry *registry, const char *folder, bool may_create)
{
    if (is_the_machines(folder)) {
        open_the_machines(registry, may_create);
        return;
    }
    /* The name may come from a link, and goes into messages. */
    for (const char *each = folder; *each != '\0'; each++)
        if (pc_is_control(*each))
            errx(EXIT_FAILURE, "the registry's path has a control character");
    bool is_new = may_create && access(folder, F_OK) != 0;
    if (is_new)
        pc_make_public_folder(folder);
    check_folder(folder);
    char *full = realpath(folder, NULL);
    if (full == NULL)
        err(EXIT_FAILURE, "cannot find the full path of %s", folder);
    if (strlen(full) > FOLDER_MAX) {
        if (is_new)
            rmdir(full);
        errx(EXIT_FAILURE, "%s is longer than %zu bytes, which leaves no room for a socket's name",
             full, FOLDER_MAX);
    }
    *registry = (struct pc_registry){.address.user = geteuid()};
    (void)snprintf(registry->folder, PC_ADDRESS_SIZE, "%s", full);
    (void)snprintf(registry->state, PC_ADDRESS_SIZE, "%s/state", full);
    (void)snprintf(registry->address.path, PC_ADDRESS_SIZE, "%s" SOCKET_NAME, full);
    free(full);
}

void pc_id_format(const uint8_t id[PC_LINK_ID_SIZE], char text[PC_ID_TEXT_SIZE])
{
    for (size_t i = 0; i < PC_LINK_ID_SIZE; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", id[i]);
}

bool pc_id_parse(const char *text, uint8_t id[PC_LINK_ID_SIZE])
{
    size_t size = strspn(text, "0123456789abcdef");

    return size == PC_ID_TEXT_SIZE - 1 && text[size] == '\0' &&
           OPENSSL_hexstr2buf_ex(id, PC_LINK_ID_SIZE, NULL, text, '\0');
}

const char *pc_id_path(const char *folder, const uint8_t id[PC_LINK_ID_SIZE],
                       char path[PC_ID_PATH_SIZE])
{
    pc_id_format(id, stpcpy(stpcpy(path, folder), "/"));
    return path;
}

static const char *read_entry(int fd, struct pc_entry *entry)
{
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || !is_ours_alone(&status))
        return "it is not a file that only the registry's owner can write";
    ssize_t size = read(fd, entry->text, sizeof entry->text);
    return size < 0 ? strerror(errno) : pc_entry_parse(entry, (size_t)size);
}

int pc_registry_read(const struct pc_registry *registry, const uint8_t id[PC_LINK_ID_SIZE],
                     struct pc_entry *entry, struct pc_failure *failure)
{
    char path[PC_ID_PATH_SIZE];
    int fd = open(pc_id_path(registry->folder, id, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0 && errno == ENOENT)
        return pc_failed_with(failure, PC_KEY_LINK_UNKNOWN, "%s", path);
    const char *fault = fd < 0 ? strerror(errno) : read_entry(fd, entry);
    if (fd >= 0)
        close(fd);
    if (fault == NULL)
        return 0;
    return pc_failed_with(failure, PC_KEY_SERVICE_FAILED, "cannot use the entry %s: %s", path,
                          fault);
}
