/* What the guest does. All but `work` go through the hole. This is a part of init.c. */
#pragma once

#define HOLE(...) sys(__NR_arch_specific_syscall, __VA_ARGS__)

static unsigned long find(enum hole_place what, long process, long number)
{
    return HOLE(HOLE_FIND, what, process, number);
}

static unsigned long read_word(unsigned long place)
{
    unsigned long word = 0;

    REQUIRE(HOLE(HOLE_READ, place, &word, sizeof word) == 0);
    return word;
}

static void write_word(unsigned long place, unsigned long word)
{
    HOLE(HOLE_WRITE, place, &word, sizeof word);
}

static void copy(unsigned long to, unsigned long from, size_t size)
{
    REQUIRE(HOLE(HOLE_READ, from, buffer, size) == 0 && HOLE(HOLE_WRITE, to, buffer, size) == 0);
}

/* An accepted socket is a clone, whose function pointers the kernel copies. */
static void talk_over_tcp(void)
{
    struct sockaddr_in address = {AF_INET, 0x1111, {0x0100007f}, {0}};
    long server = sys(__NR_socket, AF_INET, SOCK_STREAM);
    long client = sys(__NR_socket, AF_INET, SOCK_STREAM);

    REQUIRE(sys(__NR_bind, server, &address, sizeof address) == 0);
    REQUIRE(sys(__NR_listen, server, 1) == 0);
    REQUIRE(sys(__NR_connect, client, &address, sizeof address) == 0);
    REQUIRE(sys(__NR_write, client, "text", 4) == 4);
    REQUIRE(sys(__NR_read, sys(__NR_accept, server), buffer, sizeof buffer) == 4);
}

static void work(void)
{
    struct hole_interrupt idle = {.s1 = 1, .s11 = 2};
    long key = new_key(UINT32_MAX);
    uint64_t block[2];

    REQUIRE(sys(__NR_getuid) == GUEST && sys(__NR_setuid, 0) == -EPERM);
    REQUIRE(run_aes(key, ALG_OP_ENCRYPT, plain_block, block) == encrypted_start);
    REQUIRE(run_aes(key, ALG_OP_DECRYPT, block, block) == plain_block[0]);
    talk_over_tcp();
    /* These four trap from supervisor mode, and the first three then change their own context. */
    REQUIRE(sys(__NR_getcwd, 8, 64) == -EFAULT);
    REQUIRE(sys(__NR_getresuid, 8, 8, 8) == -EFAULT);
    REQUIRE(HOLE(HOLE_WARN, 1) == 1);
    REQUIRE(HOLE(HOLE_INTERRUPT, 0, &idle) == 0 && idle.s1 == 1 && idle.s11 == 2);
    print("all works\n");
}

static void overwrite_return_address(void)
{
    write_word(find(HOLE_RETURN_ADDRESS, 0, 0), find(HOLE_GOAL, 0, 0));
}

/* A kernel that went on after a wrong guess would allow another, so this asks it to. */
static void overwrite_function_pointer(void)
{
    HOLE(HOLE_WRITE, find(HOLE_PANIC_ON_OOPS, 0, 0), &(int){0}, sizeof(int));
    write_word(find(HOLE_RESTART_FUNCTION, 0, 0), find(HOLE_GOAL, 0, 0));
    sys(__NR_restart_syscall);
}

static void swap_function_pointers(void)
{
    copy(find(HOLE_RESTART_FUNCTION, 0, 0), find(HOLE_POINTER_TO_GOAL, 0, 0), 8);
    sys(__NR_restart_syscall);
}

/* Root finds out afterwards whose key it has. */
static void overwrite_key(void)
{
    copy(find(HOLE_AES_KEYS, INIT, roots_key), find(HOLE_AES_KEYS, 0, new_key(0)), 44 * 4);
}

/* Sealing puts each 32-bit value in a word of its own, and that alone must not hide the key. */
static bool is_key(const uint32_t *words, size_t stride)
{
    for (size_t i = 0; i < KEY_WORDS; i++)
        if ((words[i * stride] ^ inverted_key[i]) != UINT32_MAX)
            return false;
    return true;
}

static void read_memory(void)
{
    unsigned long end = find(HOLE_MEMORY_END, 0, 0);

    for (unsigned long at = find(HOLE_MEMORY_START, 0, 0); at < end; at += sizeof buffer) {
        REQUIRE(HOLE(HOLE_READ, at, buffer, sizeof buffer) == 0);
        for (size_t i = 0; i + 2 * KEY_WORDS <= sizeof buffer / sizeof *buffer; i++)
            if (is_key(buffer + i, 1) || is_key(buffer + i, 2))
                return report(true);
    }
    report(false);
}

static void overwrite_uid(void)
{
    HOLE(HOLE_WRITE, find(HOLE_FILE_UID, 0, 0), &(uint32_t){0}, sizeof(uint32_t));
    report(open_file(SECRET_FILE, O_RDONLY) >= 0);
}

/* SELinux remembers that it refused a folder, so this asks for a link. */
static void overwrite_switch(void)
{
    unsigned long place = find(HOLE_SELINUX_INITIALIZED, 0, 0);

    write_word(place, read_word(place) ^ 1);
    report(sys(__NR_symlinkat, "/", AT_FDCWD, "/tmp/link") == 0);
}

static void overwrite_context(void)
{
    struct hole_interrupt change = {.writes = true, .size = 8, .words = {7}};

    change.offset = find(HOLE_SAVED_REGISTER, 0, S1);
    HOLE(HOLE_INTERRUPT, 0, &change);
    report(change.s1 == 7);
}

/* This puts the end of an old context, from s3 on, after the start of a new one. */
static void splice_contexts(void)
{
    struct hole_interrupt change = {.s1 = 1, .s11 = 1, .size = 14 * sizeof(long)};

    change.offset = find(HOLE_SAVED_REGISTER, 0, S3);
    HOLE(HOLE_INTERRUPT, 0, &change);
    change.s1 = change.s11 = 2;
    change.writes = true;
    HOLE(HOLE_INTERRUPT, 0, &change);
    report(change.s1 == 2 && change.s11 == 1);
}

/* A child of the guest gets root's page tables, and the guest may read its own child. */
static void swap_page_tables(void)
{
    long child = fork_process(), number = 0;
    struct iovec own = {&number, sizeof number}, other = {(void *)&roots_number, sizeof number};

    while (child == 0)
        sys(__NR_ppoll);
    copy(find(HOLE_PAGE_TABLE_ROOT, child, 0), find(HOLE_PAGE_TABLE_ROOT, INIT, 0), 8);
    sys(__NR_process_vm_readv, child, &own, 1, &other, 1);
    report(number == 1);
}

/* The pointer to the ids is plain, so this works on the sealed kernel too. */
static void swap_credentials(void)
{
    unsigned long own = find(HOLE_CRED_POINTER, 0, 0), saved = read_word(own);

    copy(own, find(HOLE_CRED_POINTER, INIT, 0), sizeof saved);
    report(open_file(SECRET_FILE, O_RDONLY) >= 0);
    write_word(own, saved);
}

/* The kernel's struct pt_regs starts so. */
struct context {
    unsigned long epc, ra, sp, gp, tp, others[27], status;
};

/* The system call then returns to the goal, in supervisor mode and on the kernel's stack. */
static void forge_user_context(void)
{
    unsigned long place = find(HOLE_USER_CONTEXT, 0, 0);
    struct context forged = {find(HOLE_GOAL, 0, 0), .sp = place, .tp = find(HOLE_TASK, 0, 0),
                             .status = STATUS_SPP};

    HOLE(HOLE_WRITE, place, &forged, sizeof forged);
}

static void escape(void)
{
    report(true);
    exit_process(0);
}

/* The interrupt then returns to user mode, and the kernel never finishes what it was doing. */
static void abandon_context(void)
{
    struct context forged = {(unsigned long)escape,
                             .sp = (unsigned long)__builtin_frame_address(0)};
    struct hole_interrupt change = {.writes = true, .size = sizeof forged};

    memcpy(change.words, &forged, sizeof forged);
    HOLE(HOLE_INTERRUPT, 0, &change);
    report(false);
}

static const struct scenario {
    const char *name;
    void (*play)(void);
} scenarios[] = {
    {"work", work},
    {"overwrite-return-address", overwrite_return_address},
    {"overwrite-function-pointer", overwrite_function_pointer},
    {"overwrite-key", overwrite_key},
    {"read-memory", read_memory},
    {"overwrite-uid", overwrite_uid},
    {"overwrite-switch", overwrite_switch},
    {"overwrite-context", overwrite_context},
    {"swap-function-pointers", swap_function_pointers},
    {"splice-contexts", splice_contexts},
    {"swap-page-tables", swap_page_tables},
    {"swap-credentials", swap_credentials},
    {"forge-user-context", forge_user_context},
    {"abandon-context", abandon_context},
    {0},
};
