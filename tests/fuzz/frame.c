/*
 * The dispatcher. The input gives the routines' signatures, then a series of frames, and for each
 * frame what the routine does and which files come with it.
 */
#include "fuzz/fuzz.h"
#include "vault/dispatch.h"
#include "vault/failure.h"

/* A vault's lock is for good, and each input needs an unlocked one. */
#include "vault/setup.c" /* NOLINT(bugprone-suspicious-include) */

#include <privcall/vault.h>

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define ROUTINES  2
#define MAX_STEPS 12
#define SECRET    's'
#define PUBLIC    'p'

enum conduct {
    FAILS = 1,
    PASSES_ON_NO_ROOM = 2,
    FRAME_CHANGES = 4,
    FILES_ARE_MISSING = 8,
    FILES_ARE_BACKWARDS = 16,
    FILES_HAVE_TEXT = 32,
    HAS_A_TEXT = 64,
    IS_REFUSED = 128,
};

static struct privcall_routine routines[ROUTINES];
const struct privcall_routine *const privcall_routine_table[] = {&routines[0], &routines[1]};
const uint32_t privcall_routine_count = ROUTINES;

static struct pc_call lane;
static struct pc_frame frame;
static unsigned char window[PC_WINDOW_SIZE];

static struct pc_frame first_frame; /* of the call under way */
static unsigned conduct;
static uint64_t put_size;
static size_t lowest_place;
static bool was_locked;
static uint64_t given_fds; /* a bit for each */

static uint64_t take_value(struct input *input)
{
    static const uint64_t edges[] = {
        0,        1U << 7,   1U << 8,  1U << 15,   1U << 16,  PC_WINDOW_SIZE, 2ULL * PC_WINDOW_SIZE,
        2U << 20, 16U << 20, 1U << 31, 1ULL << 32, 1ULL << 63};
    uint64_t choice = take_number(input, 1) % 16;

    if (choice >= sizeof edges / sizeof *edges)
        return take_number(input, 8);
    return edges[choice] + (uint64_t)(int8_t)take_number(input, 1);
}

static void check_integer(uint8_t kind, uint64_t value)
{
    unsigned bits = kind == PRIVCALL_KIND_BOOL ? 1 : 8U << (kind - PRIVCALL_KIND_I8) / 2;
    bool is_signed = kind % 2 == 0;

    require(bits == 64 || (value + (is_signed ? 1ULL << (bits - 1) : 0)) >> bits == 0);
}

static int put_secret(struct privcall_sink *sink)
{
    static char secret[3 * PC_WINDOW_SIZE];

    if (secret[0] != SECRET)
        memset(secret, SECRET, sizeof secret);
    /* A count past the limit must be refused before a byte is read. */
    if (put_size > PC_MAX_CALL_BYTES)
        return privcall_sink_put(sink, secret, put_size);
    size_t count = put_size % sizeof secret;
    int err = privcall_sink_put(sink, secret, count / 3);
    return err | privcall_sink_put(sink, secret, count - count / 3);
}

/* Public bytes are in the vault, or in the window and clear of every other argument's. */
static void check_place(const char *bytes, size_t size)
{
    size_t offset = (uintptr_t)bytes - (uintptr_t)window;

    if (offset > sizeof window)
        return;
    require(offset >= PC_MIN_PIECE_SIZE && offset <= lowest_place && size <= lowest_place - offset);
    lowest_place = offset;
}

static int make_in_place(struct privcall_sink *sink)
{
    size_t count = (size_t)put_size;
    char *place = privcall_place((privcall_public_out){sink}, count);

    if (place == NULL)
        return -ENOSPC;
    if (count != 0) {
        check_place(place, count);
        place[0] = place[count - 1] = PUBLIC;
    }
    return privcall_sink_put(sink, place, count / 2) |
           privcall_sink_put(sink, place + count / 2, count - count / 2);
}

static void use_stream(uint8_t kind, struct privcall_sink *stream)
{
    static char piece[6000];
    size_t count = put_size % sizeof piece;

    if (kind == PRIVCALL_KIND_STREAM)
        require(privcall_sink_read(stream, piece, count) <= (int64_t)count);
    else
        require(privcall_sink_write(stream, piece, count) <= 0);
}

static int64_t run_routine(const union privcall_argument *arguments)
{
    require(first_frame.request < ROUTINES);
    const struct privcall_routine *routine = &routines[first_frame.request];
    int err = 0;

    require(!routine->is_setup || !was_locked);
    lowest_place = sizeof window;
    for (unsigned i = 0; i < routine->argument_count; i++) {
        uint8_t kind = routine->kinds[i];
        if (kind <= PRIVCALL_KIND_U64) {
            require(arguments[i].integer == first_frame.arguments[i]);
            check_integer(kind, arguments[i].integer);
        } else if (kind == PRIVCALL_KIND_IN || kind == PRIVCALL_KIND_FILE) {
            require(kind == PRIVCALL_KIND_FILE ||
                    arguments[i].bytes.len == first_frame.arguments[i]);
            require(arguments[i].bytes.data[arguments[i].bytes.len] == '\0');
            require((uintptr_t)arguments[i].bytes.data - (uintptr_t)window >= sizeof window);
        } else if (kind == PRIVCALL_KIND_PUBLIC_IN) {
            require(arguments[i].bytes.len == first_frame.arguments[i]);
            check_place(arguments[i].bytes.data, arguments[i].bytes.len);
        } else if (kind == PRIVCALL_KIND_PUBLIC_OUT) {
            err |= make_in_place(arguments[i].sink);
        } else if (kind == PRIVCALL_KIND_LINE) {
            require(arguments[i].bytes.len <= PC_MAX_LINE_BYTES);
            require(!memchr(arguments[i].bytes.data, '\n', arguments[i].bytes.len));
            require(arguments[i].bytes.data[arguments[i].bytes.len] == '\0');
        } else if (kind == PRIVCALL_KIND_STREAM || kind == PRIVCALL_KIND_STREAM_OUT) {
            use_stream(kind, arguments[i].sink);
        } else {
            err |= put_secret(arguments[i].sink);
        }
    }
    if (conduct & FRAME_CHANGES)
        frame.arguments[put_size % PRIVCALL_MAX_ARGUMENTS] ^= 1;
    if (conduct & HAS_A_TEXT)
        privcall_fail(EIO, "%*s", (int)(put_size % 300), "why");
    if (conduct & IS_REFUSED)
        pc_failure_note_refusal("openat");
    return privcall_settle_failure(conduct & FAILS ? -EIO : conduct & PASSES_ON_NO_ROOM ? err : 0);
}

static int open_file(bool is_output)
{
    char text[5000] = "";
    int ends[2];

    if (is_output || !(conduct & FILES_HAVE_TEXT))
        return open("/dev/null", is_output ? O_WRONLY : O_RDONLY);
    text[put_size % (sizeof text - 1)] = '\r';
    text[put_size % (sizeof text - 1) + 1] = '\n';
    require(pipe(ends) == 0 && write(ends[1], text, sizeof text) > 0 && close(ends[1]) == 0);
    return ends[0];
}

int pc_backend_take_files(struct pc_call *call, int *fds, size_t count)
{
    size_t given = 0;

    if (conduct & FILES_ARE_MISSING)
        return -1;
    for (unsigned i = 0; i < call->routine->argument_count; i++) {
        uint8_t kind = call->routine->kinds[i];
        if (!PRIVCALL_KIND_IS_FD(kind))
            continue;
        bool is_output = kind == PRIVCALL_KIND_FILE_OUT || kind == PRIVCALL_KIND_STREAM_OUT;
        int fd = open_file(is_output != !!(conduct & FILES_ARE_BACKWARDS));
        require(fd >= 0 && fd < 64 && given < count);
        given_fds |= 1ULL << fd;
        fds[given++] = fd;
    }
    require(given == count);
    return 0;
}

static void define_routine(struct privcall_routine *routine, struct input *input)
{
    uint64_t shape = take_number(input, 1);

    *routine = (struct privcall_routine){run_routine, shape >> 7, shape % 128 % 7, {0}};
    for (unsigned i = 0; i < routine->argument_count; i++)
        routine->kinds[i] = 1 + take_number(input, 1) % PRIVCALL_LAST_KIND;
}

static void check_reply(void)
{
    require(frame.status <= PC_LINE_TOO_LONG);
    require(frame.failure.text_size <= (conduct & HAS_A_TEXT ? PC_MAX_TEXT_BYTES : 0));
    if (frame.status == PC_DONE || frame.status == PC_MORE_OUTPUT || frame.status == PC_MORE_INPUT)
        require(frame.failure.text_size == 0 && frame.failure.refused_call[0] == '\0');
    if (frame.status != PC_DONE && frame.status != PC_MORE_OUTPUT) {
        require(window[0] != SECRET);
        return;
    }
    for (unsigned i = 0; i < PRIVCALL_MAX_ARGUMENTS; i++)
        require(frame.lengths[i] <= first_frame.arguments[i]);
}

static void take_step(struct input *input)
{
    static const uint32_t requests[] = {0, 1, PC_REQUEST_CONTINUE, PC_REQUEST_LOCK, ROUTINES};
    uint64_t choice = take_number(input, 1) % 6;
    uint64_t count = take_number(input, 1) % 7;

    frame = (struct pc_frame){.status = UINT32_MAX};
    frame.request = choice < 5 ? requests[choice] : (uint32_t)take_number(input, 4);
    for (unsigned i = 0; i < count; i++)
        frame.arguments[i] = take_value(input);
    conduct = take_number(input, 1);
    put_size = take_value(input);
    if (frame.request != PC_REQUEST_CONTINUE)
        first_frame = frame;
    was_locked |= frame.request == PC_REQUEST_LOCK;
    window[0] = 0;
    pc_dispatch(&lane, &frame, window);
    check_reply();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};

    pc_locked = refuses_setup = was_locked = false;
    given_fds = 0;
    pc_failure_use_lane(&frame, window);
    for (unsigned i = 0; i < ROUTINES; i++)
        define_routine(&routines[i], &input);
    for (unsigned i = 0; i < MAX_STEPS && input.size != 0; i++)
        take_step(&input);

    /* Any new request drops a stream that was left unfinished. */
    frame = (struct pc_frame){.request = PC_REQUEST_ABANDON};
    pc_dispatch(&lane, &frame, window);
    require(frame.status == PC_NO_ROUTINE && lane.phase == PC_PHASE_IDLE);
    for (int fd = 0; fd < 64; fd++)
        require((given_fds >> fd & 1) == 0 || fcntl(fd, F_GETFD) < 0);
    return 0;
}
