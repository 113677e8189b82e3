/* The code that the program has when its first vault opens. The program is still trusted then. */
#include "backends/pkey/host/code.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_HALF (1UL << 63)

struct mapping {
    uintptr_t start, end;
    size_t offset;
    const char *access;
    const char *name;
};

static struct mapping parse(char *line)
{
    struct mapping mapping;

    mapping.start = strtoul(line, &line, 16);
    mapping.end = strtoul(line + 1, &line, 16);
    mapping.access = line + 1;
    mapping.offset = strtoul(line + 6, &line, 16);
    for (int field = 0; field < 2; field++) /* the device and the inode */
        line += 1 + strcspn(line + 1, " ");
    mapping.name = line + strspn(line, " ");
    return mapping;
}

/* The list is read whole first, since `visit` may change it. */
static int for_each_executable(int (*visit)(const struct mapping *, void *), void *context)
{
    FILE *file = fopen("/proc/self/maps", "re");
    char *text = NULL, *rest = NULL;
    int err = 0;

    if (file == NULL || getdelim(&text, &(size_t){0}, '\0', file) <= 0 || !feof(file))
        err = pc_fail_errno(errno, "cannot read /proc/self/maps");
    if (file != NULL)
        (void)fclose(file);
    for (char *line; err == 0 && (line = strtok_r(rest ? NULL : text, "\n", &rest)) != NULL;) {
        struct mapping mapping = parse(line);
        if (mapping.access[2] != 'x' || mapping.start >= KERNEL_HALF)
            continue;
        err = strncmp(mapping.access, "r-xp", 4) == 0
                  ? visit(&mapping, context)
                  : pc_fail(ENOTSUP, "code that is writable, shared or unreadable cannot be "
                                     "scanned; use the process back end");
        if (err != 0)
            pc_fail(-err, "%s at %#lx: %s", mapping.name[0] ? mapping.name : "the memory",
                    mapping.start, privcall_error());
    }
    free(text);
    return err;
}

/* In one step, since other threads may be running there. */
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

/* The other pages stay shared with every process that maps the file. */
int pc_first_code_place_changes(const struct pc_code *code)
{
    int err = 0;

    if (PC_SYSCALL(SYS_madvise, code->address, code->size, MADV_POPULATE_READ) != 0)
        return place_whole(code); /* addresses that were only reserved */
    for (size_t at = 0; at < code->size && err == 0; at += PC_PAGE)
        if (memcmp(code->bytes + at, pc_pointer_to(code->address + at), PC_PAGE) != 0)
            err = place_whole(&(struct pc_code){code->bytes + at, PC_PAGE, code->address + at});
    return err;
}

/* A private mapping follows its file, so code that a user can write must become a copy. */
static bool is_unchangeable(const struct mapping *mapping, int file)
{
    struct stat status;

    if (mapping->name[0] != '/')
        return true;
    return fstat(file, &status) == 0 && status.st_uid == 0 &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

struct search {
    uintptr_t address;
    struct dl_phdr_info object;
};

static int match_object(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;

    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && search->address >= pc_page_down(start) &&
            search->address < start + segment->p_memsz) {
            search->object = *object;
            return 1;
        }
    }
    return 0;
}

static bool holds_the_same_bytes(const struct pc_mapped_file *file, const struct mapping *mapping)
{
    size_t size = mapping->end - mapping->start;

    return file->is_module && mapping->offset + size <= pc_page_up(file->size) &&
           memcmp((char *)file->bytes + mapping->offset, pc_pointer_to(mapping->start), size) == 0;
}

/* Only a file has the sections that tell constants from code, but it may be gone or replaced. */
static int rewrite_mapping(const struct mapping *mapping, int descriptor, pc_place_function *place)
{
    struct search search = {.address = mapping->start};
    size_t size = mapping->end - mapping->start;
    struct pc_mapped_file file;
    struct pc_module loaded;
    int err;

    if (dl_iterate_phdr(match_object, &search) == 0)
        return pc_code_clean(NULL, 0, mapping->start, size, place);
    pc_mapped_file_open(&file, descriptor);
    if (holds_the_same_bytes(&file, mapping)) {
        err = pc_code_clean(&file.module, search.object.dlpi_addr, mapping->start, size, place);
    } else if ((err = pc_module_open_loaded(&loaded, &search.object)) == 0) {
        err = pc_code_clean(&loaded, search.object.dlpi_addr, mapping->start, size, place);
        pc_module_close(&loaded);
    }
    pc_mapped_file_close(&file);
    return err;
}

static int clean(const struct mapping *mapping, void *context)
{
    struct pc_code code = {pc_pointer_to(mapping->start), mapping->end - mapping->start,
                           mapping->start};
    int file =
        mapping->name[0] == '/' ? open(mapping->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    bool may_stay = is_unchangeable(mapping, file);
    int err = 0;

    (void)context;
    if (pc_find_unsafe(code.bytes, code.size, 0, code.address) != code.size)
        err = rewrite_mapping(mapping, file, may_stay ? pc_first_code_place_changes : place_whole);
    else if (!may_stay)
        err = place_whole(&code);
    if (file >= 0)
        close(file);
    return err;
}

static int check(const struct mapping *mapping, void *context)
{
    (void)context;
    return pc_code_check_runtime(mapping->start, mapping->end - mapping->start);
}

int pc_first_code_check(void)
{
    return for_each_executable(check, NULL);
}

int pc_first_code_clean(void)
{
    return for_each_executable(clean, NULL);
}

struct survey {
    uintptr_t *sites;
    size_t count;
    uintptr_t last_end;
};

static int add_sites(struct survey *survey, uintptr_t start, uintptr_t end)
{
    static const unsigned char second_bytes[] = {0x05, 0x34, 0x80};

    for (size_t i = 0; i < sizeof second_bytes; i++) {
        for (uintptr_t at = start; ++at < end;) {
            at = (uintptr_t)memchr(pc_pointer_to(at), second_bytes[i], end - at);
            if (at == 0)
                break;
            if (!pc_enters_kernel(pc_pointer_to(at - 1)))
                continue;
            if (survey->count == PC_MAX_SITES)
                return pc_fail(E2BIG, "the program's code has over %d places that enter the kernel",
                               PC_MAX_SITES);
            survey->sites[survey->count++] = at + 1;
        }
    }
    return 0;
}

/* The last word on all the code, and on each seam between two mappings of it. */
static int survey_mapping(const struct mapping *mapping, void *context)
{
    struct survey *survey = context;
    uintptr_t start = mapping->start - (mapping->start == survey->last_end ? PC_PAGE : 0);
    const unsigned char *bytes = pc_pointer_to(start);
    size_t size = mapping->end - start;

    if (mapping->start == pc_arena_start)
        return 0;
    if (pc_find_unsafe(bytes, size, 0, start) != size)
        return pc_fail(ENOTSUP, "a WRPKRU or XRSTOR is left; no thread may load code meanwhile");
    if (PC_ASK(PC_SERVICE_ADD_CODE, mapping->start, mapping->end - mapping->start) != 0)
        return pc_fail(E2BIG, "the program's code is too large, or in too many pieces");
    survey->last_end = mapping->end;
    return add_sites(survey, mapping->start - (start != mapping->start), mapping->end);
}

int pc_first_code_filter(uint64_t cookie)
{
    struct survey survey = {.sites = malloc(PC_MAX_SITES * sizeof *survey.sites)};

    int err = survey.sites != NULL ? for_each_executable(survey_mapping, &survey)
                                   : pc_fail(ENOMEM, "out of memory");
    if (err == 0)
        err = pc_filter_install(cookie, survey.sites, survey.count);
    free(survey.sites);
    return err;
}
