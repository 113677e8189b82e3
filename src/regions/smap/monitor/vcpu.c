/* A thread's virtual CPU, and the few structures that ring 0 cannot do without. */
#include "regions/smap/monitor/monitor.h"

#define CR0  0x80050033 /* paging, write protection, native x87 errors */
#define CR4  0x00350620 /* SMAP, SMEP, XSAVE, FSGSBASE, SSE and its errors, PAE */
#define EFER 0xd01      /* no-execute, long mode, syscall */

#define MSR_STAR         0xc0000081
#define MSR_LSTAR        0xc0000082
#define MSR_SYSCALL_MASK 0xc0000084
#define MSR_TSC_AUX      0xc0000103

#define TRAP_FLAG         0x100
#define CR3_WRITE_THROUGH 0x8
#define CPU_SELECTOR      0x7b /* whose limit is the CPU's number, for the vDSO */

/* Descriptors, and their types. The segments are flat, and already marked as accessed. */
#define CODE_SEGMENT    0x00af9b000000ffff
#define DATA_SEGMENT    0x00cf93000000ffff
#define CPU_SEGMENT     0x0040f50000000000 /* without its limit */
#define GATE_ON_STACK_1 (0x8e01UL << 32)
#define CODE_TYPE       11
#define DATA_TYPE       3
#define BUSY_TASK_TYPE  11
#define STACK_1         9 /* its place in the task state */

#define IN_GUEST(field) (PC_SMAP_SYSTEM_PAGE + offsetof(struct pc_smap_system_page, field))

static long control(const struct pc_smap_thread *thread, unsigned long request,
                    const void *argument)
{
    return PC_SYSCALL(SYS_ioctl, thread->vcpu, request, argument);
}

static long set_msr(const struct pc_smap_thread *thread, uint32_t index, uint64_t value)
{
    const struct {
        uint32_t count, padding;
        struct kvm_msr_entry entry;
    } one = {1, 0, {.index = index, .data = value}};

    return control(thread, KVM_SET_MSRS, &one) == 1 ? 0 : -ENOTSUP;
}

/* Every gate changes stacks, since the program has data in the 128 bytes below its own. */
static void write_system_page(struct pc_smap_system_page *page)
{
    static const uint8_t stub[] = {0xe6, 0x80, 0x0f, 0x0b}; /* out %al,$0x80; ud2 */
    const uint64_t stack = PC_SMAP_SYSTEM_PAGE + 2 * PC_SMAP_PAGE;

    for (size_t i = 0; i <= PC_SMAP_VECTORS; i++)
        memcpy(page->stubs[i], stub, sizeof stub);
    for (size_t i = 0; i < PC_SMAP_VECTORS; i++) {
        page->gates[i][0] = i * sizeof stub | PC_SMAP_CODE_SELECTOR << 16 | GATE_ON_STACK_1;
        page->gates[i][1] = PC_SMAP_SYSTEM_PAGE >> 32;
    }
    page->segments[PC_SMAP_CODE_SELECTOR / 8] = CODE_SEGMENT;
    page->segments[PC_SMAP_CODE_SELECTOR / 8 + 1] = DATA_SEGMENT;
    memcpy(&page->task_state[STACK_1], &stack, sizeof stack);
}

/* No other thread has this stack in its tables, so none can edit the flags that are saved on it. */
static void map_upper_half(struct pc_smap_thread *thread)
{
    struct pc_smap_machine *machine = thread->machine;
    uint64_t *entry = &thread->root[256];

    for (size_t level = 0; level < 3; level++) {
        *entry = pc_smap_physical(machine, (uint64_t)thread->upper_tables[level]) |
                 PC_SMAP_PRESENT | PC_SMAP_WRITABLE;
        entry = thread->upper_tables[level];
    }
    entry[0] = pc_smap_physical(machine, (uint64_t)&thread->system) | PC_SMAP_PRESENT;
    entry[1] = pc_smap_physical(machine, (uint64_t)thread->exception_stack) | PC_SMAP_PRESENT |
               PC_SMAP_WRITABLE | PC_SMAP_NO_EXECUTE;
}

static long enter_long_mode(struct pc_smap_thread *thread)
{
    const struct kvm_segment flat = {.limit = UINT32_MAX, .present = 1, .s = 1, .g = 1};
    struct kvm_sregs sregs;

    pc_smap_get_sregs(thread, &sregs);
    sregs.cs = sregs.ss = flat;
    sregs.cs.selector = PC_SMAP_CODE_SELECTOR;
    sregs.cs.type = CODE_TYPE;
    sregs.cs.l = 1;
    sregs.ss.selector = PC_SMAP_CODE_SELECTOR + 8;
    sregs.ss.type = DATA_TYPE;
    sregs.ss.db = 1;
    sregs.ds = sregs.es = sregs.fs = sregs.gs = sregs.ldt = (struct kvm_segment){.unusable = 1};
    sregs.tr = (struct kvm_segment){IN_GUEST(task_state), sizeof thread->system.task_state - 1,
                                    .type = BUSY_TASK_TYPE, .present = 1};
    sregs.gdt =
        (struct kvm_dtable){IN_GUEST(segments), .limit = sizeof thread->system.segments - 1};
    sregs.idt = (struct kvm_dtable){IN_GUEST(gates), .limit = sizeof thread->system.gates - 1};
    sregs.cr0 = CR0;
    sregs.cr3 = pc_smap_physical(thread->machine, (uint64_t)thread->root);
    sregs.cr4 = CR4;
    sregs.efer = EFER;
    return control(thread, KVM_SET_SREGS, &sregs);
}

/* The vDSO reads the time-stamp counter, so the machine's must be the host's. */
static long configure(struct pc_smap_thread *thread)
{
    const uint64_t zero = 0;
    const struct kvm_device_attr offset = {
        .group = KVM_VCPU_TSC_CTRL, .attr = KVM_VCPU_TSC_OFFSET, .addr = (uint64_t)&zero};
    const struct kvm_xcrs features = {.nr_xcrs = 1, .xcrs = {{.value = thread->machine->xcr0}}};

    write_system_page(&thread->system);
    map_upper_half(thread);
    bool failed = control(thread, KVM_SET_CPUID2, &thread->machine->cpuid) ||
                  enter_long_mode(thread) || control(thread, KVM_SET_XCRS, &features) ||
                  control(thread, KVM_SET_DEVICE_ATTR, &offset) ||
                  set_msr(thread, MSR_STAR, (uint64_t)PC_SMAP_CODE_SELECTOR << 32) ||
                  set_msr(thread, MSR_LSTAR, IN_GUEST(stubs[PC_SMAP_VECTORS])) ||
                  set_msr(thread, MSR_SYSCALL_MASK, TRAP_FLAG);
    return failed ? -ENOTSUP : 0;
}

long pc_smap_create_vcpu(struct pc_smap_thread *thread, unsigned number)
{
    long file = PC_SYSCALL(SYS_ioctl, thread->machine->vm, KVM_CREATE_VCPU, number);
    if (file < 0)
        return file;
    thread->vcpu = pc_smap_move_file_up((int)file);
    thread->cpu = UINT32_MAX;

    long err = PC_SYSCALL(SYS_mmap, &thread->run, PC_SMAP_PAGE, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_FIXED, thread->vcpu);
    if (err >= 0)
        err = configure(thread);
    if (err != 0) {
        PC_SYSCALL(SYS_close, thread->vcpu);
        thread->vcpu = -1;
    }
    return err;
}

/* From Linux 6.13 a machine's first run starts a thread of KVM's, which can fail. */
long pc_smap_test_vcpu(struct pc_smap_thread *thread)
{
    thread->run.immediate_exit = 1;

    long result = control(thread, KVM_RUN, NULL);
    return result == -EINTR ? 0 : result;
}

void pc_smap_get_sregs(const struct pc_smap_thread *thread, struct kvm_sregs *sregs)
{
    *sregs = (struct kvm_sregs){0};
    control(thread, KVM_GET_SREGS, sregs);
}

/* KVM flushes the TLB for a new CR3, and this bit makes it new without changing the tables. */
static void set_sregs_and_flush(const struct pc_smap_thread *thread, struct kvm_sregs *sregs)
{
    sregs->cr3 ^= CR3_WRITE_THROUGH;
    if (control(thread, KVM_SET_SREGS, sregs) != 0)
        PC_SMAP_GIVE_UP("KVM refuses this thread's control registers");
}

void pc_smap_flush_tlb(struct pc_smap_thread *thread)
{
    struct kvm_sregs sregs;

    pc_smap_get_sregs(thread, &sregs);
    set_sregs_and_flush(thread, &sregs);
}

void pc_smap_save_fpu(struct pc_smap_thread *thread)
{
    control(thread, KVM_GET_XSAVE, thread->fpu);
    thread->fpu[PC_SMAP_FPU_PARTS] &= thread->machine->xcr0;
}

long pc_smap_load_fpu(struct pc_smap_thread *thread)
{
    thread->fpu[PC_SMAP_FPU_PARTS] &= thread->machine->xcr0;
    return control(thread, KVM_SET_XSAVE, thread->fpu);
}

/* What pc_smap_start_vcpu() needs to go on where `thread` is. */
void pc_smap_save_vcpu(struct pc_smap_thread *thread, struct pc_smap_thread *to)
{
    struct kvm_sregs sregs;

    pc_smap_get_sregs(thread, &sregs);
    to->regs = thread->regs;
    to->fs_base = sregs.fs.base;
    to->gs_base = sregs.gs.base;
    control(thread, KVM_GET_XSAVE, to->fpu);
}

void pc_smap_start_vcpu(struct pc_smap_thread *thread)
{
    struct kvm_sregs sregs;

    pc_smap_get_sregs(thread, &sregs);
    sregs.fs.base = thread->fs_base;
    sregs.gs.base = thread->gs_base;
    set_sregs_and_flush(thread, &sregs);
    if (pc_smap_load_fpu(thread) != 0)
        PC_SMAP_GIVE_UP("KVM refuses this thread's vector registers");
}

/* The vDSO's getcpu reads this segment or this MSR. So it gives the CPU as of the last exit. */
void pc_smap_follow_cpu(struct pc_smap_thread *thread)
{
    uint32_t cpu = 0;

    __asm__ volatile("lsl %1, %0" : "+r"(cpu) : "r"(CPU_SELECTOR) : "cc");
    if (cpu == thread->cpu)
        return;
    thread->cpu = cpu;
    thread->system.segments[CPU_SELECTOR / 8] =
        CPU_SEGMENT | (cpu & 0xffff) | (uint64_t)(cpu >> 16) << 48;
    (void)set_msr(thread, MSR_TSC_AUX, cpu);
}
