/* The usual way to keep a secret in another process: a socket pair, placed by the scheduler. */
#include "machine.h"
#include "subject.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

struct header {
    uint32_t size;
    uint32_t is_guess;
};

struct request {
    struct header header;
    char payload[PC_MAX_PAYLOAD];
};

static int caller_end = -1;
static int partner_end;

/* One read takes both the header and a small payload. */
static bool receive(struct request *request)
{
    size_t have = 0;

    while (have < sizeof request->header || have < sizeof request->header + request->header.size) {
        ssize_t count = read(partner_end, (char *)request + have, sizeof *request - have);

        if (count <= 0)
            return false;
        have += (size_t)count;
    }
    return true;
}

static void serve(void)
{
    static const struct pc_password password = {sizeof PC_PASSWORD - 1, PC_PASSWORD};
    struct request *request = pc_map(sizeof *request, MAP_PRIVATE);

    while (receive(request)) {
        size_t size = request->header.size;
        int64_t answer = request->header.is_guess
                             ? pc_password_matches(&password, request->payload, size)
                             : pc_expected_answer(request->payload, size);

        if (write(partner_end, &answer, sizeof answer) != sizeof answer)
            return;
    }
}

void pc_start_socket_partner(void)
{
    int ends[2];

    if (caller_end >= 0)
        close(caller_end);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        err(EXIT_FAILURE, "cannot make a socket pair");
    caller_end = ends[0];
    partner_end = ends[1];
    pc_start_partner(serve);
    close(partner_end);
}

static int64_t ask(struct header header, const char *payload)
{
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload, header.size}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    int64_t answer;

    if (sendmsg(caller_end, &message, MSG_NOSIGNAL) != (ssize_t)(sizeof header + header.size) ||
        read(caller_end, &answer, sizeof answer) != sizeof answer)
        errx(EXIT_FAILURE, "the socket baseline was cut short; run it again");
    return answer;
}

static int64_t run_socket(const char *payload, size_t size)
{
    return ask((struct header){.size = (uint32_t)size}, payload);
}

static int64_t run_password(const char *guess, size_t len)
{
    return ask((struct header){.size = (uint32_t)len, .is_guess = true}, guess);
}

const struct pc_subject pc_socket = {.name = "socket", .run = run_socket, .always_slow = true};
const struct pc_subject pc_password_socket = {
    .name = "password-socket", .run = run_password, .always_slow = true, .checks_password = true};
