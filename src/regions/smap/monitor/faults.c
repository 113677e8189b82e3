/* Exceptions: the monitor handles most page faults itself, and turns all else into signals. */
#include "regions/smap/monitor/monitor.h"

enum vector {
    DIVIDE = 0,
    DEBUG = 1,
    BREAKPOINT = 3,
    INVALID_OPCODE = 6,
    NOT_PRESENT = 11,
    STACK = 12,
    PAGE_FAULT = 14,
    X87 = 16,
    SIMD = 19,
};

#define BY_WRITE 0x02
#define BY_USER  0x04
#define BY_FETCH 0x10

#define CAREFUL_FAULTS 16
#define MAX_REFUSALS   64

/* After pc_smap_on_refused_page(), each thread maps only single, tested pages for its next faults.
 */
static bool must_be_careful(struct pc_smap_thread *thread)
{
    if (thread->refusals_seen != thread->machine->refusal_count)
        thread->careful_faults = CAREFUL_FAULTS;
    thread->refusals_seen = thread->machine->refusal_count;
    if (thread->careful_faults == 0)
        return false;
    thread->careful_faults--;
    return true;
}

/* On failure, thread->fault says why. Trying an access natively also grows the main stack. */
static bool map_memory(struct pc_smap_thread *thread, uint64_t address, uint64_t error)
{
    struct pc_smap_machine *machine = thread->machine;
    const struct pc_smap_range *range = pc_smap_range_at(machine, address);
    const int known = range != NULL ? range->protection : PROT_NONE;
    const uint64_t page = address & -PC_SMAP_PAGE;
    const bool writes = error & BY_WRITE, is_careful = must_be_careful(thread);
    char byte;

    if (!is_careful && !(error & BY_FETCH) && known & (writes ? PROT_WRITE : PROT_READ)) {
        pc_smap_fill(machine, pc_smap_shared_root(thread), address, range->start, range->end,
                     PC_SMAP_NO_EXECUTE | (known & PROT_WRITE ? PC_SMAP_WRITABLE : 0));
        return true;
    }
    if (writes ? pc_smap_touch((void *)address) : pc_smap_copy(&byte, (void *)address, 1))
        return false;
    if (error & BY_FETCH && !(known & PROT_EXEC))
        return false;
    if (error & BY_FETCH)
        pc_smap_map_code(thread, range, page);
    else
        pc_smap_fill(machine, pc_smap_shared_root(thread), address, page, page + PC_SMAP_PAGE,
                     PC_SMAP_NO_EXECUTE | (writes ? PC_SMAP_WRITABLE : 0));
    return true;
}

static void on_page_fault(struct pc_smap_thread *thread, uint64_t error)
{
    struct pc_smap_machine *machine = thread->machine;
    struct kvm_sregs sregs;
    bool is_handled = false;

    pc_smap_get_sregs(thread, &sregs);
    const uint64_t address = sregs.cr2, slot = address / PC_SMAP_SLOT_SIZE;
    thread->fault.si_signo = SIGSEGV;
    thread->fault.si_code = address < PC_SMAP_USER_END ? SEGV_ACCERR : SEGV_MAPERR;

    pc_smap_lock(machine);
    if (pc_smap_in_zone(machine, address)) {
        is_handled = !(error & BY_FETCH) && pc_smap_map_region(thread, address, error & BY_WRITE);
    } else if (address < PC_SMAP_USER_END) {
        is_handled = map_memory(thread, address, error);
        thread->root[slot] = pc_smap_shared_root(thread)[slot] & ~PC_SMAP_USER;
    }
    pc_smap_unlock(machine);
    if (!is_handled)
        pc_smap_raise(thread, thread->fault.si_signo, thread->fault.si_code, address);
}

/*
 * The kernel refused a page that the tables allow, such as one past the end of a file. KVM does not
 * say which, so the instruction must fault on each of its pages anew.
 */
void pc_smap_on_refused_page(struct pc_smap_thread *thread)
{
    struct pc_smap_machine *machine = thread->machine;

    thread->refusals = thread->refused_at == thread->regs.rip ? thread->refusals + 1 : 0;
    thread->refused_at = thread->regs.rip;
    if (thread->refusals >= MAX_REFUSALS) { /* memory that the process can use, and KVM cannot */
        pc_smap_raise(thread, SIGBUS, BUS_OBJERR, 0);
        return;
    }
    pc_smap_lock(machine);
    pc_smap_clear(machine, 0, PC_SMAP_USER_END);
    machine->refusal_count++;
    pc_smap_unlock(machine);
    pc_smap_flush_tlb(thread);
}

static int floating_point_code(struct pc_smap_thread *thread, unsigned vector)
{
    static const int codes[] = {FPE_FLTINV, FPE_FLTUND, FPE_FLTDIV,
                                FPE_FLTOVF, FPE_FLTUND, FPE_FLTRES};

    pc_smap_save_fpu(thread);
    uint64_t x87 = thread->fpu[PC_SMAP_FPU_X87], simd = thread->fpu[PC_SMAP_FPU_MXCSR];
    uint64_t unmasked = vector == X87 ? x87 >> 16 & ~x87 : simd & ~(simd >> 7);
    return codes[__builtin_ctzll(unmasked | 1 << 5)];
}

static void raise_for(struct pc_smap_thread *thread, unsigned vector)
{
    const uint64_t rip = thread->regs.rip;

    switch (vector) {
    case DIVIDE:
        return pc_smap_raise(thread, SIGFPE, FPE_INTDIV, rip);
    case DEBUG:
        return pc_smap_raise(thread, SIGTRAP, TRAP_TRACE, rip);
    case BREAKPOINT:
        return pc_smap_raise(thread, SIGTRAP, SI_KERNEL, 0);
    case INVALID_OPCODE:
        return pc_smap_raise(thread, SIGILL, ILL_ILLOPN, rip);
    case NOT_PRESENT:
    case STACK:
        return pc_smap_raise(thread, SIGBUS, SI_KERNEL, 0);
    case X87:
    case SIMD:
        return pc_smap_raise(thread, SIGFPE, floating_point_code(thread, vector), rip);
    default:
        return pc_smap_raise(thread, SIGSEGV, SI_KERNEL, 0);
    }
}

/* The monitor returns for the program, so no `iret` ever reads flags from memory. */
void pc_smap_on_exception(struct pc_smap_thread *thread, unsigned vector)
{
    const struct pc_smap_exception frame = thread->exception;
    const bool has_error = thread->regs.rsp % 16 == 0; /* the CPU pushed six words, not five */

    thread->exception = (struct pc_smap_exception){0};
    thread->regs.rip = frame.rip;
    thread->regs.rsp = frame.rsp;
    pc_smap_set_flags(thread, frame.rflags);
    thread->trap_number = vector;
    thread->trap_error =
        !has_error ? 0 : (uint32_t)frame.error | (vector == PAGE_FAULT ? BY_USER : 0);
    if ((uint16_t)frame.cs != PC_SMAP_CODE_SELECTOR)
        pc_smap_raise(thread, SIGSEGV, SI_KERNEL, 0);
    else if (vector == PAGE_FAULT && has_error)
        on_page_fault(thread, frame.error);
    else
        raise_for(thread, vector);
}
