/* Writes and reads the record of static libraries, and compares them with those installed. */
#include "common/link_record.h"

#include "common/memory.h"
#include "common/strings.h"

#include <ar.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef PC_HAVE_LIBCRYPTO
#include <openssl/evp.h>
#endif

#define MARK        "PCLINKED"
#define SIZE_DIGITS 8
#define FOOTER_SIZE (SIZE_DIGITS + sizeof MARK - 1)
#define HASH_DIGITS 64
#define HEX_DIGITS  "0123456789abcdef"
#define NO_HASH     "-"
#define OUR_FOLDER  "lib/privcall/"

static const char *hash_of(struct pc_contents file)
{
#ifdef PC_HAVE_LIBCRYPTO
    unsigned char hash[HASH_DIGITS / 2];

    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    if (EVP_Q_digest(NULL, "SHA256", NULL, file.data, file.size, hash, NULL)) {
        char *text = pc_resize(NULL, HASH_DIGITS + 1, 1);

        for (size_t i = 0; i < sizeof hash; i++)
            snprintf(text + 2 * i, 3, "%02x", hash[i]);
        return text;
    }
#endif
    (void)file;
    return NO_HASH;
}

static bool is_system_library(const char *path)
{
    return (pc_starts_with(path, "/usr/lib") || pc_starts_with(path, "/lib") ||
            pc_starts_with(path, "/usr/local/lib")) &&
           !strstr(path, "/../");
}

/* No folder of the user's goes in, so that a build gives the same bytes anywhere. */
static const char *recorded_name(const char *path)
{
    if (pc_starts_with(path, pc_installed_path(OUR_FOLDER)))
        return pc_format(OUR_FOLDER "%s", path + strlen(pc_installed_path(OUR_FOLDER)));
    return is_system_library(path) ? path : basename(path);
}

struct pc_contents pc_with_link_record(struct pc_contents program, const struct pc_list *linked)
{
    const char *text = PC_VERSION "\n";

    for (size_t i = 0; i < linked->count; i++) {
        struct pc_contents file = pc_read_file(linked->items[i]);

        if (pc_starts_with(file.data, ARMAG) || pc_starts_with(file.data, "!<thin>"))
            text = pc_format("%s%s %s\n", text, hash_of(file),
                             pc_printable(recorded_name(linked->items[i])));
        free(file.data);
    }
    text = pc_format("%s%0*zx" MARK, text, SIZE_DIGITS, strlen(text));
    program.data = pc_resize(program.data, program.size + strlen(text) + 1, 1);
    memcpy(program.data + program.size, text, strlen(text) + 1);
    program.size += strlen(text);
    return program;
}

static bool read_library(const char *line, struct pc_library *library)
{
    size_t digits = strspn(line, HEX_DIGITS);

    if (pc_starts_with(line, NO_HASH " "))
        *library = (struct pc_library){line + sizeof NO_HASH, NULL};
    else if (digits == HASH_DIGITS && line[digits] == ' ')
        *library = (struct pc_library){line + digits + 1, pc_format("%.*s", HASH_DIGITS, line)};
    else
        return false;
    return true;
}

bool pc_read_link_record(const char *program, size_t size, struct pc_link_record *record)
{
    struct pc_list lines = {0};

    *record = (struct pc_link_record){0};
    if (size < FOOTER_SIZE || memcmp(program + size - strlen(MARK), MARK, strlen(MARK)) != 0)
        return true;

    const char *footer = program + size - FOOTER_SIZE;
    size_t length = strtoul(footer, NULL, 16); /* the mark ends the number */
    if (strspn(footer, HEX_DIGITS) != SIZE_DIGITS || length > size - FOOTER_SIZE ||
        memchr(footer - length, '\0', length))
        return false;
    pc_list_add_split(&lines, pc_format("%.*s", (int)length, footer - length), "\n");
    if (lines.count == 0)
        return false;
    record->privcall_version = pc_printable(lines.items[0]);
    record->libraries = pc_resize(NULL, lines.count, sizeof *record->libraries);
    for (size_t i = 1; i < lines.count; i++)
        if (!read_library(pc_printable(lines.items[i]),
                          &record->libraries[record->library_count++]))
            return false;
    return true;
}

/* The name comes from a file that may be a stranger's, so only library folders are read. */
enum pc_comparison pc_compare_with_this_machine(const struct pc_library *library)
{
    bool is_ours = pc_starts_with(library->name, OUR_FOLDER) && !strstr(library->name, "/../");
    const char *path = is_ours ? pc_installed_path(library->name) : library->name;
    struct stat status;

    if (!library->sha256 || !(is_ours || is_system_library(path)) || !pc_ends_with(path, ".a") ||
        stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, R_OK) != 0)
        return PC_NOT_COMPARED;

    struct pc_contents file = pc_read_file(path);
    const char *hash = hash_of(file);

    free(file.data);
    if (strcmp(hash, NO_HASH) == 0)
        return PC_NOT_COMPARED;
    return strcmp(hash, library->sha256) == 0 ? PC_SAME_HERE : PC_DIFFERS_HERE;
}
