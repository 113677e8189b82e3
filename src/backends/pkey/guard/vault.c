/* The program that all copies of a vault run, and the start and end of the running one. */
#include "backends/pkey/guard/guard.h"

#include <elf.h>

#define RANDOM_SIZE 16

PC_KEPT struct pc_program pc_program;
PC_KEPT struct pc_run pc_shared;
_Atomic uint32_t pc_cause;
bool pc_is_running;

static struct pc_run pages_of(const struct pc_segment *segment)
{
    size_t start = pc_page_down(segment->offset);

    return (struct pc_run){start, pc_page_up(segment->offset + segment->size) - start, 0};
}

/* Gives the end of the last segment, or 0. The first page stays empty, beside the staging area. */
static size_t check(const struct pc_program *program)
{
    size_t end = PC_PAGE;

    if (program->segment_count == 0 || program->segment_count > PC_MAX_SEGMENTS)
        return 0;
    for (uint32_t i = 0; i < program->segment_count; i++) {
        const struct pc_segment *segment = &program->segments[i];
        if (segment->offset < end || segment->offset > PC_PROGRAM_SIZE / 2 || segment->size == 0 ||
            segment->size > PC_PROGRAM_SIZE / 4 || segment->byte_count > segment->size ||
            pc_is_guarded(segment->bytes, segment->byte_count))
            return 0;
        end = pages_of(segment).offset + pages_of(segment).size;
    }
    return program->entry < end ? end : 0;
}

static long load_segment(const struct pc_segment *segment)
{
    struct pc_run run = pages_of(segment);
    uintptr_t address = pc_at(PC_AT_VAULT) + run.offset;
    bool is_data = (segment->protection & PROT_WRITE) != 0;

    if ((segment->protection & PROT_EXEC) != 0)
        return is_data ? -ENOEXEC : pc_code_add_to_vault(segment);

    long err = is_data ? pc_heap_take(run.offset, run.size, PC_READ_WRITE)
                       : pc_map(address, run.size, MAP_PRIVATE);
    if (err != 0)
        return err;
    pc_copy(pc_at(PC_AT_VAULT) + segment->offset, segment->bytes, segment->byte_count);
    return is_data ? 0 : pc_protect(address, run.size, PROT_READ);
}

/* With its code gone, a thread inside the vault faults at once, and leaves. */
static long protect_code(int protection)
{
    long err = 0;

    for (uint32_t i = 0; i < pc_program.segment_count && err == 0; i++) {
        struct pc_run run = pages_of(&pc_program.segments[i]);
        if ((pc_program.segments[i].protection & PROT_EXEC) != 0)
            err = PC_TRUSTED(SYS_mprotect, pc_at(PC_AT_VAULT) + run.offset, run.size, protection);
    }
    return err;
}

/* As the kernel leaves it for a new program: arguments, environment and auxiliary vector. */
static long build_first_stack(struct pc_seat *control)
{
    static const char name[16] = "privcall-vault";
    uintptr_t base = pc_at(PC_AT_VAULT);
    uintptr_t name_at = pc_stack_of(PC_CONTROL_LANE) + PC_PKEY_STACK_SIZE - sizeof name;
    uintptr_t random_at = name_at - RANDOM_SIZE;
    const uintptr_t pairs[][2] = {
        {1, name_at},
        {0, 0},
        {AT_PHDR, base + pc_program.headers},
        {AT_PHNUM, pc_program.header_count},
        {AT_PAGESZ, PC_PAGE},
        {AT_RANDOM, random_at},
        {AT_SECURE, 0},
        {PC_AT_PKEY, PC_PKEY_VAULT_VERSION},
        {AT_NULL, 0},
    };

    control->start_stack = random_at - sizeof pairs;
    control->start = base + pc_program.entry;
    pc_copy(name_at, (uintptr_t)name, sizeof name);
    pc_copy(control->start_stack, (uintptr_t)pairs, sizeof pairs);
    return PC_SYSCALL(SYS_getrandom, random_at, RANDOM_SIZE) == RANDOM_SIZE ? 0 : -EIO;
}

/* What a new vault and a stored copy both need before they run. */
long pc_vault_prepare(void)
{
    long err = pc_is_running ? -EBUSY : pc_seats_reset();

    if (err != 0)
        return err;
    pc_is_running = true;
    pc_cause = 0;
    err = pc_seat_give_stack(PC_CONTROL_LANE);
    if (err == 0)
        err = protect_code(PROT_READ | PROT_EXEC);
    /* A child inherits the pages, but not their lock. */
    if (err == 0 && pc_shared.size != 0)
        err = pc_keep_from_swap(pc_at(PC_AT_VAULT) + pc_shared.offset, pc_shared.size);
    if (err != 0)
        pc_vault_destroy();
    return err;
}

/* Refused while anything of a vault is here, since the new one could be an intruder's. */
long pc_vault_load(uintptr_t program)
{
    struct pc_program wanted;

    if (pc_is_running || pc_copies_exist())
        return -EBUSY;
    if (pc_is_guarded(program, sizeof wanted))
        return -EFAULT;
    pc_copy((uintptr_t)&wanted, program, sizeof wanted);
    size_t end = check(&wanted);
    if (end == 0)
        return -ENOEXEC;

    /* The program can make this fail through its limits, and what stays may be secret. */
    if (pc_vault_unload_if_unused() != 0)
        return -ENOMEM;
    pc_program.may_swap = wanted.may_swap;
    long err = pc_vault_prepare();
    if (err != 0)
        return err;
    pc_program = wanted;
    pc_break = (struct pc_break){end + PC_PAGE, end + PC_PAGE};
    for (uint32_t i = 0; i < wanted.segment_count && err == 0; i++)
        err = load_segment(&wanted.segments[i]);
    if (err == 0)
        err = build_first_stack(&pc_seats.seat[PC_CONTROL_LANE]);
    if (err != 0)
        pc_vault_destroy();
    return err;
}

long pc_vault_stop(uint32_t cause)
{
    if (!pc_is_running)
        return PC_CAUSE_STOPPED;
    if (pc_cause == 0) {
        pc_cause = cause;
        pc_seats_shut();
        protect_code(PROT_NONE);
    }
    return pc_cause;
}

long pc_vault_destroy(void)
{
    if (!pc_is_running)
        return 0;
    pc_vault_stop(PC_CAUSE_STOPPED);

    long err = pc_seats_reset();
    if (err != 0)
        return err;
    pc_heap_release();
    pc_is_running = false;
    pc_vault_unload_if_unused();
    return 0;
}

long pc_vault_unload_if_unused(void)
{
    if (pc_is_running || pc_copies_exist())
        return 0;
    /* With the copies: a child that was forked as one was bequeathed has it unrecorded. */
    long err = pc_unmap(pc_at(PC_AT_VAULT), pc_config.arena_size - PC_AT_VAULT);
    pc_program.segment_count = 0;
    pc_shared.size = 0;
    return err;
}
