/* Lists a process's executable mappings, and searches each through /proc/PID/mem. */
#include "base/maps.h"
#include "codescan/safe_sequences.h"
#include "common/strings.h"
#include "scan/inputs.h"
#include "scan/search.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

static int add_if_executable(const struct pc_maps_entry *entry, void *context)
{
    struct process *process = context;

    /* The kernel emulates the three calls in [vsyscall], and nothing there runs. */
    if (!(entry->protection & PROT_EXEC) || strcmp(entry->name, "[vsyscall]") == 0)
        return 0;

    size_t i = process->count++;
    process->areas = pc_resize(process->areas, i + 1, sizeof *process->areas);
    process->mappings = pc_resize(process->mappings, i + 1, sizeof *process->mappings);
    process->areas[i] = (struct pc_area){
        .address = entry->start, .size = entry->end - entry->start, .file_offset = entry->offset};
    process->mappings[i] = (struct mapping){
        pc_format("%s", *entry->name != '\0' ? entry->name : "[anonymous]"), entry->inode};
    return 0;
}

/* Returns 0 or an errno. */
static int read_mappings(struct process *process)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/maps", process->pid);
    int cause = -pc_maps_for_each(path, add_if_executable, process);
    return cause == 0 && process->count == 0 ? ESRCH : cause;
}

/* The file gives only symbols and function starts. The bytes that are searched are in memory. */
static struct pc_file_view find_mapped_file(const struct process *process, size_t index)
{
    const struct pc_area *area = &process->areas[index];
    const struct mapping *mapping = &process->mappings[index];
    struct pc_file_view file = {0};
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

static void scan_mappings(struct pc_scan_report *report, const struct process *process, int memory)
{
    const struct pc_space space = {process->areas, process->count, .memory = memory};

    for (size_t i = 0; i < process->count; i++) {
        const struct pc_origin origin = {.path = process->mappings[i].name, .pid = process->pid};
        struct pc_file_view file = find_mapped_file(process, i);
        struct pc_symbol_tables tables = {.file = file.bytes, .size = file.size};
        const struct pc_area_search search = {
            report, &origin, &space, &tables,
            .is_guard = strcmp(origin.path, PC_SAFE_GUARD_MAPPING " (deleted)") == 0};

        pc_search_area(&search, &process->areas[i]);
        pc_symbol_tables_close(&tables);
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

void pc_scan_process(struct pc_scan_report *report, int pid)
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
