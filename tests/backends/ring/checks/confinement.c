/* The kernel is safe from both sides. The guest fails the run if the kernel so much as warns. */
#include "specimen_fixture.h"

#include <stdlib.h>
#include <sys/wait.h>

#define SELECTORS 0x10000

/* Fields of what `lar` gives. */
#define RING_OF(rights) ((rights) >> 13 & 3)
#define TYPE_OF(rights) ((rights) >> 8 & 0x1f)
#define IS_64_BIT       0x200000
#define SEGMENT         0x10
#define CODE            0x18
#define CONFORMING      0x04
#define CALL_GATE       0x0c

struct census {
    size_t gates;
    size_t ring_2_code;
};

static void judge(struct census *census, uint32_t selector, uint32_t rights)
{
    if (rights != 0 && !(TYPE_OF(rights) & SEGMENT)) {
        assert_int_equal(TYPE_OF(rights), CALL_GATE);
        require(selector == (PC_RING_ENTER_GATE & ~3) || selector == (PC_RING_EXIT_GATE & ~3));
        census->gates++;
    } else if ((TYPE_OF(rights) & CODE) == CODE) {
        require(!(TYPE_OF(rights) & CONFORMING));
        require(RING_OF(rights) == 3 || (RING_OF(rights) == 2 && !(rights & IS_64_BIT)));
        census->ring_2_code += RING_OF(rights) == 2;
    }
}

/* A far transfer can use just the descriptors that `lar` shows to its ring. */
TEST(the_gates_are_the_only_way_up_and_ring_2_has_no_64_bit_code)
{
    struct census from_program = {0}, from_vault = {0};

    open_specimen_as_user();
    for (uint32_t selector = 0; selector < SELECTORS; selector += 4) {
        judge(&from_program, selector, access_rights(selector));
        judge(&from_vault, selector, (uint32_t)SPECIMEN(rights, selector));
    }
    require(from_program.gates == 1 && from_program.ring_2_code == 0);
    require(from_vault.gates == 2 && from_vault.ring_2_code == 1);
}

static void assert_ends_the_vault(const char *code, size_t size, const char *signal)
{
    open_specimen();
    assert_fails(EOWNERDEAD, specimen_execute(vault, NULL, code, size));
    assert_error_mentions(signal);
    close_vault();
}

#define ENDS_THE_VAULT(code, signal) assert_ends_the_vault(code "\xc3", sizeof(code), signal)

TEST(a_privileged_or_stray_instruction_ends_only_the_vault)
{
    become_user();
    ENDS_THE_VAULT("\xfa", "SIGSEGV");                   /* cli */
    ENDS_THE_VAULT("\xf4", "SIGSEGV");                   /* hlt */
    ENDS_THE_VAULT("\xe4\x60", "SIGSEGV");               /* in $0x60, %al */
    ENDS_THE_VAULT("\x0f\x20\xd8", "SIGSEGV");           /* mov %cr3, %eax */
    ENDS_THE_VAULT("\x0f\x32", "SIGSEGV");               /* rdmsr */
    ENDS_THE_VAULT("\xa1\0\0\0\0", "SIGSEGV");           /* mov 0, %eax */
    ENDS_THE_VAULT("\xa1\xfe\xff\xff\xff", "SIGSEGV");   /* a load across 4 GiB */
    ENDS_THE_VAULT("\x31\xe4\x50", "SIGSEGV");           /* xor %esp, %esp; push %eax */
    ENDS_THE_VAULT("\xea\0\0\0\0\x0d\0", "SIGSEGV");     /* ljmp to ring 1 */
    ENDS_THE_VAULT("\x9a\0\0\0\0\x10\0", "SIGSEGV");     /* lcall to ring 0 */
    ENDS_THE_VAULT("\xea\0\0\0\0\x36\0", "SIGSEGV");     /* ljmp through the exit gate */
    ENDS_THE_VAULT("\x6a\x0d\x6a\0\xcb", "SIGSEGV");     /* lret to ring 1 */
    ENDS_THE_VAULT("\x9c\x6a\x10\x6a\0\xcf", "SIGSEGV"); /* iret to ring 0 */
    ENDS_THE_VAULT("\x6a\x18\x1f", "SIGSEGV");           /* the kernel's data into ds */
    ENDS_THE_VAULT("\x0f\x0b", "SIGILL");                /* ud2 */
    ENDS_THE_VAULT("\xcc", "SIGTRAP");                   /* int3 */
    ENDS_THE_VAULT("\x31\xc9\xf7\xf1", "SIGFPE");        /* a division by zero */
    open_specimen();
    assert_int_equal(EXECUTE("\x8c\xc8\x83\xe0\x03\xc3"), 2); /* the control: gives its ring */
}

TEST(no_software_interrupt_reaches_the_kernel)
{
    become_user();
    for (int vector = 0; vector < 256; vector++)
        if (vector != 0x80)
            assert_ends_the_vault((char[]){'\xcd', (char)vector, '\xc3'}, 3, "SIG");
    open_specimen();
    assert_int_equal((int32_t)SPECIMEN(trap, 24 /* getuid */, 0, 0, 0), -ENOSYS);
    assert_int_equal((int32_t)SPECIMEN(trap, 2 /* fork */, 0, 0, 0), -ENOSYS);
    assert_int_equal((int32_t)SPECIMEN(trap, 5 /* open */, 0, 0, 0), -EACCES);
}

/* These three need no descriptor of ours, so the module cannot catch them. */
TEST(a_vault_that_drops_to_ring_3_by_itself_has_no_privilege_there)
{
    static const char codes[][16] = {
        "\xb8\x14\0\0\0\x0f\x05\xc3",               /* getpid by syscall */
        "\xb8\x14\0\0\0\x89\xe5\x0f\x34\xc3",       /* by sysenter */
        "\x6a\x2b\x54\x6a\x33\xff\x74\x24\x0c\xcb", /* lret to its caller, as 64-bit code */
    };
    pid_t child;

    become_user();
    /* On an Intel model, QEMU 7.2 lets any 32-bit program crash the kernel with `syscall`. */
    for (size_t i = __builtin_cpu_is("intel") ? 1 : 0; i < COUNT(codes); i++) {
        IN_BACKGROUND (child) {
            require(signal(SIGSEGV, SIG_DFL) != SIG_ERR);
            open_specimen();
            /* Each maker's CPUs lack one of the first two in 32-bit mode. */
            assert_fails(EOWNERDEAD, specimen_execute(vault, NULL, codes[i], sizeof codes[i]));
        }
        int status = wait_status(child);
        require(status == SIGSEGV || status == W_EXITCODE(PASSED, 0));
    }
}

TEST(the_wrong_gate_leads_nowhere)
{
    static const uint16_t exit_gate[] = {0, 0, PC_RING_EXIT_GATE | 3};
    static const char call_enter_gate[] = "\x31\xc9\x31\xd2\x9a\0\0\0\0\x27\0\xcc";

    open_specimen_as_user();
    assert_faults(__asm__ volatile("lcall *%0" : : "m"(exit_gate)));
    /* The step ends there, with whatever the frame holds. */
    require(specimen_execute(vault, NULL, call_enter_gate, sizeof call_enter_gate) != -EOWNERDEAD);
    assert_int_equal(SPECIMEN(nothing), 0);
}

TEST(a_vault_can_neither_set_its_io_privilege_nor_shut_out_interrupts)
{
    /* push $0x3100; popf; pushf; pop %eax; ret */
    const uint32_t io_privilege = 0x3000, interrupts = 0x200;

    open_specimen_as_user();
    assert_int_equal(EXECUTE("\x68\x00\x31\0\0\x9d\x9c\x58\xc3") & (io_privilege | interrupts),
                     interrupts);
}

static _Atomic unsigned refusals, answers;

static void *crowd_one_lane(__attribute__((unused)) void *unused)
{
    for (int64_t end = now_ms() + 1500; now_ms() < end;) {
        struct pc_ring_exit exit =
            pc_ring_enter(PC_RING_LANE_ID(0, 1), SPECIMEN_NR_LONG_SUM % 1024);

        require(exit.value == (exit.outcome == PC_RING_DONE ? 2499975000LL << 16 : 0) ||
                exit.outcome == PC_RING_REFUSED);
        answers += exit.outcome == PC_RING_DONE;
        refusals += exit.outcome == PC_RING_REFUSED;
    }
    return NULL;
}

TEST(a_lane_runs_on_one_cpu_at_a_time)
{
    open_specimen_as_user();
    run_threads(4, crowd_one_lane);
    require(answers > 0 && refusals > 0);
}

static struct pc_ring_exit run_to_the_end(uint32_t lane, uint32_t routine)
{
    struct pc_ring_exit exit;

    while ((exit = pc_ring_enter(PC_RING_LANE_ID(0, lane), routine)).outcome != PC_RING_DONE)
        if (exit.outcome == PC_RING_TRAPPED)
            require(pc_ring_request(PC_RING_SERVE, vault_id(), lane, 0) == 0);
    return exit;
}

TEST(the_fast_path_runs_no_routine_that_takes_arguments)
{
    open_specimen_as_user();
    assert_int_equal(run_to_the_end(1, SPECIMEN_NR_HOLD % 1024).value, -EPERM);
}

TEST(a_lane_is_whole_from_the_moment_that_it_can_be_entered)
{
    open_specimen_as_user();
    unsigned char *lane_0 = pc_ring_lane_address(&(struct pc_instance){.id = vault_id()}, 0);

    ((struct pc_frame *)lane_0)->request = PC_COMMAND_ADD_LANE;
    while (pc_ring_request(PC_RING_SELECT, vault_id(), 0, 0) < 3)
        if (pc_ring_enter(PC_RING_LANE_ID(0, 0), PC_RING_USE_FRAME).outcome == PC_RING_TRAPPED)
            require(pc_ring_request(PC_RING_SERVE, vault_id(), 0, 0) == 0);
    run_to_the_end(2, PC_RING_USE_FRAME);
    assert_int_equal(run_to_the_end(2, SPECIMEN_NR_LOCK_A_FREE_LOCK % 1024).value, 0);
}

/* Small numbers, addresses near the vault's own, and anything at all. */
static uint32_t awkward_word(void)
{
    static const uint32_t masks[] = {0x7, 0xff, 0x1f000, 0xfffff000, 0xffffffff};

    return (uint32_t)mrand48() & masks[lrand48() % COUNT(masks)];
}

TEST(random_lane_ids_and_requests_harm_only_the_program_that_makes_them)
{
    open_specimen_as_user();
    uint32_t id = vault_id();

    srand48(1);
    for (int round = 0; round < 20000; round++) {
        uint32_t request = awkward_word() % 9;

        require(pc_ring_enter(awkward_word(), awkward_word()).outcome <= PC_RING_REFUSED);
        if (request != PC_RING_STOP && request != PC_RING_DESTROY)
            pc_ring_request(request, round % 2 ? id : awkward_word(), awkward_word(),
                            awkward_word());
    }
    close_vault();
    open_specimen();
    assert_int_equal(SPECIMEN(nothing), 0);
}

TEST(random_services_harm_only_the_vault_that_asks)
{
    size_t answered = 0;

    become_user();
    srand48(2);
    for (int life = 0; life < 30; life++) {
        open_image(&specimen_image, OPTIONS(.timeout_ms = 200));
        for (int round = 0; round < 100; round++, answered++)
            if (specimen_trap(vault, NULL, PC_SERVICE_HELLO + lrand48() % 20, awkward_word(),
                              round % 4 < 1 ? 0 : awkward_word() & 0xffffff,
                              round % 4 < 2 ? 0 : awkward_word()) != 0)
                break;
        close_vault();
    }
    require(answered > 30);
}
