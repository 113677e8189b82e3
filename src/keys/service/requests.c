/*
 * A request costs the service nothing but its small buffer until its credential is checked. Only
 * then does it get one of its user's turns, and memory for a large input.
 */
#include "keys/service/requests.h"

#include "base/deadline.h"
#include "keys/service/answers.h"
#include "keys/service/transport.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define SMALL_INPUT_MAX  4096
#define STAY_NS          (2ULL * PC_NS_PER_MS)
#define INPUT_TIMEOUT_NS (5ULL * PC_NS_PER_S)

struct connection {
    struct pc_client *client;
    struct pc_transport transport;
    bool may_load;
    int cpu;
    uint64_t stays_until_ns;
    size_t received;
    struct pc_service_request request;
    unsigned char buffer[sizeof(struct pc_service_request) + PC_CAPABILITY_MAX + SMALL_INPUT_MAX];
    struct pc_result result;
    struct pc_session session;
};

_Static_assert(SMALL_INPUT_MAX >= PC_MAILBOX_ROOM, "a posted request fits the buffer");

static bool reply_with_failure(struct pc_transport *transport, uid_t user,
                               const struct pc_failure *failure)
{
    bool is_routine = failure->reason == PC_KEY_NEEDS_PASSPHRASE ||
                      failure->reason == PC_KEY_NOT_AUTHENTIC || failure->reason == PC_KEY_EXPIRED;

    if (!is_routine && pc_user_may_log(user, pc_now_ns()))
        warnx("user %u: %s%s%s", user, pc_reason_texts[failure->reason],
              failure->detail[0] != '\0' ? ": " : "", failure->detail);
    return pc_transport_reply(transport, failure->reason, failure->detail, strlen(failure->detail));
}

void pc_turn_away(const struct pc_client *client, const struct pc_failure *failure)
{
    reply_with_failure(&(struct pc_transport){.fd = client->fd}, client->uid, failure);
}

static bool refuse(struct connection *connection, const struct pc_failure *failure)
{
    return reply_with_failure(&connection->transport, connection->client->uid, failure);
}

/* This waits for as long as the client likes. Meanwhile the connection may be dropped as idle. */
static bool receive_at_least(struct connection *connection, size_t size)
{
    while (connection->received < size) {
        /* A thread that waits in recv() is also woken when the client reads its reply. */
        (void)poll(&(struct pollfd){connection->client->fd, POLLIN, 0}, 1, -1);
        ssize_t count = recv(connection->client->fd, connection->buffer + connection->received,
                             sizeof connection->buffer - connection->received, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        connection->received += (size_t)MAX(count, 0);
    }
    return true;
}

/* The client has a turn by now, which it may not keep for long. */
static bool receive_rest(int fd, unsigned char *bytes, size_t have, size_t size)
{
    uint64_t deadline = have < size ? pc_now_ns() + INPUT_TIMEOUT_NS : 0;

    while (have < size) {
        uint64_t now = pc_now_ns();
        if (now >= deadline)
            return false;
        (void)poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)((deadline - now) / PC_NS_PER_MS) + 1);
        ssize_t count = recv(fd, bytes + have, size - have, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            return false;
        have += (size_t)MAX(count, 0);
    }
    return true;
}

/*
 * The kernel names the user who connected. A process may have given that user up since, so only a
 * connection's first request may be a load.
 */
static bool is_well_formed(const struct pc_service_request *request, bool may_load)
{
    bool is_load = may_load && request->credential_size == sizeof(struct pc_link_proof) &&
                   request->label_size == 0;

    switch (request->verb) {
    case PC_VERB_LOAD:
    case PC_VERB_LOAD_SECRET:
        return is_load && request->input_size == 0;
    case PC_VERB_LOAD_WITH_PASSPHRASE:
        return is_load && request->input_size <= PC_PASSPHRASE_MAX;
    case PC_VERB_USE:
        return request->action < PC_ACTION_COUNT && request->credential_size <= PC_CAPABILITY_MAX &&
               request->input_size <= PC_JOB_MAX &&
               request->label_size <= PC_JOB_MAX - request->input_size;
    default:
        return false;
    }
}

static int refuse_form(struct pc_failure *failure)
{
    return pc_failed_with(failure, PC_KEY_SERVICE_FAILED, "it is malformed or too large");
}

/* Reads as far as the end of the credential, and checks all that. */
static int allow(struct connection *connection, struct pc_failure *failure)
{
    struct pc_service_request *request = &connection->request;
    const unsigned char *credential = connection->buffer + sizeof *request;

    memcpy(&request->version, connection->buffer, sizeof request->version);
    if (request->version >> 16 != PC_SERVICE_VERSION >> 16)
        return refuse_form(failure);
    if (request->version != PC_SERVICE_VERSION)
        return pc_failed(failure, PC_KEY_SERVICE_VERSION);
    if (!receive_at_least(connection, sizeof *request))
        return refuse_form(failure);
    memcpy(request, connection->buffer, sizeof *request);
    if (!is_well_formed(request, connection->may_load) ||
        !receive_at_least(connection, sizeof *request + request->credential_size))
        return refuse_form(failure);
    bool is_use = request->verb == PC_VERB_USE;
    if (!pc_client_is_within_rate(connection->client, is_use ? PC_EVENT_USE : PC_EVENT_LOAD,
                                  pc_now_ns()))
        return pc_failed_with(failure, PC_KEY_SERVICE_BUSY, "too many %s a second",
                              is_use ? "requests" : "loads");
    if (is_use)
        return pc_allow_use(&connection->session,
                            (struct pc_span){credential, request->credential_size}, failure);
    return pc_allow_load(&connection->session, (const struct pc_link_proof *)credential, failure);
}

/* The result goes to `output`, whose room is the size in the connection's result. */
static int answer(struct connection *connection, const unsigned char *rest, unsigned char *output,
                  struct pc_failure *failure)
{
    const struct pc_service_request *request = &connection->request;
    struct pc_result *result = &connection->result;
    const struct pc_key_job job = {&request->scheme,
                                   {rest, request->input_size},
                                   {rest + request->input_size, request->label_size},
                                   output,
                                   &result->size};

    if (request->verb == PC_VERB_LOAD_SECRET)
        return pc_answer_load_secret(&connection->session, request->action, result, failure);
    if (request->verb != PC_VERB_USE)
        return pc_answer_load(&connection->session,
                              request->verb == PC_VERB_LOAD ? NULL : &job.input, result, failure);
    return pc_answer_use(&connection->session, request->action, &job, failure);
}

static bool answer_and_reply(struct connection *connection, const unsigned char *rest)
{
    struct pc_result *result = &connection->result;
    struct pc_failure failure;
    bool goes_on;

    result->size = MIN(connection->request.room, pc_answer_room(&connection->session));
    bool is_large = result->size > sizeof result->bytes;
    unsigned char *output = is_large ? malloc(result->size) : result->bytes;
    if (output == NULL) {
        pc_failed(&failure, PC_KEY_NO_MEMORY);
        return refuse(connection, &failure);
    }
    if (answer(connection, rest, output, &failure) != 0) {
        goes_on = refuse(connection, &failure) && failure.reason != PC_KEY_LINK_UNKNOWN;
    } else {
        goes_on = pc_transport_reply(&connection->transport, PC_KEY_OK, output, result->size);
        explicit_bzero(output, result->size);
    }
    if (is_large)
        free(output);
    return goes_on;
}

/* Gives whether the connection can go on. `rest` has room for the input and the label. */
static bool receive_and_answer(struct connection *connection, unsigned char *rest, size_t have,
                               size_t size)
{
    struct pc_failure failure;

    if (!receive_rest(connection->client->fd, rest, have, size)) {
        pc_failed_with(&failure, PC_KEY_SERVICE_FAILED, "its input did not arrive in time");
        refuse(connection, &failure);
        return false;
    }
    return answer_and_reply(connection, rest);
}

static bool take_turn(struct connection *connection)
{
    const struct pc_service_request *request = &connection->request;
    unsigned char *rest = connection->buffer + sizeof *request + request->credential_size;
    const size_t have = (size_t)(connection->buffer + connection->received - rest);
    const size_t size = (size_t)request->input_size + request->label_size;
    struct pc_failure failure;

    if (have == size)
        return receive_and_answer(connection, rest, have, size);
    unsigned char *large = have < size ? malloc(size) : NULL;
    if (large == NULL) {
        (void)(have < size ? pc_failed(&failure, PC_KEY_NO_MEMORY) : refuse_form(&failure));
        refuse(connection, &failure);
        return false;
    }
    bool goes_on = receive_and_answer(connection, memcpy(large, rest, have), have, size);
    explicit_bzero(large, size);
    free(large);
    return goes_on;
}

/*
 * Waking a thread on another core costs several times as much, so this one follows its client. But
 * a client that has idle cores is woken on a new one each time, and is not worth chasing.
 */
static void follow_client(struct connection *connection)
{
    int cpu = connection->request.cpu;
    cpu_set_t cpus;

    if (cpu == connection->cpu || pc_now_ns() < connection->stays_until_ns)
        return;
    connection->stays_until_ns = pc_now_ns() + STAY_NS;
    connection->cpu = cpu;
    if (sched_getaffinity(getpid(), sizeof cpus, &cpus) != 0)
        return;
    if (cpu >= 0 && CPU_ISSET(cpu, &cpus)) {
        CPU_ZERO(&cpus);
        CPU_SET(cpu, &cpus);
    }
    (void)sched_setaffinity(0, sizeof cpus, &cpus);
}

static bool serve_request(struct connection *connection)
{
    struct pc_failure failure;

    if (!receive_at_least(connection, sizeof connection->request.version))
        return false;
    if (allow(connection, &failure) != 0) {
        refuse(connection, &failure);
        return false;
    }
    if (!pc_client_begin_turn(connection->client))
        return false;
    follow_client(connection);
    bool goes_on = take_turn(connection);
    pc_client_end_turn(connection->client);
    return goes_on;
}

void pc_serve_requests(struct pc_client *client)
{
    /* This is not zeroed, so that an idle connection touches few of its pages. */
    struct connection connection;

    connection.transport = (struct pc_transport){.fd = client->fd};
    if (!pc_transport_reply(&connection.transport, PC_KEY_OK, PC_SERVICE_GREETING,
                            strlen(PC_SERVICE_GREETING)))
        return;
    connection.client = client;
    connection.may_load = true;
    connection.cpu = -1;
    connection.stays_until_ns = 0;
    memset(&connection.session, 0, offsetof(struct pc_session, entry_path));
    connection.session.user = client->uid;
    for (bool goes_on = true; goes_on; connection.may_load = false) {
        connection.received = pc_transport_take_posted(&connection.transport, connection.buffer);
        goes_on = serve_request(&connection);
        explicit_bzero(connection.buffer, connection.received);
    }
    pc_transport_end(&connection.transport);
}
