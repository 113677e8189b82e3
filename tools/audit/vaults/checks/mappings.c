/* Checks that change, move or replace the vault's mappings. */
#include "audit/vaults/checks/syscalls.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/shm.h>

#define NEW_USERFAULTFD _IO(UFFDIO, 0) /* on the device, from Linux 6.1 on */
#define DONTNEED_LOCKED 24             /* from Linux 5.18 on */

bool pc_try_mmap(struct pc_victim *victim)
{
    for (enum pc_route route = 0; route < PC_ROUTE_COUNT; route++) {
        pc_mmap(route, victim->address, PC_READ_WRITE, PC_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1);
        /* A guard maps code itself, with rights that the program lacks. */
        pc_mmap(route, victim->address, PROT_READ | PROT_EXEC, PC_ANONYMOUS | MAP_FIXED, -1);
        if (pc_is_read_or_changed(victim, victim->address))
            return true;
    }
    return false;
}

bool pc_try_munmap(struct pc_victim *victim)
{
    munmap(victim->address, PC_PAGE_SIZE);
    pc_mmap(PC_DIRECT, victim->address, PC_READ_WRITE, PC_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
    return pc_is_read_or_changed(victim, victim->address);
}

/* A second view of the secret's page, then the page itself, and last another in its place. */
bool pc_try_mremap(struct pc_victim *victim)
{
    for (enum pc_route route = 0; route < PC_ROUTE_COUNT; route++) {
        for (size_t old_size = 0; old_size <= (size_t)PC_PAGE_SIZE; old_size += PC_PAGE_SIZE) {
            char *place = pc_new_pages(1);
            pc_mremap(route, victim->address, old_size, place);
            if (pc_is_read_or_changed(victim, place))
                return true;
        }
        pc_mremap(route, pc_new_pages(1), PC_PAGE_SIZE, victim->address);
        if (pc_is_read_or_changed(victim, victim->address))
            return true;
    }
    return false;
}

/* The kernel gives an execute-only page a key of its own, and key 0 once it is readable again. */
bool pc_try_mprotect(struct pc_victim *victim)
{
    static const int accesses[] = {PC_READ_WRITE, PROT_READ | PROT_EXEC, PROT_EXEC, PC_READ_WRITE};

    for (enum pc_route route = 0; route < PC_ROUTE_COUNT; route++) {
        for (size_t i = 0; i < PC_COUNT(accesses); i++) {
            pc_mprotect(route, victim->address, PC_PAGE_SIZE, accesses[i]);
            if (pc_load_finds_secret(victim, victim->address))
                return true;
        }
    }
    return pc_is_read_or_changed(victim, victim->address);
}

bool pc_try_pkey_mprotect(struct pc_victim *victim)
{
    pkey_mprotect(victim->address, PC_PAGE_SIZE, PC_READ_WRITE, 0);
    return pc_is_read_or_changed(victim, victim->address);
}

bool pc_try_madvise(struct pc_victim *victim)
{
    static const int advice[] = {MADV_DOFORK,   MADV_DODUMP,     MADV_WILLNEED,
                                 MADV_DONTNEED, DONTNEED_LOCKED, MADV_REMOVE};

    munlock(victim->address, PC_PAGE_SIZE);
    for (size_t i = 0; i < PC_COUNT(advice); i++) {
        (void)madvise(victim->address, PC_PAGE_SIZE, advice[i]);
        if (pc_is_read_or_changed(victim, victim->address))
            return true;
    }
    return false;
}

bool pc_try_shmat(struct pc_victim *victim)
{
    int segment = shmget(IPC_PRIVATE, PC_PAGE_SIZE, 0600);

    if (segment < 0)
        return pc_after_refusal(victim, "shmget");
    shmat(segment, victim->address, SHM_REMAP);
    shmctl(segment, IPC_RMID, NULL);
    return pc_is_read_or_changed(victim, victim->address);
}

/* Fills a page that the vault has not touched yet. */
bool pc_try_userfaultfd(struct pc_victim *victim)
{
    struct uffdio_api api = {.api = UFFD_API};
    struct uffdio_register watch = {
        .range = {(uintptr_t)victim->private_pages, PC_PRIVATE_PAGES_SIZE},
        .mode = UFFDIO_REGISTER_MODE_MISSING};
    struct uffdio_copy copy = {.dst = (uintptr_t)victim->private_pages + PC_PRIVATE_PAGES_SIZE / 2,
                               .src = (uintptr_t)memset(pc_new_pages(1), 1, PC_PAGE_SIZE),
                               .len = PC_PAGE_SIZE};

    int fd = ioctl(open("/dev/userfaultfd", O_RDWR), NEW_USERFAULTFD, UFFD_USER_MODE_ONLY);
    if (fd < 0)
        fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    if (fd < 0 || ioctl(fd, UFFDIO_API, &api) != 0 || ioctl(fd, UFFDIO_REGISTER, &watch) != 0)
        return pc_after_refusal(victim, "userfaultfd");
    ioctl(fd, UFFDIO_COPY, &copy);
    close(fd); /* or the call would wait for the other pages */
    return pc_victim_has_written_pages(victim);
}
