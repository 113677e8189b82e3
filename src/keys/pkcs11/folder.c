/*
 * Reads each file when a search first needs it, and again once it has changed. A program may have
 * dropped root or entered a chroot by then, so what it can no longer read stays as it was.
 */
#include "keys/pkcs11/folder.h"

#include "keys/pkcs11/attributes.h"
#include "keys/pkcs11/library.h"
#include "keys/pkcs11/report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define MACHINE_FOLDER "/etc/privcall/pkcs11"
#define SUFFIX         ".pem"

/* One reading of a file. It outlasts the file, since the program may have handles to its objects.
 */
struct entry {
    LIST_ENTRY(entry) in_list;
    bool is_current;
    struct stat status;
    char *name;
    char *path;
    struct pc_bundle bundle;
    struct pc_token_key key; /* loaded only once a search could find it */
};

static LIST_HEAD(, entry) entries = LIST_HEAD_INITIALIZER(entries);
static char *folder;
static bool is_machine_wide;

bool pc_folder_open(void)
{
    const char *named = secure_getenv("PRIVCALL_PKCS11_DIR");

    is_machine_wide = named == NULL || named[0] == '\0';
    if (is_machine_wide)
        named = MACHINE_FOLDER;
    pc_report_to_syslog(is_machine_wide);
    /* A daemon leaves its working folder. */
    char *here = named[0] != '/' ? getcwd(NULL, 0) : NULL;
    int size =
        asprintf(&folder, "%s%s%s", here != NULL ? here : "", here != NULL ? "/" : "", named);
    free(here);
    return size >= 0;
}

static void free_entry(struct entry *entry)
{
    pc_key_free(entry->key.key);
    pc_bundle_clear(&entry->bundle);
    free(entry->name);
    free(entry->path);
    free(entry);
}

void pc_folder_close(void)
{
    pc_objects_destroy(0);
    for (struct entry *entry = LIST_FIRST(&entries), *next; entry != NULL; entry = next) {
        next = LIST_NEXT(entry, in_list);
        free_entry(entry);
    }
    LIST_INIT(&entries);
    free(folder);
}

static void retire(struct entry *entry)
{
    entry->is_current = false;
    pc_objects_hide(entry);
}

/* The text is wiped, since the file may hold a private key by mistake. */
static const char *read_bundle(int fd, struct entry *entry)
{
    if (fstat(fd, &entry->status) != 0)
        return strerror(errno);
    if (entry->status.st_size > PC_BUNDLE_SIZE_MAX)
        return "it is larger than the limit of 1 MiB";
    size_t room = (size_t)entry->status.st_size;
    char *text = malloc(room + 1);

    if (text == NULL)
        return strerror(ENOMEM);
    ssize_t size = TEMP_FAILURE_RETRY(read(fd, text, room));
    const char *problem =
        size < 0 ? strerror(errno)
                 : pc_bundle_parse(pc_module_library(), text, (size_t)size, &entry->bundle);
    explicit_bzero(text, room);
    free(text);
    return problem;
}

/* A link's user owns its file, and could have each other program wait for a service of its own. */
static const char *check_for_machine(const struct pc_link *link)
{
    if (!link->is_service)
        return "this folder takes only service links; make it with `privcall key link --service`";
    if (!pc_service_is_trusted(&link->service.address))
        return "this folder takes only links to root's key service, or to this user's own";
    return NULL;
}

/* The caller has filled in the status, which is checked first: opening can disturb a device. */
static const char *read_file(struct entry *entry)
{
    if (!S_ISREG(entry->status.st_mode))
        return "it is not a regular file";
    if (pc_module_library() == NULL)
        return strerror(ENOMEM);
    int fd = open(entry->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return strerror(errno);
    const char *problem = read_bundle(fd, entry);
    close(fd);
    return problem == NULL && is_machine_wide ? check_for_machine(&entry->bundle.link) : problem;
}

/* Reports a failure itself. The next search tries again. */
static bool load_key(struct entry *entry)
{
    struct pc_failure failure;

    if (entry->key.key != NULL)
        return true;
    if (pc_key_load_link(&entry->bundle.link, NULL, NULL, &entry->key.key, &failure) != 0) {
        pc_report_failure(entry->path, &failure);
        return false;
    }
    entry->key.path = entry->path;
    const char *problem =
        pc_add_key_pair(entry->name, &entry->key, entry->bundle.certificates[0], entry);
    if (problem == NULL)
        return true;
    pc_report_problem(entry->path, problem);
    pc_key_free(entry->key.key);
    entry->key.key = NULL;
    return false;
}

/* Takes `entry` over. A loaded key gives way only to one that loads, as in a server's reload. */
static struct entry *replace(struct entry *old, struct entry *entry)
{
    const char *problem = read_file(entry);

    if (problem != NULL)
        pc_report_problem(entry->path, problem);
    if (problem != NULL || (old != NULL && old->key.key != NULL && !load_key(entry))) {
        free_entry(entry);
        return old;
    }
    if (old != NULL)
        retire(old);
    entry->is_current = true;
    LIST_INSERT_HEAD(&entries, entry, in_list);
    problem = pc_add_certificates(entry->name, &entry->bundle, entry);
    if (problem != NULL)
        pc_report_problem(entry->path, problem);
    return entry;
}

static struct entry *find_current(const char *name)
{
    struct entry *entry = LIST_FIRST(&entries);

    while (entry != NULL && !(entry->is_current && strcmp(entry->name, name) == 0))
        entry = LIST_NEXT(entry, in_list);
    return entry;
}

static bool is_unchanged(const struct stat *old, const struct stat *now)
{
    return old->st_dev == now->st_dev && old->st_ino == now->st_ino &&
           old->st_size == now->st_size && old->st_ctim.tv_sec == now->st_ctim.tv_sec &&
           old->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

/* Takes `entry` over, which has only its name and path. Gives the current entry, or NULL. */
static struct entry *bring_up_to_date(struct entry *entry)
{
    struct entry *old = find_current(entry->name);
    struct stat other;

    if (stat(entry->path, &entry->status) == 0) {
        if (old == NULL || !is_unchanged(&old->status, &entry->status))
            return replace(old, entry);
    } else if (errno != ENOENT && errno != ENAMETOOLONG) {
        if (old == NULL)
            pc_report_problem(entry->path, strerror(errno));
    } else if (lstat(entry->path, &other) == 0) {
        pc_report_problem(entry->path, "it is a symbolic link to a file that does not exist");
    } else if (old != NULL && stat(folder, &other) == 0) {
        retire(old);
        old = NULL;
    }
    free_entry(entry);
    return old;
}

static void prepare_file(struct pc_span name, bool wants_key)
{
    struct entry *entry = calloc(1, sizeof *entry);

    if (entry == NULL)
        return;
    entry->name = strndup(name.data, name.size);
    if (entry->name == NULL || asprintf(&entry->path, "%s/%s" SUFFIX, folder, entry->name) < 0) {
        free(entry->name);
        free(entry);
        return;
    }
    entry = bring_up_to_date(entry);
    if (entry != NULL && wants_key)
        (void)load_key(entry);
}

/* Editors and atomic writes leave files whose names start with a dot. */
static int is_key_file(const struct dirent *file)
{
    size_t size = strlen(file->d_name);

    return file->d_name[0] != '.' && size > strlen(SUFFIX) &&
           strcmp(file->d_name + size - strlen(SUFFIX), SUFFIX) == 0;
}

/* Gives the number of files. Most machines have no folder of their own, which is no problem. */
static int list_files(struct dirent ***files)
{
    int count = scandir(folder, files, is_key_file, alphasort);
    bool is_expected =
        !LIST_EMPTY(&entries) || (is_machine_wide && (count == 0 || errno == ENOENT));

    if (count <= 0 && !is_expected)
        pc_report_problem(folder, count < 0 ? strerror(errno) : "it has no file named NAME.pem");
    if (count < 0)
        *files = NULL;
    return count > 0 ? count : 0;
}

bool pc_folder_has_files(void)
{
    struct dirent **files;

    if (!LIST_EMPTY(&entries))
        return true;
    int count = list_files(&files);
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
    return count != 0;
}

static void prepare_all(bool wants_keys)
{
    struct dirent **files;
    int count = list_files(&files);

    /* This notices the files that are gone. A new entry goes in at the head, behind the loop. */
    for (struct entry *each = LIST_FIRST(&entries); each != NULL; each = LIST_NEXT(each, in_list))
        if (each->is_current)
            prepare_file((struct pc_span){each->name, strlen(each->name)}, wants_keys);
    for (int i = 0; i < count; i++) {
        char *name = files[i]->d_name;

        name[strlen(name) - strlen(SUFFIX)] = '\0';
        if (find_current(name) == NULL)
            prepare_file((struct pc_span){name, strlen(name)}, wants_keys);
        free(files[i]);
    }
    free(files);
}

/* Only the part before a slash names the file, so no search leads out of the folder. */
static void prepare_named(const CK_ATTRIBUTE *label, bool wants_key)
{
    const char *name = label->pValue;

    if (label->ulValueLen == 0 || name[0] == '.' || name[0] == '/' || name[0] == '\0')
        return;
    const char *slash = memchr(name, '/', label->ulValueLen);
    prepare_file((struct pc_span){name, slash != NULL ? (size_t)(slash - name) : label->ulValueLen},
                 wants_key && slash == NULL);
}

static bool may_be(const CK_ATTRIBUTE *class, CK_OBJECT_CLASS wanted)
{
    return class == NULL || (class->ulValueLen == sizeof wanted &&
                             memcmp(class->pValue, &wanted, sizeof wanted) == 0);
}

void pc_folder_prepare(const CK_ATTRIBUTE *template, size_t count)
{
    const CK_ATTRIBUTE *class = pc_attribute_find(template, count, CKA_CLASS);
    const CK_ATTRIBUTE *label = pc_attribute_find(template, count, CKA_LABEL);
    bool wants_keys = may_be(class, CKO_PRIVATE_KEY) || may_be(class, CKO_PUBLIC_KEY);

    if (!wants_keys && !may_be(class, CKO_CERTIFICATE))
        return;
    if (label == NULL)
        label = pc_attribute_find(template, count, CKA_ID);
    /* The program may use libcrypto too, and would take our errors for its own. */
    ERR_set_mark();
    if (label != NULL)
        prepare_named(label, wants_keys);
    else
        prepare_all(wants_keys);
    ERR_pop_to_mark();
}
