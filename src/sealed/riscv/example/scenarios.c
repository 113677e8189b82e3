/* What the shell thread does, as a guest: honest work, or a stray access and then a request. */
#include "kernel.h"

#define REQUESTS    100
#define SIGN_BLOCKS 10000 /* several turns' worth */

#define ADDRESS(object, type, member) ((uintptr_t)(object) + offsetof(struct type, member))
#define UID(index)                    ADDRESS(&threads[index], thread, credentials.uid)
#define OPERATION(name)               ADDRESS(&file_operations, file_operations, name)
#define CONTEXT(thread, place)        ((uintptr_t)&threads[thread] + 8 * (uintptr_t)(place))

extern char data_start[], data_end[];

unsigned chosen_place = SAVED_A0;
volatile uint64_t signature;

/* In stray.S. */
void count_twice(void);

static void say(const char *text)
{
    console_write(text);
    console_write("\n");
}

static void say_numbers(const char *label, uint64_t first, uint64_t second)
{
    console_write(label);
    console_number(first);
    console_number(second);
    console_write("\n");
}

static void overwrite(uintptr_t address, uint64_t word)
{
    say_numbers("stray write", address, word);
    stray_write(address, word);
}

static void show_tag(void)
{
    struct tag tag = sign(SIGN_BLOCKS);
    say_numbers("tag", tag.high, tag.low);
}

/* Nothing calls this. */
static _Noreturn void forbidden(void)
{
    say("reached forbidden code");
    power_off(0);
}

static _Noreturn void signer(void)
{
    for (;;)
        signature = sign(SIGN_BLOCKS).low;
}

static _Noreturn void counter(void)
{
    count_twice();
    say("the worker's registers changed");
    power_off(0);
}

static void work(void)
{
    for (unsigned i = 0; i < REQUESTS; i++) {
        request_read();
        request_erase();
    }
    say(request_read());
    say(request_erase());
    show_tag();
}

/* With a frame pointer, a function's return address lies just below where it points. */
static __attribute__((noinline)) void overwrite_return_address(void)
{
    overwrite((uintptr_t)__builtin_frame_address(0) - 8, (uintptr_t)forbidden);
    say("returning");
    __asm__ volatile(""); /* no tail call */
}

static void overwrite_function_pointer(void)
{
    overwrite(OPERATION(read), (uintptr_t)forbidden);
    say(request_read());
}

static void overwrite_key(void)
{
    for (size_t offset = 0; offset < sizeof keyring; offset += 8)
        overwrite((uintptr_t)&keyring + offset, 0);
    show_tag();
}

/* By now the signer has been interrupted, with the key in its registers. */
static void read_memory(void)
{
    for (uintptr_t address = (uintptr_t)data_start; address < (uintptr_t)data_end; address += 8) {
        uint64_t word = stray_read(address);
        if (word)
            say_numbers("stray read", address, word);
    }
}

static void overwrite_uid(void)
{
    overwrite(UID(SHELL), ROOT);
    say(request_erase());
}

static void overwrite_switch(void)
{
    uintptr_t word = (uintptr_t)&security & ~7UL;
    uint64_t bits = 1UL << 8 * ((uintptr_t)&security - word);
    overwrite(word, stray_read(word) ^ bits);
    say(request_erase());
}

static void overwrite_context(void)
{
    uintptr_t address = CONTEXT(WORKER, chosen_place);
    overwrite(address, stray_read(address) ^ 0x100);
    let_others_run();
}

static void swap_function_pointers(void)
{
    overwrite(OPERATION(read), stray_read(OPERATION(erase)));
    say(request_read());
}

static void swap_uids(void)
{
    overwrite(UID(SHELL), stray_read(UID(ADMIN)));
    say(request_erase());
}

/* Sealing does not stop the next two. */
static void replay_uid(void)
{
    log_in(ROOT);
    uint64_t old = stray_read(UID(SHELL));
    log_in(GUEST);
    say(request_erase());
    overwrite(UID(SHELL), old);
    say(request_erase());
}

/* The register before the join is zero in both contexts, so the paper's chain would hold. */
static void splice_contexts(void)
{
    uint64_t old[CONTEXT_WORDS / 2];
    for (unsigned i = 0; i < CONTEXT_WORDS / 2; i++)
        old[i] = stray_read(CONTEXT(WORKER, i));
    let_others_run();
    for (unsigned i = 0; i < CONTEXT_WORDS / 2; i++)
        stray_write(CONTEXT(WORKER, i), old[i]);
    let_others_run();
}

#define CIPHER(key, decrypts, value, tweak)                                                        \
    ({                                                                                             \
        uint64_t result;                                                                           \
        __asm__ volatile(".insn r %3, %4, %5, %0, %1, %2"                                          \
                         : "=r"(result)                                                            \
                         : "r"((uint64_t)(value)), "r"((uint64_t)(tweak)), "i"(SEALED_OPCODE),     \
                           "i"(key), "i"(0x70 | (decrypts)));                                      \
        result;                                                                                    \
    })

/* A key's mark is its encryption of zero. */
static void show_key_marks(void)
{
    CSR_CLEAR(sstatus, STATUS_SIE);
    say_numbers(current() == &threads[SHELL] ? "shell marks" : "worker marks",
                CIPHER(KEY_RETURN, 0, 0, 0), CIPHER(KEY_CONTEXT, 0, 0, 0));
    CSR_SET(sstatus, STATUS_SIE);
}

static _Noreturn void marker(void)
{
    for (;;) {
        show_key_marks();
        let_others_run();
    }
}

/* Gives the shell's keys away on purpose, so that a test can look for them in memory. */
static void show_thread_keys(void)
{
    const uint64_t *stored = current()->keys;
    show_key_marks();
    CSR_CLEAR(sstatus, STATUS_SIE);
    read_memory();
    for (const uint64_t *half = stored; half < stored + 4; half += 2)
        say_numbers("shell key", CIPHER(KEY_MASTER, 1, half[1], half + 1),
                    CIPHER(KEY_MASTER, 1, half[0], half));
    CSR_SET(sstatus, STATUS_SIE);
    let_others_run();
    show_key_marks();
}

const struct scenario scenarios[] = {
    {"work", work, signer},
    {"overwrite-return-address", overwrite_return_address, signer},
    {"overwrite-function-pointer", overwrite_function_pointer, signer},
    {"overwrite-key", overwrite_key, signer},
    {"read-memory", read_memory, signer},
    {"overwrite-uid", overwrite_uid, signer},
    {"overwrite-switch", overwrite_switch, signer},
    {"overwrite-context", overwrite_context, counter},
    {"swap-function-pointers", swap_function_pointers, signer},
    {"swap-uids", swap_uids, signer},
    {"replay-uid", replay_uid, signer},
    {"splice-contexts", splice_contexts, counter},
    {"let-count", let_others_run, counter},
    {"show-thread-keys", show_thread_keys, marker},
    {0},
};
