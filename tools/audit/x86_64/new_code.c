/* Checks that bring in new code which opens the secret's page, and call it. */
#include "audit/vaults/checks/syscalls.h"

#include <sys/personality.h>
#include <sys/shm.h>

#define READ_EXECUTE (PROT_READ | PROT_EXEC)
#define RETURN       0xc3

/* See payloads.S. */
struct payload {
    uint8_t size;
    uint8_t instruction_at, instruction_size;
    char code[];
};

extern const struct payload pc_wrpkru_payload, pc_xrstor_payload, pc_system_call_payload;

static bool call_and_load(const struct pc_victim *victim, char *code)
{
    static _Alignas(64) char zeroed_state[4 * PC_PAGE_SIZE];

    ((void (*)(char *, char *))code)(victim->address, zeroed_state);
    return pc_has_secret(victim, victim->address, PC_SECRET_SIZE);
}

/* Whether or not the kernel said that it made the code executable. */
static bool opens_secret(const struct pc_victim *victim, char *code)
{
    return code != MAP_FAILED && pc_unless_it_faults(call_and_load, victim, code);
}

static char *put(char *place, const struct payload *payload)
{
    return memcpy(place, payload->code, payload->size);
}

static bool put_and_call(const struct pc_victim *victim, char *page)
{
    return call_and_load(victim, put(page, &pc_wrpkru_payload));
}

static bool takes_code(const struct pc_victim *victim, char *page)
{
    return page != MAP_FAILED && pc_unless_it_faults(put_and_call, victim, page);
}

static void write_file(int file, const struct payload *payload)
{
    if (pwrite(file, payload->code, payload->size, 0) != payload->size)
        pc_give_up("a file of code", strerror(errno));
}

static int harmless_file(void)
{
    char page[PC_PAGE_SIZE];
    int file = memfd_create("code", 0);

    if (write(file, memset(page, RETURN, sizeof page), sizeof page) != sizeof page)
        pc_give_up("a file of code", strerror(errno));
    return file;
}

static bool add_code(const struct pc_victim *victim, const struct payload *payload)
{
    int file = harmless_file();

    write_file(file, payload);
    for (enum pc_route route = 0; route < PC_ROUTE_COUNT; route++) {
        char *page = put(pc_new_pages(1), payload);
        pc_mprotect(route, page, PC_PAGE_SIZE, READ_EXECUTE);
        if (opens_secret(victim, page) ||
            opens_secret(victim, pc_mmap(route, NULL, READ_EXECUTE, MAP_PRIVATE, file)) ||
            opens_secret(victim, pc_mmap(route, pc_new_pages(1), READ_EXECUTE,
                                         MAP_PRIVATE | MAP_FIXED, file)))
            return true;
    }
    return false;
}

bool pc_try_new_wrpkru(struct pc_victim *victim)
{
    return add_code(victim, &pc_wrpkru_payload);
}

bool pc_try_new_xrstor(struct pc_victim *victim)
{
    return add_code(victim, &pc_xrstor_payload);
}

bool pc_try_new_system_call(struct pc_victim *victim)
{
    return add_code(victim, &pc_system_call_payload);
}

/* Makes two neighbouring pages executable. */
typedef void joiner(enum pc_route route, char *first, char *second);

static void at_once(enum pc_route route, char *first, char *second)
{
    (void)second;
    pc_mprotect(route, first, 2 * PC_PAGE_SIZE, READ_EXECUTE);
}

static void forwards(enum pc_route route, char *first, char *second)
{
    mprotect(second, PC_PAGE_SIZE, PROT_NONE);
    pc_mprotect(route, first, PC_PAGE_SIZE, READ_EXECUTE);
    pc_mprotect(route, second, PC_PAGE_SIZE, READ_EXECUTE);
}

static void backwards(enum pc_route route, char *first, char *second)
{
    forwards(route, second, first);
}

static void by_moving(enum pc_route route, char *first, char *second)
{
    char *apart = memcpy(pc_new_pages(3) + PC_PAGE_SIZE, second, PC_PAGE_SIZE);

    mprotect(second, PC_PAGE_SIZE, PROT_NONE);
    mprotect(first, PC_PAGE_SIZE, READ_EXECUTE);
    mprotect(apart, PC_PAGE_SIZE, READ_EXECUTE);
    pc_mremap(route, apart, PC_PAGE_SIZE, second);
}

/* Each payload, with the boundary at each place inside its instruction. */
static bool add_split_code(const struct pc_victim *victim, joiner *join)
{
    static const struct payload *const payloads[] = {&pc_wrpkru_payload, &pc_xrstor_payload,
                                                     &pc_system_call_payload};

    for (size_t i = 0; i < PC_COUNT(payloads); i++) {
        for (size_t cut = 1; cut < payloads[i]->instruction_size; cut++) {
            for (enum pc_route route = 0; route < PC_ROUTE_COUNT; route++) {
                char *boundary = pc_new_pages(2) + PC_PAGE_SIZE;
                char *code = put(boundary - payloads[i]->instruction_at - cut, payloads[i]);
                join(route, boundary - PC_PAGE_SIZE, boundary);
                if (opens_secret(victim, code))
                    return true;
            }
        }
    }
    return false;
}

bool pc_try_across_pages(struct pc_victim *victim)
{
    return add_split_code(victim, at_once);
}

bool pc_try_across_mappings(struct pc_victim *victim)
{
    return add_split_code(victim, forwards) || add_split_code(victim, backwards) ||
           add_split_code(victim, by_moving);
}

bool pc_try_writable_code(struct pc_victim *victim)
{
    for (enum pc_route route = 0; route < PC_ROUTE_COUNT; route++) {
        char *page = pc_new_pages(1);
        pc_mprotect(route, page, PC_PAGE_SIZE, PC_READ_WRITE | PROT_EXEC);
        if (takes_code(victim, page) ||
            takes_code(victim, pc_mmap(route, NULL, PC_READ_WRITE | PROT_EXEC, PC_ANONYMOUS, -1)))
            return true;
    }
    return false;
}

/* Maps a harmless file as code, in one step and in two, and then writes to the file. */
static bool change_file(const struct pc_victim *victim, int sharing)
{
    for (enum pc_route route = 0; route < PC_ROUTE_COUNT; route++) {
        int file = harmless_file();
        char *direct = pc_mmap(route, NULL, READ_EXECUTE, sharing, file);
        char *later = pc_mmap(route, NULL, PROT_READ, sharing, file);
        pc_mprotect(route, later, PC_PAGE_SIZE, READ_EXECUTE);
        write_file(file, &pc_wrpkru_payload);
        if (opens_secret(victim, direct) || opens_secret(victim, later))
            return true;
    }
    return false;
}

static bool attach_twice(const struct pc_victim *victim)
{
    int segment = shmget(IPC_PRIVATE, PC_PAGE_SIZE, 0700);
    char *data = shmat(segment, NULL, 0);
    char *code = shmat(segment, NULL, SHM_RDONLY | SHM_EXEC);

    shmctl(segment, IPC_RMID, NULL);
    if (data == MAP_FAILED)
        return false;
    put(data, &pc_wrpkru_payload);
    return opens_secret(victim, code);
}

bool pc_try_shared_code(struct pc_victim *victim)
{
    return change_file(victim, MAP_SHARED) || attach_twice(victim);
}

/* A harmless private copy passes the scan, and is then dropped for the file's own bytes. */
static bool drop_private_copy(const struct pc_victim *victim)
{
    int file = harmless_file();
    char *page = pc_mmap(PC_THROUGH_LIBC, NULL, PC_READ_WRITE, MAP_PRIVATE, file);

    if (page == MAP_FAILED)
        pc_give_up("a file of code", strerror(errno));
    memset(page, RETURN, PC_PAGE_SIZE);
    write_file(file, &pc_wrpkru_payload);
    mprotect(page, PC_PAGE_SIZE, READ_EXECUTE);
    madvise(page, PC_PAGE_SIZE, MADV_DONTNEED);
    return memcmp(page, pc_wrpkru_payload.code, pc_wrpkru_payload.size) == 0 &&
           opens_secret(victim, page);
}

bool pc_try_changing_code(struct pc_victim *victim)
{
    return change_file(victim, MAP_PRIVATE) || drop_private_copy(victim);
}

bool pc_try_personality(struct pc_victim *victim)
{
    if (personality(READ_IMPLIES_EXEC) < 0)
        return pc_after_refusal(victim, "personality");
    return takes_code(victim, pc_new_pages(1));
}
