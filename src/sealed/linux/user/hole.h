/* The test kernel's hole: a system call that takes a job, a place, a buffer and a size. */
#pragma once

enum hole_job {
    HOLE_READ,
    HOLE_WRITE,
    /* Takes a hole_place, a process id or 0, and a number. Gives the place's address. */
    HOLE_FIND,
    /* Takes a struct hole_interrupt as its buffer. */
    HOLE_INTERRUPT,
    /* Makes the kernel warn if the place is not 0, which is a trap that changes its own context. */
    HOLE_WARN,
};

enum hole_place {
    /* A function that nothing calls, and a function pointer to it. */
    HOLE_GOAL,
    HOLE_POINTER_TO_GOAL,
    /* That of the hole's own system call. */
    HOLE_RETURN_ADDRESS,
    HOLE_RESTART_FUNCTION,
    HOLE_CRED_POINTER,
    HOLE_FILE_UID,
    HOLE_PAGE_TABLE_ROOT,
    HOLE_SELINUX_INITIALIZED,
    /* The number is the descriptor of an AF_ALG socket. */
    HOLE_AES_KEYS,
    HOLE_MEMORY_START,
    HOLE_MEMORY_END,
    HOLE_PANIC_ON_OOPS,
    HOLE_TASK,
    /* The registers that the process has saved on entering the kernel. */
    HOLE_USER_CONTEXT,
    /* The number is a register's, and the result is an offset for struct hole_interrupt. */
    HOLE_SAVED_REGISTER,
};

/*
 * The kernel waits with these values in s1 and s11, and zero in s2. During an interrupt, it reads
 * or writes its own saved context. Then it gives back what the two registers hold.
 */
struct hole_interrupt {
    unsigned long s1, s11;
    unsigned long writes, offset, size;
    unsigned long words[33];
};
