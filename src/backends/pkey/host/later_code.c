/* mmap and mprotect with PROT_EXEC: the code is rewritten here, and then the guard checks it. */
#include "backends/pkey/host/host.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

/* The zone, less a margin. New code may have system calls only there, where the filter applies. */
#define ZONE_START (pc_arena_start - PC_ZONE_DISTANCE + (64UL << 20))
#define ZONE_SIZE  (PC_ZONE_SIZE - 2 * (64UL << 20))
#define GAP        (256UL << 10) /* for trampolines */
#define ATTEMPTS   4096

struct request {
    uintptr_t address;
    size_t size;
    long protection, flags, file;
    size_t offset;
};

static long map(const struct request *request, uintptr_t address, long flags)
{
    long protection = request->protection & PROT_EXEC ? PROT_READ : request->protection;

    return PC_SYSCALL(SYS_mmap, address, request->size, protection, request->flags | flags,
                      request->file, request->offset);
}

static long map_in_zone(const struct request *request)
{
    static _Atomic uintptr_t taken;
    size_t size = pc_page_up(request->size) + GAP;
    long result = -EEXIST;

    for (int attempt = 0; attempt < ATTEMPTS && result == -EEXIST && size < ZONE_SIZE; attempt++) {
        uintptr_t offset = atomic_fetch_add(&taken, size) % ZONE_SIZE;
        if (offset + size <= ZONE_SIZE)
            result = map(request, ZONE_START + offset + GAP, MAP_FIXED_NOREPLACE);
    }
    return result == -EEXIST ? -ENOMEM : result;
}

static int place(const struct pc_code *code)
{
    long err = PC_GUARD_CALL(PC_SERVICE_ADD_CODE, code->address, code->size, code->bytes);

    if (err == -EACCES)
        return pc_fail(EACCES, "it has bytes that enter the kernel, and was not mapped with "
                               "PROT_EXEC at first, or it forms a WRPKRU with its neighbour");
    return err == 0 ? 0 : pc_fail_errno((int)-err, "the guard cannot map it");
}

/* The loader may ask for a whole library as executable, and then map its data over that. */
static int add_segments(const struct pc_object *object, const struct request *request)
{
    int err = 0;

    for (size_t i = 0; i < object->segment_count && err == 0; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        size_t first = pc_page_down(segment->p_offset);
        size_t start = MAX(first, request->offset);
        size_t limit = request->offset + pc_page_up(request->size);
        size_t end = MIN(pc_page_up(segment->p_offset + segment->p_filesz), limit);
        uintptr_t file_start = request->address - request->offset;
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_X) == 0 || start >= end)
            continue;
        err = pc_code_check_runtime(file_start + start, end - start);
        if (err == 0)
            err = pc_code_clean(object, file_start + first - pc_page_down(segment->p_vaddr),
                                file_start + start, end - start, place);
    }
    return err;
}

static int add_file(const struct request *request)
{
    struct pc_object_file file;
    struct statvfs mount;
    int err = 0;

    if (fstatvfs((int)request->file, &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0)
        return pc_fail(EPERM, "its file system is mounted noexec");
    pc_object_file_open(&file, (int)request->file);
    size_t rest = file.size > request->offset ? file.size - request->offset : 0;
    if (file.object.file != NULL)
        err = add_segments(&file.object, request);
    else if (rest == 0)
        err = pc_fail(EACCES, "it is not in a regular file");
    else
        err = pc_code_clean(NULL, 0, request->address, pc_page_up(MIN(rest, request->size)), place);
    pc_object_file_close(&file);
    return err;
}

/* The caller gets only an errno, so the cause goes to privcall_error(). */
static long explain(int err)
{
    pc_fail(-err, "pkey: new code was refused: %s", privcall_error());
    return err == -ENOTSUP ? -EACCES : err;
}

long pc_later_mmap(const long *arguments, bool is_loader)
{
    struct request request = {
        (uintptr_t)arguments[0], (size_t)arguments[1], arguments[2], arguments[3], arguments[4],
        (size_t)arguments[5]};
    bool is_code = (request.protection & PROT_EXEC) != 0;
    bool has_place = (request.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT)) != 0;

    if (is_code && ((request.protection & PROT_WRITE) || (request.flags & MAP_TYPE) != MAP_PRIVATE))
        return explain(pc_fail(EACCES, "it would be writable or shared"));

    /* The loader maps a library as readable first, and its code inside that. */
    long result =
        !has_place && (is_code || (is_loader && request.protection != (PROT_READ | PROT_WRITE)))
            ? map_in_zone(&request)
            : map(&request, request.address, 0);
    if (!is_code || pc_is_errno(result))
        return result;

    request.address = (uintptr_t)result;
    int err = request.flags & MAP_ANONYMOUS
                  ? pc_code_clean(NULL, 0, request.address, pc_page_up(request.size), place)
                  : add_file(&request);
    if (err != 0 && (request.flags & MAP_FIXED) == 0)
        PC_SYSCALL(SYS_munmap, request.address, request.size);
    return err == 0 ? result : explain(err);
}

long pc_later_mprotect(uintptr_t address, size_t size, int protection)
{
    if ((protection & ~(PROT_READ | PROT_EXEC)) != 0)
        return explain(pc_fail(EACCES, "it would be writable"));
    if (size == 0)
        return 0;

    /* Pages that can be read are left alone until they have passed: they may be running. */
    long err = PC_SYSCALL(SYS_madvise, address, size, MADV_POPULATE_READ);
    if (err != 0)
        err = PC_SYSCALL(SYS_mprotect, address, size, PROT_READ);
    if (err == 0)
        err = PC_SYSCALL(SYS_madvise, address, size, MADV_POPULATE_READ);
    if (err != 0)
        return err;
    err = pc_code_clean(NULL, 0, address, pc_page_up(size), place);
    return err == 0 ? 0 : explain((int)err);
}
