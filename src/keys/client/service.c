/*
 * Sends a request to the key service and reads the reply. Every request is safe to repeat, so one
 * that a restart cuts off is sent again. A link may name anybody's socket, so replies are checked.
 */
#include "keys/client/service.h"

#include "base/deadline.h"
#include "base/macros.h"
#include "keys/client/connection.h"
#include "keys/client/mailbox.h"
#include "keys/client/service_socket.h"
#include "keys/client/wait.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#define RETRY_NS (10ULL * PC_NS_PER_MS)

struct exchange {
    const struct pc_service_address *address;
    struct pc_service_request request;
    const void *credential;
    const void *input;
    const void *label;
    struct pc_deadline deadline;
    size_t received;
    size_t body_room;
    /* The reply is received into these two. */
    struct pc_service_reply reply;
    char body[];
};

_Static_assert(offsetof(struct exchange, body) ==
                   offsetof(struct exchange, reply) + sizeof(struct pc_service_reply),
               "no padding");

/* Takes what was sent off the front of the message, and gives whether anything is left. */
static bool advance(struct msghdr *message, size_t sent)
{
    for (; message->msg_iovlen != 0; message->msg_iov++, message->msg_iovlen--) {
        struct iovec *part = message->msg_iov;
        if (sent < part->iov_len) {
            *part = (struct iovec){(char *)part->iov_base + sent, part->iov_len - sent};
            return true;
        }
        sent -= part->iov_len;
    }
    return false;
}

static bool is_broken(ssize_t count)
{
    return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

/* If the service has closed the connection, its reply may still be there to say why. */
static int send_request(int fd, struct msghdr message, struct pc_deadline *deadline)
{
    int err;

    do {
        ssize_t count = sendmsg(fd, &message, MSG_NOSIGNAL);
        if (is_broken(count))
            return errno == EPIPE || errno == ECONNRESET ? 0 : -errno;
        if (count > 0 && !advance(&message, (size_t)count))
            return 0;
    } while ((err = pc_may_wait(deadline)) == 0);
    return err;
}

static ssize_t receive_at_once(struct pc_service_socket *connection, struct iovec room)
{
    union pc_one_descriptor control;
    struct msghdr message = {.msg_iov = &room, .msg_iovlen = 1, .msg_control = &control};
    int fd;

    if (connection->takes_mailbox)
        message.msg_controllen = CMSG_LEN(sizeof fd);
    ssize_t count = recvmsg(connection->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count > 0 && message.msg_controllen != 0 && control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof fd)) {
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
        pc_mailbox_accept(connection, fd);
    }
    return count;
}

/* A thread that waits in recvmsg() is also woken when the service reads its request. */
static ssize_t receive_some(struct pc_service_socket *connection, struct iovec room)
{
    ssize_t count = receive_at_once(connection, room);

    if (count >= 0 || errno != EAGAIN)
        return count;
    (void)poll(&(struct pollfd){connection->fd, POLLIN, 0}, 1, PC_SOCKET_TURN_MS);
    return receive_at_once(connection, room);
}

static struct iovec room_after(struct exchange *exchange, size_t have)
{
    return (struct iovec){(char *)exchange + offsetof(struct exchange, reply) + have,
                          sizeof exchange->reply + exchange->body_room - have};
}

/* Gives 0 if `have` bytes are the whole reply, and -EAGAIN if they may be its start. */
static int check_size(struct exchange *exchange, size_t have)
{
    const size_t header = sizeof exchange->reply;

    exchange->received = MAX(exchange->received, have);
    if (have < header)
        return -EAGAIN;
    if (exchange->reply.size > exchange->body_room || have - header > exchange->reply.size)
        return -EPROTO;
    return have - header == exchange->reply.size ? 0 : -EAGAIN;
}

static int receive_reply(struct pc_service_socket *connection, struct exchange *exchange)
{
    size_t have = 0;
    int err;

    do {
        ssize_t count = receive_some(connection, room_after(exchange, have));
        if (is_broken(count))
            return count == 0 ? -ECONNRESET : -errno;
        have += (size_t)MAX(count, 0);
        err = check_size(exchange, have);
        if (err != -EAGAIN)
            return err;
    } while ((err = pc_may_wait(&exchange->deadline)) == 0);
    return err;
}

static int send_and_receive(struct pc_service_socket *connection, struct exchange *exchange)
{
    struct pc_service_request *request = &exchange->request;
    struct iovec parts[] = {
        {request, sizeof *request},
        {(void *)exchange->credential, request->credential_size},
        {(void *)exchange->input, request->input_size},
        {(void *)exchange->label, request->label_size},
    };

    if (pc_mailbox_post(connection, parts, PC_COUNT(parts),
                        sizeof exchange->reply + request->room)) {
        ssize_t size = pc_mailbox_receive(connection, room_after(exchange, 0), &exchange->deadline);
        return size < 0 ? (int)size : check_size(exchange, (size_t)size);
    }
    if (!pc_service_socket_is_ours(connection))
        return -ECONNRESET;
    int err = send_request(connection->fd,
                           (struct msghdr){.msg_iov = parts, .msg_iovlen = PC_COUNT(parts)},
                           &exchange->deadline);
    return err != 0 ? err : receive_reply(connection, exchange);
}

/* Gives 0 if a reply has come, and is a success. */
static int judge(int err, const struct exchange *exchange, struct pc_failure *failure)
{
    const struct pc_service_reply *reply = &exchange->reply;

    if (err == -EINTR)
        return pc_failed(failure, PC_KEY_INTERRUPTED);
    if (err != 0)
        return pc_failed_with(failure,
                              err == -ECONNRESET ? PC_KEY_SERVICE_DOWN : PC_KEY_SERVICE_FAILED,
                              "%s: %s", exchange->address->path, strerror(-err));
    if (reply->reason != PC_KEY_OK)
        return pc_failed_with(failure, reply->reason, "%.*s", (int)reply->size, exchange->body);
    failure->reason = PC_KEY_OK; /* an earlier try may have failed */
    return 0;
}

/* Keeps the connection or closes it. */
static int try_on(struct pc_service_socket *connection, struct exchange *exchange,
                  struct pc_failure *failure)
{
    int err = send_and_receive(connection, exchange);

    if (err == 0 && (exchange->reply.reason == PC_KEY_OK || exchange->request.verb == PC_VERB_USE))
        pc_service_socket_keep(connection);
    else
        pc_service_socket_close(connection);
    return judge(err, exchange, failure);
}

static int await_greeting(struct pc_service_socket *connection, struct exchange *exchange,
                          struct pc_failure *failure)
{
    const size_t size = strlen(PC_SERVICE_GREETING);
    int err = receive_reply(connection, exchange);

    if (err == 0 && exchange->reply.reason == PC_KEY_OK &&
        (exchange->reply.size != size || memcmp(exchange->body, PC_SERVICE_GREETING, size) != 0))
        err = -EPROTO;
    return judge(err, exchange, failure);
}

/* The service takes a load only as a connection's first request, when it knows the user. */
static int try_once(struct exchange *exchange, struct pc_failure *failure)
{
    struct pc_service_socket *connection;

    while (exchange->request.verb == PC_VERB_USE &&
           (connection = pc_service_socket_take_idle(exchange->address)) != NULL) {
        int err = try_on(connection, exchange, failure);
        if (failure->reason != PC_KEY_SERVICE_DOWN)
            return err;
    }
    int err = pc_service_socket_open(exchange->address, &connection, failure);
    if (err != 0)
        return err;
    err = await_greeting(connection, exchange, failure);
    if (err != 0) {
        pc_service_socket_close(connection);
        return err;
    }
    /* Another kind of socket may send any file, and a stranger could shrink a page to crash us. */
    connection->takes_mailbox = pc_service_is_trusted(exchange->address);
    pc_service_set_given_up(exchange->address, false);
    return try_on(connection, exchange, failure);
}

/* Once a request has waited in vain, later ones fail at once, so a server's other work goes on. */
static bool is_worth_another_try(struct exchange *exchange, enum pc_reason reason)
{
    if (reason == PC_KEY_SERVICE_BUSY)
        return !pc_deadline_passed(&exchange->deadline);
    if ((reason != PC_KEY_SERVICE_DOWN && reason != PC_KEY_SERVICE_IMPOSTOR) ||
        pc_service_is_given_up(exchange->address))
        return false;
    bool has_time = !pc_deadline_passed(&exchange->deadline);
    if (!has_time)
        pc_service_set_given_up(exchange->address, true);
    return has_time;
}

/* The caller may hold locks, so this is no cancellation point, just as a call to a vault is not. */
static int ask_service(struct exchange *exchange, struct pc_failure *failure)
{
    const struct timespec pause = pc_timespec(RETRY_NS);
    int cancel_state;
    int err;

    exchange->deadline = (struct pc_deadline){
        .timeout_ms = pc_timeout_times(pc_connection_timeout_ms(),
                                       exchange->request.scheme.is_slow ? PC_SLOW_FACTOR : 1)};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while ((err = try_once(exchange, failure)) != 0 &&
           is_worth_another_try(exchange, failure->reason)) {
        nanosleep(&pause, NULL);
        if (pc_may_wait(&exchange->deadline) == -EINTR) {
            err = pc_failed(failure, PC_KEY_INTERRUPTED);
            break;
        }
    }
    pthread_setcancelstate(cancel_state, NULL);
    return err;
}

/* It can be too large for one of OpenSSL's async stacks. A small one is quicker to allocate. */
static struct exchange *start_exchange(const struct pc_service_address *address,
                                       enum pc_service_verb verb, struct pc_span credential,
                                       size_t result_room)
{
    size_t body_room = MAX(result_room, sizeof((struct pc_failure *)NULL)->detail);
    struct exchange *exchange = malloc(sizeof *exchange + body_room);

    if (exchange == NULL)
        return NULL;
    *exchange = (struct exchange){.address = address, .body_room = body_room};
    exchange->request.room = (uint32_t)result_room;
    exchange->credential = credential.data;
    exchange->request.version = PC_SERVICE_VERSION;
    exchange->request.verb = verb;
    exchange->request.cpu = sched_getcpu();
    exchange->request.credential_size = (uint32_t)credential.size;
    return exchange;
}

static void end_exchange(struct exchange *exchange)
{
    if (exchange != NULL)
        explicit_bzero(exchange->body, MIN(exchange->received, exchange->body_room));
    free(exchange);
}

static int refuse_reply(const struct exchange *exchange, struct pc_failure *failure)
{
    return pc_failed_with(failure, PC_KEY_SERVICE_FAILED, "%s: %s", exchange->address->path,
                          strerror(EPROTO));
}

static int take_loaded_key(const struct exchange *exchange, struct pc_loaded_key *key,
                           struct pc_failure *failure)
{
    struct pc_key_report *report = &key->report;
    size_t size = exchange->reply.size;

    if (size <= sizeof *report || size - sizeof *report > sizeof key->sealed)
        return refuse_reply(exchange, failure);
    memcpy(report, exchange->body, sizeof *report);
    key->sealed_size = size - sizeof *report;
    memcpy(key->sealed, exchange->body + sizeof *report, key->sealed_size);
    for (size_t i = 0; i < PC_WORD_COUNT; i++)
        report->settings.words[i][sizeof report->settings.words[i] - 1] = '\0';
    if (report->public_size > sizeof report->public_value ||
        report->exponent_size > sizeof report->exponent)
        return refuse_reply(exchange, failure);
    return report->type < PC_KEY_TYPE_COUNT ? 0 : pc_failed(failure, PC_KEY_SERVICE_VERSION);
}

/* A program tries its passphrases on any key, so a link of a stranger's making could fetch them. */
static int load_with_passphrase(struct exchange *exchange, pc_ask_passphrase *ask,
                                void *ask_argument, struct pc_failure *failure)
{
    char passphrase[PC_PASSPHRASE_MAX];
    size_t size = 0;
    int err = -EKEYREJECTED;

    if (!pc_service_is_trusted(exchange->address))
        return pc_failed_with(failure, PC_KEY_NEEDS_PASSPHRASE,
                              "only root's key service, or this user's own, is given one");
    if (ask(ask_argument, passphrase, sizeof passphrase, &size) && size <= sizeof passphrase) {
        exchange->request.verb = PC_VERB_LOAD_WITH_PASSPHRASE;
        exchange->request.input_size = (uint32_t)size;
        exchange->input = passphrase;
        err = ask_service(exchange, failure);
        exchange->input = NULL;
    }
    explicit_bzero(passphrase, sizeof passphrase);
    return err;
}

/* The service would take a set-uid program for its owner, though another user chose its input. */
static bool runs_as_its_owner(void)
{
    return getauxval(AT_EUID) != getauxval(AT_UID) && geteuid() == getauxval(AT_EUID);
}

/* `kind` is 0 for a private key. */
static int load(const struct pc_service_link *link, uint32_t kind, pc_ask_passphrase *ask,
                void *ask_argument, struct pc_loaded_key **loaded, struct pc_failure *failure)
{
    struct exchange *exchange =
        start_exchange(&link->address, kind != 0 ? PC_VERB_LOAD_SECRET : PC_VERB_LOAD,
                       (struct pc_span){&link->proof, sizeof link->proof}, PC_REPLY_MAX);

    *loaded = calloc(1, sizeof **loaded);
    if (exchange == NULL || *loaded == NULL) {
        end_exchange(exchange);
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    }
    exchange->request.action = kind;
    int err =
        runs_as_its_owner() ? pc_failed(failure, PC_KEY_SET_UID) : ask_service(exchange, failure);
    if (err != 0 && failure->reason == PC_KEY_NEEDS_PASSPHRASE && ask != NULL)
        err = load_with_passphrase(exchange, ask, ask_argument, failure);
    if (err == 0)
        err = take_loaded_key(exchange, *loaded, failure);
    end_exchange(exchange);
    return err;
}

int pc_service_load(const struct pc_service_link *link, pc_ask_passphrase *ask, void *ask_argument,
                    struct pc_loaded_key **loaded, struct pc_failure *failure)
{
    return load(link, 0, ask, ask_argument, loaded, failure);
}

int pc_service_load_secret(const struct pc_service_link *link, enum privcall_secret_kind kind,
                           struct pc_loaded_key **loaded, struct pc_failure *failure)
{
    return load(link, kind, NULL, NULL, loaded, failure);
}

int pc_service_use(const struct pc_service_address *address, struct pc_span capability,
                   enum pc_key_action action, const struct pc_key_job *job, size_t room,
                   struct pc_failure *failure)
{
    if (job->input.size > PC_JOB_MAX || job->label.size > PC_JOB_MAX - job->input.size)
        return pc_failed_with(failure, PC_KEY_BAD_INPUT, "it is larger than the limit of 16 MiB");
    struct exchange *exchange = start_exchange(address, PC_VERB_USE, capability, room);
    if (exchange == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    struct pc_service_request *request = &exchange->request;
    request->action = action;
    if (action != PC_DERIVE)
        request->scheme = *job->scheme;
    request->input_size = (uint32_t)job->input.size;
    request->label_size = (uint32_t)job->label.size;
    exchange->input = job->input.data;
    exchange->label = job->label.data;
    int err = ask_service(exchange, failure);
    if (err == 0 && exchange->reply.size > request->room)
        err = refuse_reply(exchange, failure);
    if (err == 0) {
        *job->size = exchange->reply.size;
        if (*job->size != 0)
            memcpy(job->output, exchange->body, *job->size);
    }
    end_exchange(exchange);
    return err;
}
