/*
 * The key service's parsers. Each input is tried as a client's requests, as a service's reply, and
 * as an entry of the registry. A stand-in for the vault checks that only one link's key is used.
 */
#include "keys/client/service.h"
#include "fuzz/fuzz.h"
#include "keys/client/sealed_key.h"
#include "keys/client/service_socket.h"
#include "keys/service/answers.h"
#include "keys/service/key_path.h"
#include "keys/service/requests.h"
#include "keys/service/secrets.h"
#include "keys/service/state.h"
#include "keys/service/transport.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* The seeds know these, and that the one link's id and token and the service's secret are zeros. */
#define SEALED "a sealed key"
#define KEY    "/a key"

static struct pc_registry served = {.folder = "."};
static struct input reply;
static bool posts;

struct pc_state pc_state_open(const struct pc_registry *registry)
{
    int zeros = memfd_create("secret", 0);

    (void)registry;
    require(ftruncate(zeros, PC_WRAPPING_KEY_SIZE) == 0);
    return (struct pc_state){-1, zeros};
}

void pc_keys_hold(void)
{
}

int pc_connection_open_shared(int fd, struct pc_failure *failure)
{
    (void)fd, (void)failure;
    return 0;
}

struct pc_counts *pc_counts_map(const struct pc_registry *registry,
                                const uint8_t id[PC_LINK_ID_SIZE])
{
    static struct pc_counts counts;

    (void)registry;
    require(memcmp(id, (uint8_t[PC_LINK_ID_SIZE]){0}, PC_LINK_ID_SIZE) == 0);
    return &counts;
}

int pc_key_path_open_to_read(const char *path, struct pc_failure *failure)
{
    (void)failure;
    require(strcmp(path, KEY) == 0);
    return open("/", O_PATH);
}

int pc_key_file_load_open(int fd, const char *name, pc_ask_passphrase *ask, void *ask_argument,
                          struct pc_loaded_key **loaded, struct pc_failure *failure)
{
    char passphrase[PC_PASSPHRASE_MAX];
    size_t size = 0;

    (void)fd, (void)name;
    require((*loaded = calloc(1, sizeof **loaded)) != NULL);
    memcpy((*loaded)->sealed, SEALED, (*loaded)->sealed_size = strlen(SEALED));
    return ask(ask_argument, passphrase, sizeof passphrase, &size) && size % 2 != 0
               ? pc_failed(failure, PC_KEY_WRONG_PASSPHRASE)
               : 0;
}

void pc_loaded_key_free(struct pc_loaded_key *key)
{
    free(key);
}

int pc_sealed_key_call(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    const struct pc_sealed_job *call = arguments;
    const struct pc_key_job *job = call->job;

    (void)vault;
    require(call->sealed.size == strlen(SEALED) &&
            memcmp(call->sealed.data, SEALED, call->sealed.size) == 0);
    require(call->action < PC_ACTION_COUNT && call->room <= PC_RESULT_MAX);
    free(memcpy(malloc(job->input.size + 1), job->input.data, job->input.size));
    memset(job->output, 1, call->room);
    *result = memchr(job->label.data, '!', job->label.size) != NULL ? PC_KEY_BAD_INPUT : PC_KEY_OK;
    return 0;
}

int pc_secrets_load(const uint8_t id[PC_LINK_ID_SIZE], uint32_t kind, const char *path,
                    struct pc_failure *failure)
{
    require(memcmp(id, (uint8_t[PC_LINK_ID_SIZE]){0}, PC_LINK_ID_SIZE) == 0 &&
            strcmp(path, KEY) == 0);
    return kind == PRIVCALL_HMAC ? 0 : pc_failed(failure, PC_KEY_BAD_SCHEME);
}

struct privcall_secret *pc_secrets_find(const uint8_t id[PC_LINK_ID_SIZE], uint32_t kind)
{
    (void)id, (void)kind;
    return NULL;
}

int pc_secret_use(struct privcall_secret *secret, enum pc_key_action action,
                  const struct pc_key_job *job, struct pc_failure *failure)
{
    (void)secret, (void)action;
    require(*job->size <= PC_SECRET_RESULT_MAX);
    memset(job->output, 1, *job->size);
    /* The client of a large reply would never read it. */
    return *job->size > PC_REPLY_MAX ? pc_failed(failure, PC_KEY_NO_ROOM) : 0;
}

int pc_connection_open_and_call(pc_stub_call *call, void *arguments, int64_t *result,
                                struct pc_failure *failure)
{
    (void)failure;
    return call(NULL, result, arguments);
}

/* The input is in pieces, each after its size. A socket of packets gives one for each read. */
static void fill_socket(struct input input, int ends[2])
{
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    while (input.size != 0) {
        size_t size = take_number(&input, 2);
        size = MIN(size, input.size);
        if (send(ends[1], input.data, size, MSG_DONTWAIT) < 0)
            break;
        input = (struct input){input.data + size, input.size - size};
    }
    shutdown(ends[1], SHUT_WR);
}

uint32_t pc_connection_timeout_ms(void)
{
    return 0;
}

struct pc_service_socket *pc_service_socket_take_idle(const struct pc_service_address *address)
{
    (void)address;
    return NULL;
}

bool pc_service_is_given_up(const struct pc_service_address *address)
{
    (void)address;
    return false;
}

void pc_service_set_given_up(const struct pc_service_address *address, bool is_given_up)
{
    (void)address, (void)is_given_up;
}

static int reply_ends[2];

int pc_service_socket_open(const struct pc_service_address *address,
                           struct pc_service_socket **opened, struct pc_failure *failure)
{
    static struct pc_service_socket connection;

    (void)address;
    if (reply.data == NULL)
        return pc_failed(failure, PC_KEY_SERVICE_FAILED);
    fill_socket(reply, reply_ends);
    reply.data = NULL;
    connection.fd = reply_ends[0];
    *opened = &connection;
    return 0;
}

void pc_service_socket_close(struct pc_service_socket *connection)
{
    close(connection->fd);
    close(reply_ends[1]);
}

bool pc_service_socket_is_ours(const struct pc_service_socket *connection)
{
    (void)connection;
    return true;
}

void pc_service_socket_keep(struct pc_service_socket *connection)
{
    pc_service_socket_close(connection);
}

/* The client would sleep before it tries again. */
int nanosleep(const struct timespec *requested_time, struct timespec *remaining)
{
    (void)requested_time, (void)remaining;
    return 0;
}

size_t __real_pc_transport_take_posted(struct pc_transport *transport, unsigned char *bytes);

/* The piece that would start a request on the socket is moved to the mailbox. */
size_t __wrap_pc_transport_take_posted(struct pc_transport *transport, unsigned char *bytes)
{
    if (posts && transport->mailbox == NULL)
        transport->mailbox = mmap(NULL, sizeof *transport->mailbox, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (posts) {
        transport->mailbox->request_size =
            (uint32_t)recv(transport->fd, transport->mailbox->bytes, PC_MAILBOX_ROOM, MSG_TRUNC);
        transport->mailbox->state = PC_MAILBOX_POSTED;
    }
    return __real_pc_transport_take_posted(transport, bytes);
}

static void start(void)
{
    static struct pc_entry entry = {.key = KEY, .link = "/a link", .users = {"7"}, .user_count = 1};
    char path[PC_ID_PATH_SIZE];
    FILE *file = fdopen(creat(pc_id_path(".", (uint8_t[PC_LINK_ID_SIZE]){0}, path), 0600), "w");

    require(file != NULL && pc_hash_token(&(struct pc_link_proof){0}, entry.token_hash));
    pc_entry_print(&entry, file);
    fclose(file);
    pc_clients_start(&(struct pc_limits){4, 4, 1, {1U << 30, 1U << 30, 1U << 30, 1}});
    pc_answers_start(&served);
}

static void try_as_requests(struct input input, bool are_posted)
{
    int ends[2];

    posts = are_posted;
    fill_socket(input, ends);
    struct pc_client client = {.fd = ends[0], .uid = 7};
    require(pc_client_add(&client, 0));
    pc_serve_requests(&client);
    require(!client.has_turn);
    pc_client_remove(&client);
    close(ends[0]);
    close(ends[1]);
}

static void try_as_reply(struct input input)
{
    const struct pc_service_link link = {0};
    struct pc_loaded_key *key;
    struct pc_failure failure;
    unsigned char output[64];
    size_t size = sizeof output;
    const struct pc_key_job job = {&(struct pc_scheme){0}, .output = output, .size = &size};

    reply = input;
    if (pc_service_load(&link, NULL, NULL, &key, &failure) == 0)
        require(key->report.type < PC_KEY_TYPE_COUNT && key->report.public_size <= PC_PUBLIC_MAX);
    else
        require(failure.reason != PC_KEY_OK && strchr(failure.detail, '\n') == NULL);
    free(key);
    reply = input;
    if (pc_service_use(&link.address, (struct pc_span){0}, PC_SIGN, &job, size, &failure) == 0)
        require(size <= sizeof output);
}

static void try_as_entry(struct input input)
{
    static struct pc_entry entry;

    memcpy(entry.text, input.data, MIN(input.size, sizeof entry.text));
    if (pc_entry_parse(&entry, MIN(input.size, sizeof entry.text)) != NULL)
        return;
    require(entry.key[0] == '/' && strpbrk(entry.key, "\r\n") == NULL);
    require(entry.user_count <= PC_ENTRY_USERS_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_started;

    if (!has_started)
        start();
    has_started = true;
    try_as_requests((struct input){data, size}, false);
    try_as_requests((struct input){data, size}, true);
    try_as_reply((struct input){data, size});
    try_as_entry((struct input){data, size});
    return 0;
}
