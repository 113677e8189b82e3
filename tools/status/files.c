#include "status/files.h"

#include "common/memory.h"
#include "common/strings.h"
#include "status/keys.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <openssl/pem.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_NAME_BYTES (256U << 20)

struct named_file {
    const struct named_file *next;
    const char *path;
    pid_t pid;
};

static const struct named_file *files;

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void add_name(const unsigned char *start, size_t size, pid_t pid)
{
    static void *names;
    static size_t total_bytes;

    if (total_bytes > MAX_NAME_BYTES) {
        pc_seen.gap = "it holds too many names of files; use `privcall audit --pid` for each key";
        return;
    }
    char *path = pc_format("%.*s", (int)size, start);
    if (tfind(path, &names, compare) != NULL) {
        free(path);
        return;
    }
    (void)tsearch(path, &names, compare);
    struct named_file *file = pc_resize(NULL, 1, sizeof *file);
    *file = (struct named_file){files, path, pid};
    files = file;
    total_bytes += 4 * sizeof *file + size;
}

static bool is_in_path(unsigned char byte)
{
    return byte > ' ' && strchr("\"'<=", byte) == NULL;
}

/* These may be relative, or within a longer text. */
static void find_usual_names(const struct pc_memory_piece *piece)
{
    static const char *const endings[] = {".pem", ".crt", ".cert", ".cer", ".key"};
    const unsigned char *end = piece->bytes + piece->size;

    for (const unsigned char *dot = piece->bytes; (dot = memchr(dot, '.', (size_t)(end - dot)));
         dot++) {
        for (size_t i = 0; i < PC_COUNT(endings); i++) {
            size_t size = strlen(endings[i]);
            if ((size_t)(end - dot) <= size || memcmp(dot, endings[i], size) != 0 ||
                dot[size] == '.')
                continue;
            const unsigned char *start = dot;
            while (start > piece->bytes && dot - start < PATH_MAX && is_in_path(start[-1]))
                start--;
            add_name(start, (size_t)(dot - start) + size, piece->process->pid);
            /* What comes before a full path may only look like text. */
            if ((start = memchr(start, '/', (size_t)(dot - start))) != NULL)
                add_name(start, (size_t)(dot - start) + size, piece->process->pid);
        }
    }
}

/* A C string that is a full path may have any ending, and spaces. */
static void find_full_paths(const struct pc_memory_piece *piece)
{
    const unsigned char *end = piece->bytes + piece->size, *at = piece->bytes;

    for (const unsigned char *start; (start = memchr(at, '/', (size_t)(end - at))) != NULL;) {
        for (at = start; at < end && *at >= ' ';)
            at++;
        if (at < end && *at == '\0' && at - start < PATH_MAX)
            add_name(start, (size_t)(at - start), piece->process->pid);
    }
}

void pc_find_file_names(const struct pc_memory_piece *piece)
{
    find_usual_names(piece);
    find_full_paths(piece);
}

/* To read one of the kernel's files can have an effect. Most have no size, apart from these. */
static bool is_stored(int place)
{
    struct statfs system;

    return fstatfs(place, &system) == 0 && system.f_type != SYSFS_MAGIC &&
           system.f_type != PROC_SUPER_MAGIC;
}

/* The name is untrusted, and merely to open a device or a pipe can have an effect. */
static ssize_t read_regular_file(const struct named_file *file, char *text, size_t room)
{
    char path[2 * PATH_MAX];
    struct stat status;
    ssize_t size = -1;

    (void)snprintf(path, sizeof path, "/proc/%d/%s/%s", file->pid,
                   file->path[0] == '/' ? "root" : "cwd", file->path);
    int place = open(path, O_PATH | O_CLOEXEC);
    /* The process may have entered a chroot since it read the file. */
    if (place < 0 && (file->path[0] != '/' || (place = open(file->path, O_PATH | O_CLOEXEC)) < 0))
        return -1;
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", place);
    int fd = fstat(place, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                     (size_t)status.st_size <= room && is_stored(place)
                 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                 : -1;
    if (fd >= 0) {
        size = read(fd, text, room);
        close(fd);
    }
    close(place);
    return size;
}

/* The client library itself keeps the path of a file link. */
static bool is_target_of_link(const char *path)
{
    for (const struct pc_seen_link *link = pc_seen.links; link != NULL; link = link->next)
        if (pc_ends_with(link->path, path))
            return true;
    return false;
}

static int no_passphrase(char *passphrase, int room, int is_for_writing, void *argument)
{
    (void)passphrase, (void)room, (void)is_for_writing, (void)argument;
    return -1;
}

static bool has_plain_key(const char *text)
{
    for (const char *begin = text, *end; (begin = strstr(begin, "-----BEGIN ")) != NULL &&
                                         (end = strstr(begin, "-----END ")) != NULL;
         begin = end)
        if (memmem(end, strcspn(end, "\r\n"), "PRIVATE KEY", strlen("PRIVATE KEY")) != NULL &&
            memmem(begin, (size_t)(end - begin), "ENCRYPTED", strlen("ENCRYPTED")) == NULL &&
            !pc_ends_as_service_link((const unsigned char *)begin, (const unsigned char *)end))
            return true;
    return false;
}

static void look_at(const char *path, const char *text, int size)
{
    BIO *in = BIO_new_mem_buf(text, size);
    X509 *certificate = in != NULL ? PEM_read_bio_X509_AUX(in, NULL, no_passphrase, NULL) : NULL;

    BIO_free(in);
    if (certificate == NULL)
        return;
    struct pc_seen_key *key = pc_see_certificate(certificate);
    X509_free(certificate);
    if (!has_plain_key(text))
        key->has_own_file = true;
    else if (is_target_of_link(path))
        key->mixed_target = path;
    else
        key->mixed_file = path;
}

void pc_read_certificate_files(uint64_t deadline_ns)
{
    static char text[PC_KEY_FILE_MAX + 1];

    for (const struct named_file *file = files; pc_seen.links != NULL && file != NULL;
         file = file->next) {
        if (pc_is_too_late(deadline_ns))
            return;
        ssize_t size = read_regular_file(file, text, sizeof text - 1);
        if (size <= 0)
            continue;
        text[size] = '\0';
        if (strstr(text, "CERTIFICATE-----") != NULL)
            look_at(file->path, text, (int)size);
        explicit_bzero(text, (size_t)size);
    }
}
