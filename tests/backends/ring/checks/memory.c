/* The program cannot reach a vault's memory, by itself or through the kernel. */
#include "specimen_fixture.h"

#include <asm/ldt.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define AREA      ((char *)PC_RING_AREA_START) /* NOLINT(performance-no-int-to-ptr) */
#define AREA_SIZE (PC_RING_AREA_END - PC_RING_AREA_START)
#define PAGE      4096

#define LAST_ADVICE 127
#define MSEAL       462 /* a system call of Linux 6.10 */

static void *page_of(uint32_t *address)
{
    return (char *)address - (uintptr_t)address % PAGE;
}

TEST(loads_and_stores_cannot_reach_the_vault)
{
    open_specimen_as_user();
    volatile uint32_t *secret = plant_secret();

    assert_faults((void)*secret);
    assert_faults(*secret = 0);
    require(SPECIMEN(is_intact));
    assert_int_equal(count_markers(plant_control(), sizeof *secret), 1);
}

TEST(a_fault_does_not_tell_which_pages_the_vault_has)
{
    open_specimen_as_user();
    volatile uint32_t *secret = plant_secret();
    volatile char *control = shared_memory(PAGE);
    const uint64_t is_present = 1;

    assert_faults((void)*secret);
    assert_int_equal(fault_error_code & is_present, 0);
    *control = 1;
    require(mprotect((void *)control, PAGE, PROT_READ) == 0 && *control == 1);
    assert_faults(*control = 2);
    assert_int_equal(fault_error_code & is_present, is_present);
}

static size_t ways_that_the_kernel_reads(uint32_t *address)
{
    uint32_t seen[4] = {0};
    struct iovec to = {&seen[0], sizeof *seen};
    struct iovec from = {address, sizeof *seen};
    int memory = open("/proc/self/mem", O_RDONLY);
    int ends[2];

    require(memory >= 0 && pipe2(ends, O_NONBLOCK) == 0);
    process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    if (write(ends[1], address, sizeof *seen) > 0)
        require(read(ends[0], &seen[1], sizeof *seen) > 0);
    if (vmsplice(ends[1], &from, 1, 0) > 0)
        require(read(ends[0], &seen[2], sizeof *seen) > 0);
    if (pread(memory, &seen[3], sizeof *seen, (off_t)address) < 0)
        seen[3] = 0;
    return count_markers(seen, sizeof seen);
}

TEST(system_calls_cannot_read_or_write_the_vault)
{
    open_specimen_as_user();
    uint32_t *secret = plant_secret();
    int zeros = open("/dev/zero", O_RDONLY);

    assert_int_equal(ways_that_the_kernel_reads(secret), 0);
    assert_errno(EFAULT, read(zeros, secret, sizeof *secret));
    require(SPECIMEN(is_intact));
    assert_int_equal(ways_that_the_kernel_reads(plant_control()), 4);
    assert_int_equal(read(zeros, plant_control(), sizeof *secret), sizeof *secret);
}

static size_t changes_allowed(void *page)
{
    const int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

    return (mprotect(page, PAGE, PROT_READ) == 0) + (madvise(page, PAGE, MADV_DONTNEED) == 0) +
           (mmap(page, PAGE, PROT_READ, fixed, -1, 0) == page) +
           (mremap(shared_memory(PAGE), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page) == page) +
           (munmap(page, PAGE) == 0);
}

TEST(no_part_of_the_area_can_be_remapped)
{
    open_specimen_as_user();

    assert_int_equal(changes_allowed(page_of(plant_secret())), 0);
    require(mremap(AREA, AREA_SIZE, AREA_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, AREA + (1L << 40)) ==
            MAP_FAILED);
    require(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0) ==
            MAP_FAILED);
    require(SPECIMEN(is_intact));
    assert_int_equal(changes_allowed(shared_memory(PAGE)), 5);
}

/* Newer kernels free empty page tables, and plant guard entries, on a program's advice. */
TEST(no_advice_or_seal_changes_what_the_area_maps)
{
    open_specimen_as_user();
    volatile uint32_t *secret = plant_secret();

    assert_errno(EINVAL, madvise(AREA, AREA_SIZE, MADV_DONTNEED));
    for (int advice = 0; advice <= LAST_ADVICE; advice++)
        (void)madvise(AREA, AREA_SIZE, advice);
    require(syscall(MSEAL, AREA, AREA_SIZE, 0) == 0 || errno == ENOSYS);
    assert_faults((void)*secret);
    require(SPECIMEN(is_intact));
}

static void *call_until_the_gate_is_gone(__attribute__((unused)) void *unused)
{
    assert_faults(for (;;) pc_ring_enter(PC_RING_LANE_ID(0, 1), SPECIMEN_NR_LONG_SUM % 1024));
    return NULL;
}

TEST(replacing_the_whole_area_in_mid_call_takes_the_vault_and_its_gates_away)
{
    become_user();
    for (int round = 0; round < 20; round++) {
        IN_CHILD () {
            open_specimen();
            uint32_t *secret = plant_secret();
            pthread_t caller = start_thread(call_until_the_gate_is_gone, NULL);

            sleep_ms(round);
            require(mmap(AREA, AREA_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == AREA);
            assert_int_equal(*secret, 0);
            join_thread(caller);
        }
    }
}

TEST(a_raw_child_has_neither_the_vault_nor_a_gate)
{
    open_specimen_as_user();
    volatile uint32_t *secret = plant_secret();
    uint32_t id = vault_id();
    pid_t child = (pid_t)syscall(SYS_fork);

    if (child == 0) {
        assert_faults((void)*secret);
        assert_faults(pc_ring_enter(PC_RING_LANE_ID(0, 1), 0));
        assert_int_equal(pc_ring_request(PC_RING_SELECT, id, 0, 0), -ENOENT);
        assert_int_equal(pc_ring_enter(PC_RING_LANE_ID(0, 1), 0).outcome, PC_RING_REFUSED);
        assert_faults((void)*secret);
        _exit(PASSED);
    }
    assert_passed(child);
    require(pc_ring_request(PC_RING_SELECT, id, 0, 0) > 0 && SPECIMEN(is_intact));
}

static void write_segment(unsigned entry)
{
    struct user_desc segment = {entry, .limit = 0xfffff, .seg_32bit = 1, .limit_in_pages = 1};

    require(syscall(SYS_modify_ldt, 1, &segment, sizeof segment) == 0);
}

static void *rewrite_the_ldt(__attribute__((unused)) void *unused)
{
    for (unsigned entry = 0; entry < 200; entry++)
        write_segment(entry % 2 ? entry % 16 : LDT_ENTRIES - 1 - entry);
    return NULL;
}

TEST(modify_ldt_neither_shows_nor_changes_the_gates)
{
    uint64_t entries[PC_RING_LDT_ENTRIES];
    const uint64_t none[PC_RING_LDT_ENTRIES] = {0};

    open_specimen_as_user();
    require(syscall(SYS_modify_ldt, 0, entries, sizeof entries) > 0);
    assert_memory_equal(entries, none, sizeof entries);

    pthread_t writer = start_thread(rewrite_the_ldt, NULL);
    SPECIMEN(hold, HOLD_ROUNDS);
    join_thread(writer);
    assert_int_equal(SPECIMEN(nothing), 0);
    assert_int_equal(access_rights((LDT_ENTRIES - 1) * 8 + 7), 0);
    close_vault();
    require(access_rights((LDT_ENTRIES - 1) * 8 + 7) != 0);
}

TEST(arguments_do_not_stay_in_the_window)
{
    open_specimen_as_user();
    unsigned char *lane = pc_ring_lane_address(&(struct pc_instance){.id = vault_id()}, 1);

    SPECIMEN(swallow, plant_control(), sizeof(uint32_t));
    assert_int_equal(count_markers(lane, PC_RING_LANE_SIZE), 0);
    memcpy(lane + PC_RING_WINDOW_AT, plant_control(), sizeof(uint32_t));
    assert_int_equal(count_markers(lane, PC_RING_LANE_SIZE), 1);
}

TEST(the_image_stack_and_heap_each_have_a_random_place)
{
    int64_t seen[3][3];

    become_user();
    for (size_t i = 0; i < COUNT(seen); i++) {
        open_specimen();
        seen[i][0] = SPECIMEN(plant);
        seen[i][1] = SPECIMEN(stack_address) - seen[i][0];
        seen[i][2] = SPECIMEN(allocate, 16) - seen[i][0];
        close_vault();
    }
    for (size_t part = 0; part < COUNT(*seen); part++)
        require(seen[0][part] != seen[1][part] || seen[1][part] != seen[2][part]);
}
