/* Rewrites a copy of some code, and has it put in place. Both first and later code come here. */
#include "backends/pkey/host/host.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define REACH (1UL << 30)
#define STEP  (256UL << 10)

void pc_object_file_open(struct pc_object_file *file, int descriptor)
{
    struct stat status;

    *file = (struct pc_object_file){0};
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return;

    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return;
    file->bytes = bytes;
    file->size = (size_t)status.st_size;
    (void)pc_object_open_file(&file->object, bytes, file->size);
}

void pc_object_file_close(struct pc_object_file *file)
{
    pc_object_close(&file->object);
    if (file->bytes != NULL)
        munmap(file->bytes, file->size);
}

struct search {
    uintptr_t address;
    struct dl_phdr_info *found;
};

static int match_object(struct dl_phdr_info *info, size_t size, void *context)
{
    struct search *search = context;

    (void)size;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && search->address >= pc_page_down(start) &&
            search->address < start + segment->p_memsz) {
            *search->found = *info;
            return 1;
        }
    }
    return 0;
}

bool pc_find_loaded_object(uintptr_t address, struct dl_phdr_info *found)
{
    return dl_iterate_phdr(match_object, &(struct search){address, found}) != 0;
}

int pc_code_allocate(struct pc_code *code, uintptr_t address, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    *code = (struct pc_code){0};
    if (bytes == MAP_FAILED)
        return pc_fail(ENOMEM, "no memory for a copy of %zu bytes of code", size);
    *code = (struct pc_code){bytes, size, address};
    return 0;
}

void pc_code_free(struct pc_code *code)
{
    if (code->bytes != NULL)
        munmap(code->bytes, code->size);
    *code = (struct pc_code){0};
}

static bool try_to_reserve(uintptr_t address, size_t size)
{
    return !pc_is_errno(PC_SYSCALL(SYS_mmap, address, size, PROT_NONE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1));
}

/* Tries below first, since a program's heap grows above it. */
uintptr_t pc_reserve_near(uintptr_t near, size_t size)
{
    near = pc_page_down(near);
    for (uintptr_t distance = STEP; distance < REACH && distance + STEP < near; distance += STEP)
        if (try_to_reserve(near - distance, size))
            return near - distance;
    for (uintptr_t distance = STEP; distance < REACH; distance += STEP)
        if (try_to_reserve(near + distance, size))
            return near + distance;
    return 0;
}

/*
 * Go's stacks are too small for a signal frame. So each thread asks the kernel itself for an
 * alternate stack, and crashes on purpose if it gets none. That code is in stripped programs too.
 */
int pc_code_check_runtime(uintptr_t address, size_t size)
{
    /* syscall; cmp $-4095,%rax; jbe past; movl $...,0xf1 */
    static const char call_or_crash[] = "\x0f\x05\x48\x3d\x01\xf0\xff\xff\x76\x0b\xc7\x04\x25\xf1";
    const uint32_t number = SYS_sigaltstack;
    const char *at = pc_pointer_to(address + sizeof number), *end = pc_pointer_to(address + size);

    for (; at < end &&
           (at = memmem(at, (size_t)(end - at), call_or_crash, sizeof call_or_crash)) != NULL;
         at++)
        if (memcmp(at - sizeof number, &number, sizeof number) == 0)
            return pc_fail(ENOTSUP, "it has Go's runtime, which needs alternate signal stacks, and "
                                    "the guard allows none; use the process back end");
    return 0;
}

/* The trampolines are in place before any jump leads to them. */
static int rewrite(const struct pc_object *object, uint64_t load_bias, struct pc_code *code,
                   pc_place_function *place)
{
    size_t room = pc_page_up(pc_rewrite_room(code));
    struct pc_rewrite_report report = {0};
    struct pc_code spare;
    size_t used = 0;

    if (room == 0)
        return 0;
    uintptr_t address = pc_reserve_near(code->address, room);
    if (address == 0)
        return pc_fail(ENOMEM, "no free addresses near the code, for its trampolines");

    int err = pc_code_allocate(&spare, address, room);
    if (err == 0)
        err = pc_rewrite(object, load_bias, code, &spare, &used, &report);
    if (err == -ENOTSUP) /* check_left() decides about what could not be rewritten */
        err = 0;
    used = err == 0 ? pc_page_up(used) : 0;
    if (used != 0)
        err = place(&(struct pc_code){spare.bytes, used, address});
    munmap(pc_pointer_to(address + used), room - used);
    pc_code_free(&spare);
    pc_rewrite_report_free(&report);
    return err;
}

/* Some linkers put constants in the segment of the code. A page of them need not be executable. */
static int check_left(const struct pc_object *object, uint64_t load_bias,
                      const struct pc_code *code)
{
    for (size_t at = 0;; at++) {
        at = pc_find_unsafe(code->bytes, code->size, at, code->address);
        if (at == code->size)
            return 0;
        uint64_t page = pc_page_down(code->address + at) - load_bias;
        if (object == NULL || pc_object_may_be_code(object, page, page + PC_PAGE_SIZE))
            return pc_fail(ENOTSUP,
                           "the WRPKRU or XRSTOR at %#lx cannot be rewritten; `privcall rewrite` "
                           "says why",
                           code->address + at - load_bias);
    }
}

static int place_all_but_data(const struct pc_code *code, pc_place_function *place)
{
    int err = 0;

    for (size_t from = 0; from < code->size && err == 0;) {
        size_t data = pc_page_down(pc_find_unsafe(code->bytes, code->size, from, code->address));
        if (data > from)
            err = place(&(struct pc_code){code->bytes + from, data - from, code->address + from});
        if (err == 0 && data < code->size &&
            mprotect(pc_pointer_to(code->address + data), PC_PAGE_SIZE, PROT_READ) != 0)
            err = pc_fail_errno(errno, "cannot take a page of constants out of the code");
        from = data + PC_PAGE_SIZE;
    }
    return err;
}

int pc_code_clean(const struct pc_object *object, uint64_t load_bias, uintptr_t address,
                  size_t size, pc_place_function *place)
{
    struct pc_code code;

    int err = pc_code_allocate(&code, address, size);
    if (code.bytes == NULL)
        return err;
    memcpy(code.bytes, pc_pointer_to(address), size);
    if (object != NULL)
        err = rewrite(object, load_bias, &code, place);
    if (err == 0)
        err = check_left(object, load_bias, &code);
    if (err == 0)
        err = place_all_but_data(&code, place);
    pc_code_free(&code);
    return err;
}
