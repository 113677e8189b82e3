#include "vault/lane.h"

#include "support/pattern.h"
#include "vault/dispatch.h"

#include <privcall/vault.h>

#include <stdlib.h>
#include <string.h>

struct pc_frame *frame;
unsigned char *window;
unsigned routines_run;
void (*during_routine)(void);

static struct pc_call lane_call;
static int files[2];
static size_t file_count;

static void enter_routine(void)
{
    routines_run++;
    if (during_routine)
        during_routine();
}

static int put_all(const union privcall_argument *from, const union privcall_argument *to)
{
    require(from->bytes.data[from->bytes.len] == '\0');
    return privcall_sink_put(to->sink, from->bytes.data, from->bytes.len);
}

static int64_t add(const union privcall_argument *arguments)
{
    enter_routine();
    int64_t small = (int64_t)arguments[0].integer;

    require(small >= INT8_MIN && small <= INT8_MAX && arguments[1].integer <= UINT32_MAX);
    return small + (int64_t)arguments[1].integer;
}

static int64_t echo(const union privcall_argument *arguments)
{
    enter_routine();
    return put_all(&arguments[0], &arguments[1]);
}

static int64_t swap(const union privcall_argument *arguments)
{
    enter_routine();
    return put_all(&arguments[0], &arguments[3]) | put_all(&arguments[2], &arguments[1]);
}

static int64_t fill(const union privcall_argument *arguments)
{
    static const char source[4 * PC_WINDOW_SIZE];

    enter_routine();
    /* A count past the source is past the limit too, and must be refused before it is read. */
    if (arguments[0].integer <= sizeof source || arguments[0].integer > PC_MAX_CALL_BYTES)
        privcall_sink_put(arguments[1].sink, source, arguments[0].integer);
    return 7;
}

static int64_t setup(const union privcall_argument *arguments)
{
    enter_routine();
    return (int64_t)arguments[0].bytes.len;
}

static int64_t put_and_fail(const union privcall_argument *arguments)
{
    enter_routine();
    privcall_sink_put(arguments[0].sink, "secret", 6);
    return -EIO;
}

#define KIND(name)   PRIVCALL_KIND_##name
#define ROUTINE(...) (&(const struct privcall_routine){__VA_ARGS__})

const struct privcall_routine *const privcall_routine_table[] = {
    [ADD] = ROUTINE(add, false, 2, {KIND(I8), KIND(U32)}),
    [ECHO] = ROUTINE(echo, false, 2, {KIND(IN), KIND(OUT)}),
    [SWAP] = ROUTINE(swap, false, 4, {KIND(IN), KIND(OUT), KIND(IN), KIND(OUT)}),
    [COPY] = ROUTINE(echo, false, 2, {KIND(FILE), KIND(FILE_OUT)}),
    [FILL] = ROUTINE(fill, false, 2, {KIND(U32), KIND(OUT)}),
    [SETUP] = ROUTINE(setup, true, 1, {KIND(IN)}),
    [FAIL] = ROUTINE(put_and_fail, false, 1, {KIND(OUT)}),
};
const uint32_t privcall_routine_count = ROUTINE_COUNT;

void attach_files(int first, int second)
{
    drop_files();
    files[0] = first;
    files[1] = second;
    file_count = 2;
}

void drop_files(void)
{
    while (file_count > 0)
        require(close(files[--file_count]) == 0);
}

int pc_backend_take_files(struct pc_call *call, int *fds, size_t count)
{
    require(call == &lane_call);
    if (count != file_count)
        return -1;
    memcpy(fds, files, count * sizeof *fds);
    file_count = 0;
    return 0;
}

void open_lane(void)
{
    /* Each on the heap and of its exact size, so that ASan sees one byte too many. */
    frame = calloc(1, sizeof *frame);
    window = calloc(1, PC_WINDOW_SIZE);
    require(frame && window);
}

enum pc_status step(uint32_t request, const uint64_t arguments[PRIVCALL_MAX_ARGUMENTS])
{
    frame->request = request;
    frame->status = UINT32_MAX;
    memcpy(frame->arguments, arguments, sizeof frame->arguments);
    pc_dispatch(&lane_call, frame, window);
    assert_in_range(frame->status, PC_DONE, PC_MALFORMED);
    return frame->status;
}

void assert_still_serving(void)
{
    static unsigned char sent[PC_WINDOW_SIZE + 9];

    if (sent[1] == 0)
        write_pattern(sent, 0, sizeof sent);
    during_routine = NULL;
    assert_int_equal(STEP(ADD, -1, 10), PC_DONE);
    assert_int_equal(frame->result, 9);

    memcpy(window, sent, PC_WINDOW_SIZE);
    assert_int_equal(STEP(ECHO, sizeof sent, sizeof sent), PC_MORE_INPUT);
    memcpy(window, sent + PC_WINDOW_SIZE, 9);
    assert_int_equal(STEP(PC_REQUEST_CONTINUE, 0), PC_MORE_OUTPUT);
    assert_int_equal(frame->lengths[1], sizeof sent);
    require(memcmp(window, sent, PC_WINDOW_SIZE) == 0);
    assert_int_equal(STEP(PC_REQUEST_CONTINUE, 0), PC_DONE);
    require(memcmp(window, sent + PC_WINDOW_SIZE, 9) == 0);
    memset(window, 0, PC_WINDOW_SIZE);
}
