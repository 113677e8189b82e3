/*
 * Sends those system calls of libc and the loader that the filter refuses to the guard instead.
 *
 * A trap would do the same only while SIGSYS is unblocked, and glibc blocks it round the very calls
 * that matter. So each `mov $number,%eax; syscall` becomes a jump. Nothing here is for security.
 */
#include "backends/pkey/host/host.h"

#include <gnu/libc-version.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_SITES   48
#define FROM_LOADER 0x10000 /* added to a system call's number */
#define ATTEMPTS    8

static const struct {
    uint16_t number;
    bool is_in_loader;
} hooked[] = {
    {SYS_mmap, true},         {SYS_mprotect, true},        {SYS_mremap, false},
    {SYS_sigaltstack, false}, {SYS_rt_sigprocmask, false}, {SYS_rt_sigaction, false},
};

/* The code to which a handler returns: mov $SYS_rt_sigreturn,%rax; syscall */
static const unsigned char restorer_bytes[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0,
                                               0,    0x0f, 0x05};

struct site {
    uintptr_t address;
    uint8_t size; /* of the mov, which the syscall follows */
    uint32_t number;
};

struct object {
    uintptr_t start, end; /* of its code */
    struct site sites[MAX_SITES];
    size_t count;
};

static struct object libc, loader;

static bool find_code(struct object *object, uintptr_t address_inside)
{
    struct dl_phdr_info info;

    if (!pc_find_loaded_object(address_inside, &info))
        return false;
    for (size_t i = 0; i < info.dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info.dlpi_phdr[i];
        uintptr_t start = info.dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0) {
            *object = (struct object){.start = pc_page_down(start),
                                      .end = pc_page_up(start + segment->p_memsz)};
            return true;
        }
    }
    return false;
}

static bool find_sites(struct object *object, const unsigned char *bytes, size_t size,
                       uint32_t number)
{
    size_t before = object->count;

    for (uintptr_t at = object->start; object->count < MAX_SITES; at += size) {
        at = (uintptr_t)memmem(pc_pointer_to(at), object->end - at, bytes, size);
        if (at == 0)
            return object->count != before;
        object->sites[object->count++] = (struct site){at, (uint8_t)(size - 2), number};
    }
    return false;
}

int pc_hooks_find(uintptr_t *restorer)
{
    /* Each is found by an address of its own, since open must not call dlopen: see machine.c. */
    bool is_known = find_code(&libc, (uintptr_t)gnu_get_libc_version()) &&
                    find_code(&loader, _r_debug.r_brk) &&
                    find_sites(&libc, restorer_bytes, sizeof restorer_bytes, SYS_rt_sigreturn);

    for (size_t i = 0; i < PC_COUNT(hooked) && is_known; i++) {
        uint16_t number = hooked[i].number;
        const unsigned char bytes[] = {0xb8, (uint8_t)number, number >> 8, 0, 0, 0x0f, 0x05};
        is_known = find_sites(&libc, bytes, sizeof bytes, number) &&
                   (!hooked[i].is_in_loader ||
                    find_sites(&loader, bytes, sizeof bytes, number | FROM_LOADER));
    }
    if (!is_known)
        return pc_fail(ENOTSUP, "the guard cannot find the system calls in this program's C "
                                "library; it needs a dynamically linked glibc");
    *restorer = libc.sites[0].address;
    return 0;
}

/* A page with the addresses of pc_hook_entry and pc_signal_return, and after it a page of stubs. */
struct stubs {
    uintptr_t addresses;
    struct pc_code code;
    size_t used;
};

static void emit(struct stubs *stubs, const char *bytes, size_t size)
{
    memcpy(stubs->code.bytes + stubs->used, bytes, size);
    stubs->used += size;
}

static void emit_word(struct stubs *stubs, uint32_t word)
{
    emit(stubs, (const char *)&word, sizeof word);
}

static void emit_distance(struct stubs *stubs, uintptr_t target)
{
    emit_word(stubs, (uint32_t)(target - (stubs->code.address + stubs->used + sizeof(uint32_t))));
}

#define EMIT(stubs, text) emit(stubs, text, sizeof(text) - 1)

static void emit_stub(struct stubs *stubs, const struct site *site)
{
    if (site->number == SYS_rt_sigreturn) {
        EMIT(stubs, "\xff\x25"); /* jmp *address */
        emit_distance(stubs, stubs->addresses + sizeof(uintptr_t));
        return;
    }
    EMIT(stubs, "\xb8"); /* mov $number,%eax */
    emit_word(stubs, site->number);
    EMIT(stubs, "\x48\x8d\x64\x24\x80\xff\x15"); /* lea -128(%rsp),%rsp; call *address */
    emit_distance(stubs, stubs->addresses);
    EMIT(stubs, "\x48\x8d\xa4\x24\x80\x00\x00\x00\xe9"); /* lea 128(%rsp),%rsp; jmp */
    emit_distance(stubs, site->address + site->size + 2);
}

/* If a jump's distance happens to contain the bytes of a WRPKRU, the stub moves on by a byte. */
static bool redirect(struct stubs *stubs, struct pc_code *code, const struct site *site)
{
    for (size_t attempt = 0, start = stubs->used; attempt < ATTEMPTS; attempt++) {
        stubs->used = start + attempt;
        emit_stub(stubs, site);
        if (pc_find_next(stubs->code.bytes, stubs->used, 0, NULL) == stubs->used &&
            pc_plant_jump(code, site->address, site->size, stubs->code.address + start + attempt))
            return true;
        memset(stubs->code.bytes + start, 0, stubs->used - start);
    }
    return false;
}

static int redirect_all(const struct object *object, struct stubs *stubs, struct pc_code *code)
{
    const uintptr_t addresses[] = {(uintptr_t)pc_hook_entry, (uintptr_t)pc_signal_return};
    void *page = pc_pointer_to(stubs->addresses);

    memcpy(code->bytes, pc_pointer_to(code->address), code->size);
    for (size_t i = 0; i < object->count; i++)
        if (!redirect(stubs, code, &object->sites[i]))
            return pc_fail(ENOTSUP, "cannot place a jump in the C library");
    if (mprotect(page, PC_PAGE_SIZE, PROT_READ | PROT_WRITE) != 0)
        return pc_fail(ENOMEM, "out of memory");
    memcpy(page, addresses, sizeof addresses);
    (void)mprotect(page, PC_PAGE_SIZE, PROT_READ);

    int err = pc_first_code_place_changes(&stubs->code);
    return err != 0 ? err : pc_first_code_place_changes(code);
}

static int hook(const struct object *object)
{
    struct stubs stubs = {.addresses = pc_reserve_near(object->start, 2UL * PC_PAGE_SIZE)};
    struct pc_code code = {0};

    if (stubs.addresses == 0)
        return pc_fail(ENOMEM, "no free addresses near the C library");

    int err = pc_code_allocate(&stubs.code, stubs.addresses + PC_PAGE_SIZE, PC_PAGE_SIZE);
    if (err == 0)
        err = pc_code_allocate(&code, object->start, object->end - object->start);
    if (err == 0)
        err = redirect_all(object, &stubs, &code);
    pc_code_free(&code);
    pc_code_free(&stubs.code);
    return err;
}

int pc_hooks_install(void)
{
    int err = hook(&loader);

    return err != 0 ? err : hook(&libc);
}

/* Some allocators give random addresses as hints, and the filter refuses those in the arena. */
static long map_data(const long *a)
{
    long result = pc_syscall(SYS_mmap, a[0], a[1], a[2], a[3], a[4], a[5]);

    if (result == -EPERM && (a[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0)
        result = pc_syscall(SYS_mmap, 0, a[1], a[2], a[3], a[4], a[5]);
    return result;
}

static long emulate_mapping(uint32_t number, const long *arguments)
{
    bool is_mmap = (number & ~FROM_LOADER) == SYS_mmap;

    if ((arguments[2] & PROT_EXEC) == 0 && number != (SYS_mmap | FROM_LOADER))
        return is_mmap ? map_data(arguments)
                       : PC_SYSCALL(SYS_mprotect, arguments[0], arguments[1], arguments[2]);

    int saved_errno = errno;
    long result = is_mmap ? pc_later_mmap(arguments, (number & FROM_LOADER) != 0)
                          : pc_later_mprotect((uintptr_t)arguments[0], (size_t)arguments[1],
                                              (int)arguments[2]);
    errno = saved_errno;
    return result;
}

/* `call` is the number, and then the six arguments. */
long pc_hooks_emulate(const long *call)
{
    void *second = pc_pointer_to((uintptr_t)call[2]), *third = pc_pointer_to((uintptr_t)call[3]);

    switch (call[0]) {
    case SYS_mremap:
        return PC_GUARD_CALL(PC_SERVICE_REMAP, call[1], call[2], call[3], (int)call[4], call[5]);
    case SYS_sigaltstack:
        return pc_signals_set_stack(pc_pointer_to((uintptr_t)call[1]), second);
    case SYS_rt_sigprocmask:
        return pc_signals_set_mask((int)call[1], second, third, (size_t)(int)call[4]);
    case SYS_rt_sigaction:
        return pc_signals_set_action((int)call[1], second, third);
    default:
        return emulate_mapping((uint32_t)call[0], call + 1);
    }
}
