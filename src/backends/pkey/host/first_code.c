/* Cleans the code that the program has when its first vault opens, while it is still trusted. */
#include "backends/pkey/host/host.h"

#include "base/maps.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_HALF (1UL << 63)

typedef int code_visitor(const struct pc_maps_entry *mapping);

struct walk {
    code_visitor *visit;
    bool has_failed;
};

static int visit_if_code(const struct pc_maps_entry *mapping, void *context)
{
    struct walk *walk = context;

    if ((mapping->protection & PROT_EXEC) == 0 || mapping->start >= KERNEL_HALF)
        return 0;
    int err = mapping->protection == (PROT_READ | PROT_EXEC) && !mapping->is_shared
                  ? walk->visit(mapping)
                  : pc_fail(ENOTSUP, "code that is writable, shared or unreadable cannot be "
                                     "scanned; use the process back end");
    walk->has_failed = err != 0;
    return err == 0
               ? 0
               : pc_fail(-err, "%s at %#lx: %s", mapping->name[0] ? mapping->name : "the memory",
                         mapping->start, privcall_error());
}

static int for_each_code_mapping(code_visitor *visit)
{
    struct walk walk = {.visit = visit};
    int err = pc_maps_for_each("/proc/self/maps", visit_if_code, &walk);

    return err == 0 || walk.has_failed ? err : pc_fail_errno(-err, "cannot read /proc/self/maps");
}

/* Replaces the pages with a private copy in one step, since other threads may be running there. */
static int place_whole(const struct pc_code *code)
{
    struct pc_code copy;

    int err = pc_code_allocate(&copy, code->address, code->size);
    if (err != 0)
        return err;
    memcpy(copy.bytes, code->bytes, code->size);
    /* Not through libc, whose own pages these may be, with hooks that lead to the guard. */
    long result = PC_SYSCALL(SYS_mprotect, copy.bytes, copy.size, PROT_READ | PROT_EXEC);
    if (result == 0)
        result = PC_SYSCALL(SYS_mremap, copy.bytes, copy.size, copy.size,
                            MREMAP_MAYMOVE | MREMAP_FIXED, code->address);
    if (!pc_is_errno(result))
        return 0;
    pc_code_free(&copy);
    return pc_fail_errno((int)-result, "cannot replace the code");
}

/* Replaces only the pages that differ. The rest stay shared with all that map the file. */
int pc_first_code_place_changes(const struct pc_code *code)
{
    int err = 0;

    if (PC_SYSCALL(SYS_madvise, code->address, code->size, MADV_POPULATE_READ) != 0)
        return place_whole(code); /* addresses that were only reserved */
    for (size_t at = 0; at < code->size && err == 0; at += PC_PAGE_SIZE)
        if (memcmp(code->bytes + at, pc_pointer_to(code->address + at), PC_PAGE_SIZE) != 0)
            err =
                place_whole(&(struct pc_code){code->bytes + at, PC_PAGE_SIZE, code->address + at});
    return err;
}

/* A private mapping follows its file, so code that a user can write must become a copy. */
static bool is_unchangeable(const struct pc_maps_entry *mapping, int file)
{
    struct stat status;

    if (mapping->name[0] != '/')
        return true;
    return fstat(file, &status) == 0 && status.st_uid == 0 &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static bool holds_the_same_bytes(const struct pc_object_file *file,
                                 const struct pc_maps_entry *mapping)
{
    size_t size = mapping->end - mapping->start;

    return file->object.file != NULL && mapping->offset + size <= pc_page_up(file->size) &&
           memcmp((char *)file->bytes + mapping->offset, pc_pointer_to(mapping->start), size) == 0;
}

/* Only a file has the sections that tell constants from code, but it may be gone or replaced. */
static int rewrite_mapping(const struct pc_maps_entry *mapping, int descriptor,
                           pc_place_function *place)
{
    size_t size = mapping->end - mapping->start;
    struct dl_phdr_info info;
    struct pc_object_file file;
    struct pc_object loaded;
    int err;

    if (!pc_find_loaded_object(mapping->start, &info))
        return pc_code_clean(NULL, 0, mapping->start, size, place);
    pc_object_file_open(&file, descriptor);
    if (holds_the_same_bytes(&file, mapping)) {
        err = pc_code_clean(&file.object, info.dlpi_addr, mapping->start, size, place);
    } else if ((err = pc_object_open_loaded(&loaded, &info)) == 0) {
        err = pc_code_clean(&loaded, info.dlpi_addr, mapping->start, size, place);
        pc_object_close(&loaded);
    }
    pc_object_file_close(&file);
    return err;
}

static int clean(const struct pc_maps_entry *mapping)
{
    struct pc_code code = {pc_pointer_to(mapping->start), mapping->end - mapping->start,
                           mapping->start};
    int file =
        mapping->name[0] == '/' ? open(mapping->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    bool may_stay = is_unchangeable(mapping, file);
    int err = 0;

    if (pc_find_unsafe(code.bytes, code.size, 0, code.address) != code.size)
        err = rewrite_mapping(mapping, file, may_stay ? pc_first_code_place_changes : place_whole);
    else if (!may_stay)
        err = place_whole(&code);
    if (file >= 0)
        close(file);
    return err;
}

static int check(const struct pc_maps_entry *mapping)
{
    return pc_code_check_runtime(mapping->start, mapping->end - mapping->start);
}

int pc_first_code_check(void)
{
    return for_each_code_mapping(check);
}

int pc_first_code_clean(void)
{
    return for_each_code_mapping(clean);
}

/* The filter is installed at most once, so these are never reset. */
static uintptr_t sites[PC_MAX_SITES];
static size_t site_count;

static int add_sites(uintptr_t start, uintptr_t end)
{
    static const unsigned char second_bytes[] = {0x05, 0x34, 0x80}; /* see pc_enters_kernel() */

    for (size_t i = 0; i < sizeof second_bytes; i++) {
        for (uintptr_t at = start; ++at < end;) {
            at = (uintptr_t)memchr(pc_pointer_to(at), second_bytes[i], end - at);
            if (at == 0)
                break;
            if (!pc_enters_kernel(pc_pointer_to(at - 1)))
                continue;
            if (site_count == PC_MAX_SITES)
                return pc_fail(E2BIG, "the program's code has over %d places that enter the kernel",
                               PC_MAX_SITES);
            sites[site_count++] = at + 1;
        }
    }
    return 0;
}

/*
 * Scans the code a last time, also across its boundary with the mapping before. Then tells the
 * guard of it, and lists its system calls for the filter.
 */
static int verify_and_list(const struct pc_maps_entry *mapping)
{
    static uintptr_t last_end;
    uintptr_t start = mapping->start - (mapping->start == last_end ? PC_PAGE_SIZE : 0);
    const unsigned char *bytes = pc_pointer_to(start);
    size_t size = mapping->end - start;

    if (mapping->start == pc_arena_start)
        return 0;
    if (pc_find_unsafe(bytes, size, 0, start) != size)
        return pc_fail(ENOTSUP, "a WRPKRU or XRSTOR is left; no thread may load code meanwhile");
    if (PC_GUARD_CALL(PC_SERVICE_ADD_CODE, mapping->start, mapping->end - mapping->start) != 0)
        return pc_fail(E2BIG, "the program's code is too large, or in too many pieces");
    last_end = mapping->end;
    return add_sites(mapping->start - (start != mapping->start), mapping->end);
}

int pc_first_code_filter(uint64_t cookie)
{
    int err = for_each_code_mapping(verify_and_list);

    return err != 0 ? err : pc_filter_install(cookie, sites, site_count);
}
