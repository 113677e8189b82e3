/*
 * Signal frames, laid out as Linux does. A handler starts with every region closed. What was open
 * is kept in the monitor, by the frame's address, so nothing in a frame can open a region.
 */
#include "regions/smap/monitor/monitor.h"

#include <asm/prctl.h>

#define RED_ZONE            128
#define CLEARED_IN_HANDLER  0x500              /* the trap and direction flags */
#define USER_SEGMENTS       0x002b000000000033 /* ss and cs, as in ring 3 */
#define HAS_XSAVE           0x1
#define AUTO_DISARM         INT32_MIN
#define MIN_STACK_SIZE      2048
#define FPU_NOTE            464 /* where Linux describes the rest of the state */
#define X87_CONTROL_DEFAULT 0x37f
#define MXCSR_DEFAULT       0x1f80
#define X87_AND_SSE         0x3

struct frame {
    uint64_t return_address;
    uint64_t flags, link;
    stack_t stack;
    mcontext_t registers;
    uint64_t mask;
    siginfo_t info;
};

#define AT(name) offsetof(struct kvm_regs, name)
/* In the order of gregs. */
static const uint8_t places[REG_RIP + 1] = {AT(r8),  AT(r9),  AT(r10), AT(r11), AT(r12), AT(r13),
                                            AT(r14), AT(r15), AT(rdi), AT(rsi), AT(rbp), AT(rbx),
                                            AT(rdx), AT(rax), AT(rcx), AT(rsp), AT(rip)};

static void export_registers(const struct pc_smap_thread *thread, greg_t *registers)
{
    for (size_t i = 0; i < sizeof places; i++)
        memcpy(&registers[i], (const char *)&thread->regs + places[i], sizeof *registers);
    registers[REG_EFL] = (greg_t)(thread->regs.rflags & ~PC_SMAP_ACCESS_FLAG);
    registers[REG_CSGSFS] = USER_SEGMENTS;
}

static void import_registers(struct pc_smap_thread *thread, const greg_t *registers)
{
    for (size_t i = 0; i < sizeof places; i++)
        memcpy((char *)&thread->regs + places[i], &registers[i], sizeof *registers);
    pc_smap_set_flags(thread, registers[REG_EFL]);
}

static void reset_fpu(struct pc_smap_thread *thread)
{
    memset(thread->fpu, 0, thread->machine->fpu_size);
    thread->fpu[PC_SMAP_FPU_X87] = X87_CONTROL_DEFAULT;
    thread->fpu[PC_SMAP_FPU_MXCSR] = MXCSR_DEFAULT;
    thread->fpu[PC_SMAP_FPU_PARTS] = X87_AND_SSE;
}

static bool is_on_signal_stack(const struct pc_smap_thread *thread)
{
    const stack_t *stack = &thread->signal_stack;

    return !(stack->ss_flags & AUTO_DISARM) &&
           thread->regs.rsp - (uint64_t)stack->ss_sp - 1 < stack->ss_size;
}

static stack_t describe_stack(const struct pc_smap_thread *thread)
{
    stack_t stack = thread->signal_stack;

    stack.ss_flags |= stack.ss_size == 0 ? SS_DISABLE : is_on_signal_stack(thread) ? SS_ONSTACK : 0;
    return stack;
}

static long set_stack(struct pc_smap_thread *thread, stack_t stack)
{
    const int mode = stack.ss_flags & ~AUTO_DISARM;

    if (is_on_signal_stack(thread))
        return -EPERM;
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
        return -EINVAL;
    if (mode != SS_DISABLE && stack.ss_size < MIN_STACK_SIZE)
        return -ENOMEM;
    stack.ss_flags &= AUTO_DISARM;
    thread->signal_stack = mode == SS_DISABLE ? (stack_t){0} : stack;
    return 0;
}

long pc_smap_sigaltstack(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    stack_t stack, old = describe_stack(thread);
    long err = 0;

    (void)number;
    if (arguments[0] != 0 && (err = pc_smap_read(thread, &stack, arguments[0], sizeof stack)) == 0)
        err = set_stack(thread, stack);
    return err != 0 || arguments[1] == 0 ? err
                                         : pc_smap_write(thread, arguments[1], &old, sizeof old);
}

/* Removes the record of a frame, and gives it; or no rights, if there is none. Needs the lock. */
static struct pc_smap_rights take_rights(struct pc_smap_thread *thread, uint64_t frame)
{
    struct pc_smap_rights *list = thread->frames, found = {0};

    for (size_t i = 0; i < PC_SMAP_MAX_FRAMES && list[i].frame != 0; i++) {
        if (list[i].frame != frame)
            continue;
        found = list[i];
        memmove(&list[i], &list[i + 1], (PC_SMAP_MAX_FRAMES - 1 - i) * sizeof *list);
        list[PC_SMAP_MAX_FRAMES - 1].frame = 0;
        break;
    }
    return found;
}

/* siglongjmp leaves records behind. Each stays until its address is reused or the list fills. */
static void close_regions(struct pc_smap_thread *thread, uint64_t frame)
{
    pc_smap_lock(thread->machine);
    const struct pc_smap_rights rights = {frame, thread->open,
                                          thread->regs.rflags & PC_SMAP_ACCESS_FLAG};

    (void)take_rights(thread, frame);
    if (rights.open != 0 || rights.flag) {
        memmove(&thread->frames[1], thread->frames, sizeof thread->frames - sizeof rights);
        thread->frames[0] = rights;
    }
    thread->regs.rflags &= ~PC_SMAP_ACCESS_FLAG;
    pc_smap_set_open_and_unlock(thread, 0);
}

static void describe_fault(const struct pc_smap_thread *thread, const siginfo_t *info,
                           greg_t *registers)
{
    const uint64_t of_memory = PC_SMAP_SIGNAL(SIGSEGV) | PC_SMAP_SIGNAL(SIGBUS);
    const uint64_t others =
        PC_SMAP_SIGNAL(SIGILL) | PC_SMAP_SIGNAL(SIGFPE) | PC_SMAP_SIGNAL(SIGTRAP);

    if (info->si_code <= 0 || !(PC_SMAP_SIGNAL(info->si_signo) & (of_memory | others)))
        return;
    registers[REG_TRAPNO] = thread->trap_number;
    registers[REG_ERR] = thread->trap_error;
    if (PC_SMAP_SIGNAL(info->si_signo) & of_memory)
        registers[REG_CR2] = (greg_t)info->si_addr;
}

static long write_fpu(struct pc_smap_thread *thread, uint64_t address)
{
    const uint32_t size = thread->machine->fpu_size, end = FP_XSTATE_MAGIC2;
    const struct _fpx_sw_bytes note = {FP_XSTATE_MAGIC1, size + sizeof end, thread->machine->xcr0,
                                       .xstate_size = size};

    pc_smap_save_fpu(thread);
    memcpy((char *)thread->fpu + FPU_NOTE, &note, sizeof note);
    memcpy((char *)thread->fpu + size, &end, sizeof end);
    return pc_smap_write(thread, address, thread->fpu, size + sizeof end);
}

bool pc_smap_push_frame(struct pc_smap_thread *thread, const siginfo_t *info,
                        const struct pc_smap_action *action)
{
    struct kvm_regs *regs = &thread->regs;
    struct frame frame = {action->restorer, HAS_XSAVE, .stack = describe_stack(thread),
                          .mask = thread->mask, .info = *info};
    const uint64_t bottom = (uint64_t)frame.stack.ss_sp;
    const bool switches = action->flags & SA_ONSTACK && !(frame.stack.ss_flags & ~AUTO_DISARM);
    const uint64_t top = switches ? bottom + frame.stack.ss_size : regs->rsp - RED_ZONE;
    const uint64_t fpu = (top - thread->machine->fpu_size - sizeof(uint32_t)) & -64UL;
    const uint64_t address = ((fpu - sizeof frame) & -16UL) - 8;

    if ((switches || frame.stack.ss_flags & SS_ONSTACK) && address <= bottom)
        return false;
    export_registers(thread, frame.registers.gregs);
    frame.registers.fpregs = (fpregset_t)fpu;
    describe_fault(thread, info, frame.registers.gregs);
    close_regions(thread, address);
    if (write_fpu(thread, fpu) != 0 || pc_smap_write(thread, address, &frame, sizeof frame) != 0)
        return false;

    if (frame.stack.ss_flags & AUTO_DISARM)
        thread->signal_stack = (stack_t){0};
    reset_fpu(thread);
    (void)pc_smap_load_fpu(thread);
    regs->rip = action->handler;
    regs->rsp = address;
    regs->rdi = info->si_signo;
    regs->rsi = address + offsetof(struct frame, info);
    regs->rdx = address + offsetof(struct frame, flags);
    regs->rax = 0;
    regs->rflags &= ~CLEARED_IN_HANDLER;
    return true;
}

bool pc_smap_pop_frame(struct pc_smap_thread *thread)
{
    const uint64_t address = thread->regs.rsp - 8;
    struct frame frame;

    reset_fpu(thread);
    if (pc_smap_read(thread, &frame, address, offsetof(struct frame, info)) != 0 ||
        (frame.registers.fpregs != NULL &&
         pc_smap_read(thread, thread->fpu, (uint64_t)frame.registers.fpregs,
                      thread->machine->fpu_size) != 0) ||
        pc_smap_load_fpu(thread) != 0)
        return false;

    pc_smap_lock(thread->machine);
    const struct pc_smap_rights rights = take_rights(thread, address);
    thread->regs.rflags = rights.flag ? PC_SMAP_ACCESS_FLAG : 0;
    pc_smap_set_open_and_unlock(thread, rights.open);
    import_registers(thread, frame.registers.gregs);
    (void)set_stack(thread, frame.stack);
    thread->mask = frame.mask;
    return true;
}

/* Code that raises SIGBUS: shared memory does not grow when its mapping does. */
static greg_t page_past_end(void)
{
    long page = PC_SYSCALL(SYS_mmap, 0, PC_SMAP_PAGE, PROT_READ | PROT_EXEC,
                           MAP_SHARED | MAP_ANONYMOUS, -1);

    return PC_SYSCALL(SYS_mremap, page, PC_SMAP_PAGE, 2 * PC_SMAP_PAGE, MREMAP_MAYMOVE) +
           (greg_t)PC_SMAP_PAGE;
}

static greg_t code_that_raises(int number)
{
    switch (number) {
    case SIGILL:
        return (greg_t)pc_smap_cause_sigill;
    case SIGFPE:
        return (greg_t)pc_smap_cause_sigfpe;
    case SIGTRAP:
        return (greg_t)pc_smap_cause_sigtrap;
    case SIGBUS:
        return page_past_end();
    default:
        return (greg_t)pc_smap_cause_sigsegv;
    }
}

/* Takes the signal natively with the program's registers, so that a core dump shows those. */
void pc_smap_crash(struct pc_smap_thread *thread, const siginfo_t *info)
{
    ucontext_t context = {.uc_stack.ss_flags = SS_DISABLE};
    const long process = PC_SYSCALL(SYS_getpid), task = PC_SYSCALL(SYS_gettid);
    struct kvm_sregs sregs;

    pc_smap_get_sregs(thread, &sregs);
    export_registers(thread, context.uc_mcontext.gregs);
    context.uc_sigmask.__val[0] = ~PC_SMAP_SIGNAL(info->si_signo);

    /* The lock is kept, so that no thread puts a handler back, unless other processes need it. */
    if (thread->actions == thread->machine->actions && !thread->has_own_files)
        pc_smap_lock(thread->machine);
    PC_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, 0, sizeof(uint64_t));
    PC_SYSCALL(SYS_rt_sigaction, info->si_signo, &(struct pc_smap_action){0}, 0, sizeof(uint64_t));
    /* The first process of a PID namespace ignores what it sends itself. */
    if (process == 1 || PC_SYSCALL(SYS_rt_tgsigqueueinfo, process, task, info->si_signo, info) != 0)
        context.uc_mcontext.gregs[REG_RIP] = code_that_raises(info->si_signo);
    PC_SYSCALL(SYS_arch_prctl, ARCH_SET_FS, sregs.fs.base);
    pc_smap_return_to(&context);
}

/* Runs in a native signal handler, and goes on with the interrupted code on the virtual CPU. */
void pc_smap_take_over_thread(struct pc_smap_thread *thread, const ucontext_t *context)
{
    const char *fpu = (const char *)context->uc_mcontext.fpregs;

    import_registers(thread, context->uc_mcontext.gregs);
    memcpy(thread->fpu, fpu, thread->machine->fpu_size);
    thread->mask = context->uc_sigmask.__val[0];
    (void)set_stack(thread, context->uc_stack);
    pc_smap_take_over_robust_list(thread);
    PC_SYSCALL(SYS_arch_prctl, ARCH_GET_FS, &thread->fs_base);
    PC_SYSCALL(SYS_arch_prctl, ARCH_GET_GS, &thread->gs_base);
    PC_SYSCALL(SYS_arch_prctl, ARCH_SET_FS, thread);
    pc_smap_run_on_own_stack(thread);
}
