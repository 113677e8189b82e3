/* The virtual machine, and its physical memory: chunks of the process's own addresses. */
#include "regions/smap/monitor/monitor.h"

#include <cpuid.h>

#define FIRST_CHUNK     4    /* below 4 GiB, KVM has addresses of its own */
#define VECTOR_FEATURES 0xe7 /* of XCR0: x87, SSE, AVX and AVX-512 */
#define LEGACY_FPU_SIZE 576

static void learn_fpu(struct pc_smap_machine *machine)
{
    unsigned low, high, size, offset;

    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    machine->xcr0 = low & VECTOR_FEATURES;
    machine->fpu_size = LEGACY_FPU_SIZE;
    for (unsigned part = 2; machine->xcr0 >> part != 0; part++) {
        __cpuid_count(0xd, part, size, offset, low, high);
        if (machine->xcr0 >> part & 1 && offset + size > machine->fpu_size)
            machine->fpu_size = offset + size;
    }
}

/* One chunk is kept for pc_smap_flush_all_tlbs(). */
static unsigned chunks_within(uint32_t address_sizes)
{
    unsigned bits = address_sizes >> 16 & 0xff ? address_sizes >> 16 & 0xff : address_sizes & 0xff;

    return bits >= 40 ? PC_SMAP_MAX_CHUNKS : (1U << (bits - 30)) - FIRST_CHUNK - 1;
}

long pc_smap_learn_cpu(struct pc_smap_machine *machine)
{
    bool has_smap = false;

    learn_fpu(machine);
    machine->cpuid.count = PC_COUNT(machine->cpuid.entries);
    long err = PC_SYSCALL(SYS_ioctl, machine->kvm, KVM_GET_SUPPORTED_CPUID, &machine->cpuid);
    for (uint32_t i = 0; err == 0 && i < machine->cpuid.count; i++) {
        struct kvm_cpuid_entry2 *leaf = &machine->cpuid.entries[i];

        if (leaf->function == 1) {
            leaf->ecx &= ~(1U << 5); /* VMX */
        } else if (leaf->function == 7 && leaf->index == 0) {
            has_smap = leaf->ebx >> 20 & 1;
            leaf->ebx &= ~(1U << 2 | 1U << 10); /* SGX, INVPCID */
            leaf->ecx &= ~(1U << 3);            /* protection keys */
        } else if (leaf->function == 0xd && leaf->index == 1) {
            leaf->eax &= ~(1U << 3); /* XSAVES */
        } else if (leaf->function == 0x80000001) {
            leaf->ecx &= ~(1U << 2); /* SVM */
        } else if (leaf->function == 0x80000008) {
            machine->max_chunks = chunks_within(leaf->eax);
        }
    }
    return err != 0 ? err : has_smap ? 0 : -ENOTSUP;
}

static long set_slot(const struct pc_smap_machine *machine, unsigned slot, uint64_t address,
                     uint64_t size)
{
    const struct kvm_userspace_memory_region region = {
        .slot = slot,
        .guest_phys_addr = (FIRST_CHUNK + slot) * PC_SMAP_GIB,
        .memory_size = address + size > PC_SMAP_USER_END ? PC_SMAP_USER_END - address : size,
        .userspace_addr = address,
    };

    return PC_SYSCALL(SYS_ioctl, machine->vm, KVM_SET_USER_MEMORY_REGION, &region);
}

/* Only the MSR filter is required. Older kernels lack the other two, which only add faults. */
static long take_away_privileges(const struct pc_smap_machine *machine)
{
    uint8_t none[8] = {0};
    const struct kvm_msr_filter filter = {
        .flags = KVM_MSR_FILTER_DEFAULT_DENY,
        .ranges = {{.flags = KVM_MSR_FILTER_READ | KVM_MSR_FILTER_WRITE,
                    .nmsrs = 1,
                    .bitmap = none}},
    };
    const struct kvm_enable_cap no_counters = {KVM_CAP_PMU_CAPABILITY,
                                               .args = {KVM_PMU_CAP_DISABLE}};
    const struct kvm_enable_cap no_quirks = {
        KVM_CAP_DISABLE_QUIRKS2,
        .args = {KVM_X86_QUIRK_MWAIT_NEVER_UD_FAULTS | KVM_X86_QUIRK_FIX_HYPERCALL_INSN}};

    PC_SYSCALL(SYS_ioctl, machine->vm, KVM_ENABLE_CAP, &no_counters);
    PC_SYSCALL(SYS_ioctl, machine->vm, KVM_ENABLE_CAP, &no_quirks);
    return PC_SYSCALL(SYS_ioctl, machine->vm, KVM_X86_SET_MSR_FILTER, &filter) ? -ENOTSUP : 0;
}

/* A child of fork gets the same chunks in the same places, so its page tables stay good. */
long pc_smap_create_vm(struct pc_smap_machine *machine)
{
    long vm;

    do
        vm = PC_SYSCALL(SYS_ioctl, machine->kvm, KVM_CREATE_VM);
    while (vm == -EINTR);
    if (vm < 0)
        return vm;
    machine->vm = pc_smap_move_file_up((int)vm);

    long err = take_away_privileges(machine);
    for (unsigned i = 0; err == 0 && i < machine->chunk_count; i++)
        err = set_slot(machine, i, machine->chunks[i] * PC_SMAP_GIB, PC_SMAP_GIB);
    return err;
}

void pc_smap_close_vm(struct pc_smap_machine *machine)
{
    for (unsigned i = 0; i < machine->thread_count; i++) {
        struct pc_smap_thread *thread = pc_smap_thread_at(machine, i);

        PC_SYSCALL(SYS_mmap, &thread->run, PC_SMAP_PAGE, PROT_READ | PROT_WRITE,
                   PC_SMAP_ANONYMOUS | MAP_FIXED, -1);
        PC_SYSCALL(SYS_close, thread->vcpu);
        thread->vcpu = -1;
        thread->is_taken = false;
    }
    if (machine->vm >= 0)
        PC_SYSCALL(SYS_close, machine->vm);
}

uint64_t pc_smap_physical(struct pc_smap_machine *machine, uint64_t address)
{
    uint32_t chunk = (uint32_t)(address / PC_SMAP_GIB);

    if (machine->chunk_numbers[chunk] == 0) {
        if (machine->chunk_count == machine->max_chunks ||
            set_slot(machine, machine->chunk_count, chunk * PC_SMAP_GIB, PC_SMAP_GIB) != 0)
            PC_SMAP_GIVE_UP("the program has touched more separate GiB than the machine can map");
        machine->chunks[machine->chunk_count++] = chunk;
        machine->chunk_numbers[chunk] = (uint16_t)machine->chunk_count;
    }
    return (FIRST_CHUNK + machine->chunk_numbers[chunk] - 1) * PC_SMAP_GIB + address % PC_SMAP_GIB;
}

void *pc_smap_virtual(const struct pc_smap_machine *machine, uint64_t entry)
{
    uint64_t physical = entry & PC_SMAP_FRAME;

    return (void *)(machine->chunks[physical / PC_SMAP_GIB - FIRST_CHUNK] * PC_SMAP_GIB +
                    physical % PC_SMAP_GIB);
}

/* KVM has no call for this, but does it whenever a slot goes. */
void pc_smap_flush_all_tlbs(struct pc_smap_machine *machine)
{
    if (set_slot(machine, machine->max_chunks, machine->zone, PC_SMAP_PAGE) != 0 ||
        set_slot(machine, machine->max_chunks, machine->zone, 0) != 0)
        PC_SMAP_GIVE_UP("KVM cannot flush the TLBs");
}
