/* Walks folders, and maps each file that may hold code. */
#include "scan/inputs.h"

#include "base/error.h"
#include "scan/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <privcall/privcall.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int map_open_file(struct pc_file_view *file, int fd)
{
    struct stat status;
    char magic[SELFMAG] = {0};

    if (fstat(fd, &status) != 0 || (status.st_size > 0 && pread(fd, magic, sizeof magic, 0) < 0))
        return pc_fail_errno(errno, "cannot read it");
    /* Most files in a folder are of neither kind, and some of those cannot be mapped. */
    if (memcmp(magic, ELFMAG, SELFMAG) != 0 && memcmp(magic, "!<", 2) != 0)
        return pc_fail(ENOEXEC,
                       status.st_size == 0 ? "not an ELF file: it is empty" : "not an ELF file");

    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return pc_fail_errno(errno, "cannot map it");
    *file = (struct pc_file_view){bytes, (size_t)status.st_size, status.st_ino};
    return 0;
}

int pc_map_file(struct pc_file_view *file, const char *path)
{
    struct stat status;

    *file = (struct pc_file_view){0};
    if (stat(path, &status) != 0)
        return pc_fail_errno(errno, "cannot open it");
    if (!S_ISREG(status.st_mode))
        return pc_fail(ENOEXEC, "not a regular file");

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return pc_fail_errno(errno, "cannot open it");
    int err = map_open_file(file, fd);
    close(fd);
    return err;
}

void pc_unmap_file(struct pc_file_view *file)
{
    if (file->bytes != NULL)
        munmap((void *)file->bytes, file->size);
    *file = (struct pc_file_view){0};
}

static void scan_file(struct pc_scan_report *report, const char *path, bool was_named)
{
    struct pc_file_view file;
    int err = pc_map_file(&file, path);

    if (err == 0 && !pc_scan_contents(report, path, file.bytes, file.size))
        err = -ENOEXEC;
    if (err == 0)
        report->files++;
    else if (err == -ENOEXEC && !was_named)
        report->passed_over++;
    else
        pc_report_error(report, &(struct pc_origin){.path = path}, "%s", privcall_error());
    pc_unmap_file(&file);
}

static void report_unreachable(struct pc_scan_report *report, const char *path, int cause)
{
    pc_report_error(report, &(struct pc_origin){.path = path}, "cannot open it: %s",
                    strerror(cause));
}

static void visit(struct pc_scan_report *report, const FTSENT *entry)
{
    bool was_named = entry->fts_level == FTS_ROOTLEVEL;

    switch (entry->fts_info) {
    case FTS_D:
    case FTS_DP:
    case FTS_DC:
        break;
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        report_unreachable(report, entry->fts_path, entry->fts_errno);
        break;
    default:
        if (was_named || entry->fts_info == FTS_F)
            scan_file(report, entry->fts_path, was_named);
        else
            report->passed_over++;
    }
}

static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

void pc_scan_path(struct pc_scan_report *report, const char *path)
{
    char *const roots[] = {(char *)path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    const FTSENT *entry;

    if (tree == NULL) {
        report_unreachable(report, path, errno);
        return;
    }
    while ((errno = 0, entry = fts_read(tree)) != NULL) {
        visit(report, entry);
        pc_report_progress(report);
    }
    if (errno != 0)
        report_unreachable(report, path, errno);
    fts_close(tree);
}
