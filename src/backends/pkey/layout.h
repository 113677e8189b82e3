/*
 * What the library and its guard agree on. The guard is built into the library, so nothing here is
 * stored. C, assembly and the linker script all read it.
 *
 * The arena's start and size are multiples of 4 GiB, so that the filter compares upper halves
 * alone. All of it is reserved for good, and only the guard may map anything in it. Code that is
 * loaded later lies in a zone below it.
 */
#ifndef PC_BACKENDS_PKEY_LAYOUT_H
#define PC_BACKENDS_PKEY_LAYOUT_H

#include "abi/pkey_arena.h"

#define PC_PAGE             0x1000
#define PC_MIN_ARENA_SIZE   0x200000000
#define PC_AT_CONFIG        0x10000 /* after the guard's code; anyone reads, nobody writes */
#define PC_AT_WIPED         0x40000 /* and those that are zero in a child */
#define PC_AT_SERVICE_STACK 0xc0000 /* its top; the 64 KiB below it follow those variables */
#define PC_AT_CRASH_STACK   0x100000
#define PC_CRASH_STACK_SIZE 0x10000
#define PC_AT_LANES         0x1000000 /* each lane's frame, notice and window; open to all */
#define PC_AT_STACKS        0x8000000
#define PC_AT_STAGING       0x40000000 /* where the guard prepares a mapping */
#define PC_STAGING_SIZE     0x40000000
#define PC_AT_VAULT         0xc0000000 /* the running copy; the stored ones end the arena */
#define PC_PROGRAM_SIZE     0x40000000 /* its first part, which has all its code */

/* The filter guards the 8 GiB just below the arena too, so the zone ends that far from it. */
#define PC_ZONE_DISTANCE 0x400000000 /* from its start up to the arena's */
#define PC_ZONE_SIZE     0x200000000

/* PKRU inside the gate: keys 0 and 15 alone. Outside, it is at least PC_KEYS_CLOSED. */
#define PC_KEYS_OPEN   0x3ffffffc
#define PC_KEYS_CLOSED 0xf0000000

/* The gate is told a lane by the offset of its struct pc_lane in the vault's record. */
#define PC_LANE_MASK    0x3fc0
#define PC_LANE_NUMBERS 256
#define PC_CONTROL_LANE 1
#define PC_LANE_END     130
#define PC_LANE_SIZE    0x41000
#define PC_NOTICE_AT    0x100

/* Each lane has this much of PC_AT_STACKS: a fence, then the stack. */
#define PC_STACK_SHIFT 19
#define PC_FENCE_SIZE  0x38000
#define PC_STACK_SLACK 0x4000 /* what the guard needs below a signal frame */

#define PC_INDEX_MASK 0x7ff
#define PC_USE_FRAME  0x400

/* struct privcall_vault, which the gate's quick way reads before it opens the key. */
#define PC_RECORD_ROUTINE_COUNT 0
#define PC_RECORD_PAUSED        64
#define PC_RECORD_WAITERS       68
#define PC_RECORD_IMAGE         0x3008
#define PC_RECORD_FIRST_NUMBER  0x3010

/* struct pc_guard_config */
#define PC_CONFIG_INVOKE     0
#define PC_CONFIG_FINISH     8
#define PC_CONFIG_WAKE       16
#define PC_CONFIG_SIGNAL     24
#define PC_CONFIG_RETRY      32
#define PC_CONFIG_ARENA_SIZE 40

#ifndef __ASSEMBLER__

#include "abi/pkey_vault.h"
#include "base/system_call.h"

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* The start of the guard's code. Each is an offset from there. */
struct pc_guard_header {
    uint32_t invoke;      /* privcall_invoke() for a routine without arguments */
    uint32_t enter;       /* the same once the lane is held; see host/entry.S */
    uint32_t service;     /* long (enum pc_service, long, long, long, long, long) */
    uint32_t reopen;      /* from here to `commit`, the key is open on the program's stack */
    uint32_t commit;      /* the instruction that leaves that stack */
    uint32_t lane_in_tls; /* 32 bits that the library fills in: a thread-local variable's offset */
    uint32_t trusted_end; /* just past the one system call that carries the cookie */
};

struct pc_guard_config {
    void (*invoke)(void); /* where the quick way gives up */
    void (*finish)(void); /* where it goes on after all but plain success */
    void (*wake)(void);
    void (*signal)(int, siginfo_t *, void *); /* a signal that came outside the vault */
    void (*retry)(void); /* where it has let go of a lane, since the lanes are paused */
    size_t arena_size, vault_size, copy_size;
    uintptr_t restorer;
    bool frames_ignore_keys; /* the kernel writes a signal frame whatever PKRU says */
    bool is_sandboxed; /* by an earlier seccomp filter, which may kill for a rare system call */
};

/* The first of the guard's variables, which the library sets before it gives them the key. */
struct pc_guard_seed {
    uint64_t cookie; /* the sixth argument of the guard's own system calls; page-aligned */
};

enum pc_outcome_kind {
    PC_STEP_DONE = 0,
    PC_STEP_ENDED,     /* a lane's first step is done */
    PC_STEP_SIGNALLED, /* enter again to go on */
    PC_STEP_REFUSED,   /* nothing ran */
    PC_STEP_DIED,
};

#define PC_CAUSE_EXITED  0x100 /* plus the status; lower causes are signals */
#define PC_CAUSE_STOPPED 0x200

/* Beside each frame. After any outcome but the first, the thread's signals are all blocked. */
struct pc_notice {
    uint32_t outcome;
    uint32_t cause; /* why the vault is dead, or 0 */
    uint64_t mask;  /* the signals that were blocked before */
    siginfo_t signal;
    uint32_t file_count; /* these two are the library's to write */
    int files[PRIVCALL_MAX_ARGUMENTS];
};

/*
 * Makes a thread leave the vault for a look at its state. glibc keeps this signal for itself, so no
 * program blocks it.
 */
#define PC_NUDGE_SIGNAL 33
#define PC_NUDGE_VALUE  0x7063616c6c6e6467

/* In a nudge's si_errno. */
enum pc_nudge_reason {
    PC_NUDGE_TO_LOOK = 0,
    PC_NUDGE_TO_PREPARE, /* once, for each thread that is older than the guard */
};

#define PC_LAST_SIGNAL        64
#define PC_SIGNAL_BIT(number) (1ULL << ((number)-1))

/* These always have a handler, and are never blocked: the kernel would end the program instead. */
#define PC_FAULT_SIGNALS                                                                           \
    (PC_SIGNAL_BIT(SIGSEGV) | PC_SIGNAL_BIT(SIGBUS) | PC_SIGNAL_BIT(SIGILL) |                      \
     PC_SIGNAL_BIT(SIGFPE) | PC_SIGNAL_BIT(SIGTRAP) | PC_SIGNAL_BIT(SIGSYS))

/* The kernel's own struct sigaction. */
struct pc_action {
    uintptr_t handler;
    uint64_t flags;
    uintptr_t restorer;
    uint64_t mask;
};

#define PC_MAX_SEGMENTS 8

struct pc_segment {
    uintptr_t bytes;
    uint32_t byte_count; /* the rest is zero */
    uint32_t offset;     /* from PC_AT_VAULT; its page starts the segment */
    uint32_t size;
    uint32_t protection;
};

struct pc_program {
    struct pc_segment segments[PC_MAX_SEGMENTS]; /* in rising order */
    uint32_t segment_count;
    uint32_t entry, headers, header_count;
    uint32_t may_swap;
};

/* Any code of the program may ask for these, with all signals blocked. */
enum pc_service {
    PC_SERVICE_SET_ACTION, /* (signal, SIG_DFL or SIG_IGN or any other value, flags) */
    PC_SERVICE_ADMIT,      /* (): prepares this thread for a routine that overflows its stack */
    PC_SERVICE_ADD_CODE,   /* (address, size, bytes) */
    PC_SERVICE_REMAP,      /* as mremap */
    PC_SERVICE_LOAD,       /* (struct pc_program *), which then is the running copy */
    PC_SERVICE_STOP,       /* (): ends the running copy, and gives the cause of its end */
    PC_SERVICE_DESTROY,    /* (a copy's id, or 0 for the running one) */
    PC_SERVICE_DUPLICATE,  /* (id): a new id */
    PC_SERVICE_BEQUEATH,   /* (id): the next child inherits it */
    PC_SERVICE_ADOPT,      /* (id), in that child */
    PC_SERVICE_RUN,        /* (id): it becomes the running copy, and its id is free */
};

/* A pair of bytes that enters the kernel: syscall, sysenter or int $0x80. */
static inline bool pc_enters_kernel(const unsigned char *pair)
{
    return (pair[0] == 0x0f && (pair[1] == 0x05 || pair[1] == 0x34)) ||
           (pair[0] == 0xcd && pair[1] == 0x80);
}

static inline bool pc_is_errno(long result)
{
    return result < 0 && result >= -PC_MAX_ERRNO;
}

static inline void *pc_pointer_to(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline uintptr_t pc_page_down(uintptr_t address)
{
    return address & ~(uintptr_t)(PC_PAGE - 1);
}

static inline uintptr_t pc_page_up(uintptr_t address)
{
    return pc_page_down(address + PC_PAGE - 1);
}

/* Gives the mask as it was. */
static inline uint64_t pc_change_signal_mask(int how, uint64_t signals)
{
    uint64_t before = 0;

    PC_SYSCALL(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
    return before;
}

static inline uint64_t pc_block_signals(void)
{
    return pc_change_signal_mask(SIG_SETMASK, UINT64_MAX);
}

static inline void pc_set_signal_mask(uint64_t mask)
{
    pc_change_signal_mask(SIG_SETMASK, mask);
}

/* Gives 0 or a negative errno. */
static inline long pc_nudge(long thread, enum pc_nudge_reason reason)
{
    siginfo_t info = {.si_signo = PC_NUDGE_SIGNAL, .si_errno = reason, .si_code = SI_QUEUE};

    info.si_value.sival_ptr = pc_pointer_to(PC_NUDGE_VALUE);
    return PC_SYSCALL(SYS_rt_tgsigqueueinfo, PC_SYSCALL(SYS_getpid), thread, PC_NUDGE_SIGNAL,
                      &info);
}

static inline bool pc_is_nudge(const siginfo_t *info)
{
    return info->si_signo == PC_NUDGE_SIGNAL && info->si_code < 0 &&
           (uintptr_t)info->si_value.sival_ptr == PC_NUDGE_VALUE;
}

#endif
#endif
