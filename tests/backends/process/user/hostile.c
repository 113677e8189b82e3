/* A program that goes round the library and writes the shared pages itself. */
#include "abi/image.h"
#include "backends/process/helper.h"
#include "host/vault.h"
#include "support/seeded.h"
#include "vault/random_device.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define INDEX(number) ((number) % PC_IMAGE_MAX_ROUTINES)

static struct pc_channel *channel;

static void open_locked(void)
{
    open_probe_with(OPTIONS(.timeout_ms = PATIENCE_MS));
    ASK(setup_set, 5);
    assert_ok(privcall_lock(vault));
    channel = own_channel();
}

static void assert_refused(const struct pc_frame *reply, enum pc_status status)
{
    assert_int_equal(reply->status, status);
    assert_int_equal(ASK(get), 5);
}

TEST(a_forged_request_gets_an_error_and_the_vault_lives_on)
{
    open_locked();
    assert_int_equal(FORGE(0, INDEX(PROBE_NR_GIVE), 77)->result, 77); /* forging reaches it */
    assert_refused(FORGE(0, probe_image.routine_count, 0), PC_NO_ROUTINE);
    assert_refused(FORGE(0, UINT32_MAX, 0), PC_NO_ROUTINE);
    assert_refused(FORGE(0, INDEX(PROBE_NR_SETUP_SET), 6), PC_LOCKED);
    assert_refused(FORGE(0, INDEX(PROBE_NR_CHECKSUM), UINT64_MAX), PC_TOO_BIG);
    assert_refused(FORGE(0, INDEX(PROBE_NR_CHECKSUM), PC_MAX_CALL_BYTES + 1), PC_TOO_BIG);
    assert_refused(FORGE(0, INDEX(PROBE_NR_HOLD), 1ULL << 32), PC_OUT_OF_RANGE);
    assert_refused(FORGE(0, PC_REQUEST_CONTINUE, 0), PC_MALFORMED);
    assert_refused(FORGE(0, INDEX(PROBE_NR_CHECKSUM), PC_WINDOW_SIZE + 1), PC_MORE_INPUT);
}

TEST(a_forged_descriptor_number_reaches_none_of_the_helpers_files)
{
    open_locked();
    for (uint64_t fd = 0; fd < 16; fd++) {
        assert_refused(FORGE(0, INDEX(PROBE_NR_FILE_CHECKSUM), fd), PC_MALFORMED);
        assert_refused(FORGE(0, INDEX(PROBE_NR_SAVE_SECRET), fd), PC_MALFORMED);
    }
}

static void send_files(unsigned lane, int fd, size_t count)
{
    const int fds[] = {fd, fd, fd, fd, fd, fd};

    assert_ok(vault->backend->attach_files(vault->instances.active, &vault->lanes.lane[lane], fds,
                                           count, &(struct pc_deadline){0}));
}

/* Each lane holds four files in a call that waits for a line, and six more for its next call. */
static void fill_helper_with(int fd)
{
    for (unsigned lane = 1; lane < PC_MAX_LANES; lane++) {
        assert_int_equal(FORGE(PC_CONTROL, PC_COMMAND_START_LANE, lane)->result, 0);
        send_files(lane, fd, 4);
        FORGE(lane, INDEX(PROBE_NR_JOIN_LINES), 0);
        send_files(lane, fd, 6);
    }
}

static void assert_flood_misses_the_random_device(void)
{
    open_locked();
    fill_helper_with(open("/dev/zero", O_RDONLY));
    for (uint64_t fd = PC_RANDOM_STREAM_FD; fd <= PC_RANDOM_FD; fd++)
        assert_int_equal(FORGE(0, INDEX(PROBE_NR_SYSTEM_CALL), SYS_read, fd)->result, -EBADF);
}

TEST(a_flood_of_files_never_reaches_the_numbers_of_the_random_device)
{
    assert_flood_misses_the_random_device();
}

TEST(a_flood_of_files_misses_them_too_where_the_helper_may_set_no_limit)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prlimit64, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct rlimit files;

    require(getrlimit(RLIMIT_NOFILE, &files) == 0);
    set_limit(RLIMIT_NOFILE, files.rlim_max);
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(steps), steps}) ==
            0);
    assert_flood_misses_the_random_device();
}

static void *hold_while_it_changes(void *unused)
{
    REFUSED(EPROTO, hold, 500);
    return unused;
}

TEST(a_request_changed_during_the_call_gives_eproto)
{
    open_locked();
    pthread_t thread = start_thread(hold_while_it_changes, NULL);
    assert_eventually(ASK(counter, HOLDS_STARTED) == 1);
    for (size_t lane = 0; lane < PC_MAX_LANES; lane++) {
        if (channel->slots[lane].state == PC_SLOT_REQUEST)
            channel->slots[lane].frame.arguments[0] = UINT32_MAX;
    }
    join_thread(thread);
    assert_int_equal(ASK(get), 5);
}

TEST(a_forged_command_gets_an_error_and_the_vault_lives_on)
{
    open_locked();
    assert_int_equal(FORGE(PC_CONTROL, PC_COMMAND_START_LANE, 0)->result, 0);
    require(FORGE(PC_CONTROL, 0, 0)->result < 0);
    require(FORGE(PC_CONTROL, UINT32_MAX, 0)->result < 0);
    require(FORGE(PC_CONTROL, PC_COMMAND_START_LANE, PC_CONTROL)->result < 0);
    require(FORGE(PC_CONTROL, PC_COMMAND_START_LANE, 1ULL << 32)->result < 0);
    require(FORGE(PC_CONTROL, PC_COMMAND_START_LANE, UINT64_MAX)->result < 0);
    require(FORGE(PC_CONTROL, PC_COMMAND_COPY, 0)->result < 0);
    assert_fully_working();
}

TEST(a_forged_close_cannot_wipe_the_vault_under_a_running_routine)
{
    open_locked();
    pthread_t thread = start_slow_call();
    require(FORGE(PC_CONTROL, PC_COMMAND_CLOSE, 0)->result < 0);
    join_thread(thread);
    assert_int_equal(ASK(get), 5);
}

TEST(a_forged_placement_cannot_keep_the_helper_spinning, SLOW)
{
    open_locked();
    pid_t helper = helper_pid();
    for (int filler = 0; filler <= UINT8_MAX; filler += UINT8_MAX) {
        sleep_ms(50); /* it reads its placement on waking */
        memset(channel->placements[0].cpus, filler, sizeof channel->placements[0].cpus);
        channel->placements[0].spin_ns = UINT32_MAX;
        channel->placements[0].serial += 1000;
        assert_int_equal(FORGE(0, INDEX(PROBE_NR_GET), 0)->result, 5);
        sleep_ms(500);
        for (const pid_t *thread = threads_of(helper); *thread; thread++)
            assert_int_equal(status_of(*thread, "State")[0], 'S');
    }
}

TEST(random_requests_leave_a_live_vault_serving)
{
    /* Routines that neither crash nor wait, whatever they are given. */
    static const uint32_t requests[] = {
        INDEX(PROBE_NR_GIVE),      INDEX(PROBE_NR_CHECKSUM), INDEX(PROBE_NR_ECHO),
        INDEX(PROBE_NR_SWAP),      INDEX(PROBE_NR_JOIN),     INDEX(PROBE_NR_SIGNED_WIDTHS),
        INDEX(PROBE_NR_SETUP_SET), PC_REQUEST_CONTINUE,      PC_REQUEST_CONTINUE,
        PC_REQUEST_LOCK,           PC_IMAGE_MAX_ROUTINES,
    };

    open_locked();
    for (int round = 0; round < 5000; round++) {
        struct pc_frame request = {.request = requests[seeded_below(COUNT(requests))]};

        for (uint32_t i = seeded_below(PRIVCALL_MAX_ARGUMENTS + 1); i-- > 0;)
            request.arguments[i] = seeded_edge_value();
        assert_in_range(forge(0, request)->status, PC_DONE, PC_MALFORMED);
        if (round % 50 == 0)
            assert_int_equal(ASK(get), 5);
    }
    assert_fully_working();
}
