#include "scan/process.h"

#include "codescan/safe_sequences.h"
#include "scan/files.h"
#include "scan/search.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct mapping {
    char *name;
    ino_t inode;
};

struct process {
    int pid;
    struct pc_area *areas;
    struct mapping *mappings; /* one for each area */
    size_t count;
};

static char *skip_word(char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* A line is: START-END RIGHTS OFFSET DEVICE INODE NAME */
static void add_if_executable(struct process *process, char *line)
{
    char *dash, *rights = skip_word(line), *offset = skip_word(rights);
    char *inode = skip_word(skip_word(offset)), *name = skip_word(inode);
    uint64_t start = strtoull(line, &dash, 16);

    name[strcspn(name, "\n")] = '\0';
    /* The kernel emulates the three calls in [vsyscall], and nothing there runs. */
    if (*dash != '-' || strlen(rights) < 3 || rights[2] != 'x' || strcmp(name, "[vsyscall]") == 0)
        return;

    size_t i = process->count++;
    process->areas = pc_scan_resize(process->areas, i + 1, sizeof *process->areas);
    process->mappings = pc_scan_resize(process->mappings, i + 1, sizeof *process->mappings);
    process->areas[i] = (struct pc_area){.address = start,
                                         .size = strtoull(dash + 1, NULL, 16) - start,
                                         .file_offset = strtoull(offset, NULL, 16)};
    process->mappings[i] = (struct mapping){pc_scan_copy(*name != '\0' ? name : "[anonymous]"),
                                            strtoull(inode, NULL, 10)};
}

/* Returns 0 or an errno. */
static int read_mappings(struct process *process)
{
    char path[64], *line = NULL;
    size_t room = 0;

    snprintf(path, sizeof path, "/proc/%d/maps", process->pid);
    FILE *maps = fopen(path, "re");
    if (maps == NULL)
        return errno;
    while (getline(&line, &room, maps) > 0)
        add_if_executable(process, line);

    int cause = feof(maps) ? 0 : errno;
    free(line);
    fclose(maps);
    return cause == 0 && process->count == 0 ? ESRCH : cause;
}

/* For symbols and function starts only. The bytes that count are those in memory. */
static struct pc_mapped_file find_mapped_file(const struct process *process, size_t index)
{
    const struct pc_area *area = &process->areas[index];
    const struct mapping *mapping = &process->mappings[index];
    struct pc_mapped_file file = {0};
    char path[PATH_MAX];

    if (mapping->name[0] != '/')
        return file;
    /* This finds even a deleted file, but only for root. */
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, process->pid,
             area->address, area->address + area->size);
    if (pc_map_file(&file, path) == 0)
        return file;
    snprintf(path, sizeof path, "/proc/%d/root%s", process->pid, mapping->name);
    if (pc_map_file(&file, path) == 0 && file.inode != mapping->inode)
        pc_unmap_file(&file);
    return file;
}

static void scan_mappings(struct pc_report *report, const struct process *process, int memory)
{
    const struct pc_space space = {process->areas, process->count, .memory = memory};

    for (size_t i = 0; i < process->count; i++) {
        const struct pc_origin origin = {.path = process->mappings[i].name, .pid = process->pid};
        struct pc_mapped_file file = find_mapped_file(process, i);
        struct pc_landmarks landmarks = {.file = file.bytes, .size = file.size};
        const struct pc_search search = {
            report, &origin, &space, &landmarks,
            .is_guard = strcmp(origin.path, PC_SAFE_GUARD_MAPPING " (deleted)") == 0};

        pc_search_area(&search, &process->areas[i]);
        pc_landmarks_close(&landmarks);
        pc_unmap_file(&file);
    }
    report->processes++;
}

static const char *explain(int cause)
{
    if (cause == ENOENT)
        return "there is no such process";
    if (cause == ESRCH)
        return "it has no memory: it has ended, or is a kernel thread";
    if (cause == EACCES || cause == EPERM)
        return "permission denied; it takes the right to trace the process, which root has";
    return strerror(cause);
}

void pc_scan_process(struct pc_report *report, int pid)
{
    struct process process = {.pid = pid};
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    int cause = memory < 0 ? errno : read_mappings(&process);

    if (cause == 0)
        scan_mappings(report, &process, memory);
    else
        pc_report_error(report, &(struct pc_origin){.path = path, .pid = pid}, "%s",
                        explain(cause));

    if (memory >= 0)
        close(memory);
    for (size_t i = 0; i < process.count; i++)
        free(process.mappings[i].name);
    free(process.mappings);
    free(process.areas);
}
