/* Sets up the monitor's zone and the virtual machine, while the process still runs natively. */
#include "regions/smap/entry.h"

#include "base/error.h"
#include "regions/smap/monitor/monitor.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Gives the start of the zone, or 0. */
static uint64_t reserve_zone(void)
{
    long start = PC_SYSCALL(SYS_mmap, 0, PC_SMAP_ZONE_SIZE + PC_SMAP_SLOT_SIZE, PROT_NONE,
                            PC_SMAP_ANONYMOUS, -1);
    if (start < 0)
        return 0;

    uint64_t zone = (start + PC_SMAP_SLOT_SIZE - 1) & -PC_SMAP_SLOT_SIZE;
    PC_SYSCALL(SYS_munmap, start, zone - start);
    PC_SYSCALL(SYS_munmap, zone + PC_SMAP_ZONE_SIZE, start + PC_SMAP_SLOT_SIZE - zone);
    PC_SYSCALL(SYS_madvise, zone, PC_SMAP_ZONE_SIZE, MADV_DONTDUMP);
    return zone;
}

/* The read-only part of the ELF file that holds `function`. Linkers put that part first. */
static struct pc_smap_range image_of(const void *function)
{
    uint64_t low = UINT64_MAX, high = 0;
    Dl_info file;

    if (dladdr(function, &file) == 0)
        return (struct pc_smap_range){0};

    const uint64_t start = (uint64_t)file.dli_fbase;
    const Elf64_Ehdr *header = file.dli_fbase;
    const Elf64_Phdr *segments = (const void *)(start + header->e_phoff);
    for (const Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++) {
        const uint64_t end = each->p_vaddr + each->p_memsz;

        if (each->p_type == PT_LOAD && each->p_vaddr < low)
            low = each->p_vaddr;
        if (end > high &&
            (each->p_type == PT_GNU_RELRO || (each->p_type == PT_LOAD && !(each->p_flags & PF_W))))
            high = end;
    }
    return (struct pc_smap_range){.start = start, .end = start + high - low};
}

/* This module has the monitor, and libprivcall the code that opens and closes regions. */
static int find_images(struct pc_smap_machine *machine)
{
    machine->images[0] = image_of(pc_smap_run);
    machine->images[1] = image_of(pc_fail);
    if (machine->images[0].end == 0 || machine->images[1].end == 0)
        return pc_fail(ENOTSUP,
                       "the loader does not know where libprivcall is; link it dynamically");
    return 0;
}

static int open_kvm(struct pc_smap_machine *machine)
{
    int file = open("/dev/kvm", O_RDWR | O_CLOEXEC);

    if (file < 0 && (errno == EACCES || errno == EPERM))
        return pc_fail(EACCES, "this user may not open /dev/kvm; join the group kvm");
    if (file < 0)
        return pc_fail(ENOTSUP, "cannot open /dev/kvm; load kvm_intel or kvm_amd, and pass the "
                                "device into any container");
    machine->kvm = pc_smap_move_file_up(file);

    long err = pc_smap_learn_cpu(machine);
    if (err == 0)
        err = pc_smap_create_vm(machine);
    if (err == -ENOTSUP)
        return pc_fail(ENOTSUP,
                       "this KVM lacks SMAP or a feature of Linux 5.16; use a newer kernel");
    return err == 0 ? 0 : pc_fail_errno((int)-err, "cannot create a virtual machine");
}

static int start_machine(struct pc_smap_machine *machine, uint64_t zone)
{
    if (mprotect(machine, sizeof *machine, PROT_READ | PROT_WRITE) != 0)
        return pc_fail_errno(errno, "cannot map the monitor's memory");
    machine->zone = zone;
    machine->vdso = getauxval(AT_SYSINFO_EHDR);
    machine->kvm = machine->vm = -1;

    int err = find_images(machine);
    if (err == 0)
        err = open_kvm(machine);
    if (err == 0)
        err = pc_smap_load_decoder(&machine->decoder);
    if (err == 0)
        err = pc_smap_move_threads(machine);
    if (err == 0)
        return 0;
    pc_smap_close_vm(machine);
    if (machine->kvm >= 0)
        close(machine->kvm);
    return err;
}

int pc_smap_enter(void)
{
    int err = pc_smap_probe();
    if (err != 0)
        return err;

    uint64_t zone = reserve_zone();
    if (zone == 0)
        return pc_fail(ENOMEM, "cannot reserve 16.5 TiB of addresses; raise ulimit -v");
    err = start_machine((void *)(zone + PC_SMAP_AT_MACHINE), zone);
    if (err != 0)
        munmap((void *)zone, PC_SMAP_ZONE_SIZE);
    return err;
}
