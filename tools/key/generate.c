/* `privcall key generate`: has a vault make a key, and write it to a new file. */
#include "keys/client/generate.h"

#include "base/macros.h"
#include "common/files.h"
#include "common/options.h"
#include "key/commands.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_TYPE "p-256"
#define KEY_MODE     0600

static const struct kind {
    const char *names; /* in small letters and digits alone */
    enum pc_key_type type;
    uint32_t bits;
} kinds[] = {
    {"p256 ec ecdsa ecp256 prime256v1 secp256r1 nistp256", PC_KEY_EC, 256},
    {"p384 ecp384 secp384r1 nistp384", PC_KEY_EC, 384},
    {"p521 ecp521 secp521r1 nistp521", PC_KEY_EC, 521},
    {"rsa2048", PC_KEY_RSA, 2048},
    {"rsa3072 rsa", PC_KEY_RSA, 3072},
    {"rsa4096", PC_KEY_RSA, 4096},
    {"ed25519", PC_KEY_ED25519, 0},
    {"ed448", PC_KEY_ED448, 0},
    {"x25519", PC_KEY_X25519, 0},
    {"x448", PC_KEY_X448, 0},
    {"mldsa44", PC_KEY_ML_DSA_44, 0},
    {"mldsa65 mldsa", PC_KEY_ML_DSA_65, 0},
    {"mldsa87", PC_KEY_ML_DSA_87, 0},
    {"mlkem512", PC_KEY_ML_KEM_512, 0},
    {"mlkem768 mlkem", PC_KEY_ML_KEM_768, 0},
    {"mlkem1024", PC_KEY_ML_KEM_1024, 0},
    {"slhdsasha2128s", PC_KEY_SLH_DSA_SHA2_128S, 0},
    {"slhdsasha2128f", PC_KEY_SLH_DSA_SHA2_128F, 0},
    {"slhdsasha2192s", PC_KEY_SLH_DSA_SHA2_192S, 0},
    {"slhdsasha2192f", PC_KEY_SLH_DSA_SHA2_192F, 0},
    {"slhdsasha2256s", PC_KEY_SLH_DSA_SHA2_256S, 0},
    {"slhdsasha2256f", PC_KEY_SLH_DSA_SHA2_256F, 0},
    {"slhdsashake128s", PC_KEY_SLH_DSA_SHAKE_128S, 0},
    {"slhdsashake128f", PC_KEY_SLH_DSA_SHAKE_128F, 0},
    {"slhdsashake192s", PC_KEY_SLH_DSA_SHAKE_192S, 0},
    {"slhdsashake192f", PC_KEY_SLH_DSA_SHAKE_192F, 0},
    {"slhdsashake256s", PC_KEY_SLH_DSA_SHAKE_256S, 0},
    {"slhdsashake256f", PC_KEY_SLH_DSA_SHAKE_256F, 0},
    {"sm2", PC_KEY_SM2, 0},
};

/* The file's name until it is whole, if it needs one. */
static char *volatile temporary;

static const struct kind *find_kind(const char *name)
{
    char *plain = pc_format("%s", name);
    char *end = plain;

    for (const char *next = name; *next != '\0'; next++)
        if (strchr("-_: ", *next) == NULL)
            *end++ = (char)tolower((unsigned char)*next);
    *end = '\0';
    for (size_t i = 0; i < PC_COUNT(kinds); i++)
        if (pc_is_among(plain, kinds[i].names)) {
            free(plain);
            return &kinds[i];
        }
    pc_stop_usage("cannot make a key of type `%s`; choose p-256, rsa-3072, ed25519 or another that "
                  "the help lists",
                  pc_printable(name));
}

static _Noreturn void refuse_to_overwrite(const char *path)
{
    errx(PC_EXIT_FAILED, "%s exists, and stays as it is; choose another name", path);
}

static void remove_temporary(void)
{
    if (temporary != NULL)
        unlink(temporary);
    temporary = NULL;
}

static void end_by_signal(int number)
{
    remove_temporary();
    signal(number, SIG_DFL);
    (void)raise(number);
}

/* A file with no name is gone however we end. Some file systems, such as NFS, have none. */
static int create_hidden(const char *folder)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, KEY_MODE);

    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    (void)atexit(remove_temporary);
    for (size_t i = 0; i < PC_COUNT(endings); i++)
        if (signal(endings[i], end_by_signal) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    temporary = pc_format("%s/.privcall-XXXXXX", folder);
    fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        temporary = NULL;
    return fd;
}

/* Some file systems, such as a shared folder of Windows, ignore modes. */
static void make_private(int fd, const char *path)
{
    struct stat status;

    if (fchmod(fd, KEY_MODE) != 0 || fstat(fd, &status) != 0 ||
        (status.st_mode & ALLPERMS) != KEY_MODE)
        errx(PC_EXIT_FAILED, "the file system cannot give %s the mode 0600; choose another place",
             path);
}

/* Unlike a rename, a link never replaces a file that has appeared meanwhile. */
static void publish(int fd, const char *folder, const char *path)
{
    char *source =
        temporary != NULL ? pc_format("%s", temporary) : pc_format("/proc/self/fd/%d", fd);

    if (fsync(fd) != 0 ||
        linkat(AT_FDCWD, source, AT_FDCWD, path, temporary != NULL ? 0 : AT_SYMLINK_FOLLOW) != 0) {
        if (errno == EEXIST)
            refuse_to_overwrite(path);
        err(PC_EXIT_FAILED, "cannot write %s", path);
    }
    free(source);
    remove_temporary();
    /* A folder that may be written but not read cannot be synced alone. */
    int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if ((parent >= 0 ? fsync(parent) : syncfs(fd)) != 0 && errno != EINVAL)
        err(PC_EXIT_FAILED, "wrote %s, but cannot sync its folder", path);
}

int pc_key_command_generate(const struct pc_key_arguments *arguments)
{
    const char *name = arguments->type != NULL ? arguments->type : DEFAULT_TYPE;
    const struct kind *kind = find_kind(name);
    const char *path = arguments->operand;
    const char *folder = pc_format("%s.", pc_folder_of(path));
    struct pc_failure failure;

    if (strcmp(path, "-") == 0)
        pc_stop_usage("a key goes only to a file; name one");
    if (lstat(path, &(struct stat){0}) == 0)
        refuse_to_overwrite(path);
    int fd = errno == ENOENT ? create_hidden(folder) : -1;
    if (fd < 0)
        err(PC_EXIT_FAILED, "cannot write %s", path);
    make_private(fd, path);
    if (pc_key_generate(kind->type, kind->bits, fd, &failure) != 0)
        errx(PC_EXIT_FAILED, "cannot make %s: %s: %s", path, pc_reason_texts[failure.reason],
             failure.detail[0] != '\0' ? failure.detail : name);
    publish(fd, folder, path);
    return PC_EXIT_OK;
}
