/* Opens, keeps and closes connections to key services. */
#include "keys/client/service_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_IDLE     64
#define MAX_GIVEN_UP 8

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* Each change is one store, so a child that is forked at any moment finds the list whole. */
static struct pc_service_socket *_Atomic idle[MAX_IDLE];
static unsigned long holders;
static struct pc_service_address given_up[MAX_GIVEN_UP];

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

bool pc_service_socket_is_ours(const struct pc_service_socket *connection)
{
    struct stat status;

    return fstat(connection->fd, &status) == 0 && status.st_dev == connection->device &&
           status.st_ino == connection->inode;
}

void pc_service_socket_close(struct pc_service_socket *connection)
{
    if (pc_service_socket_is_ours(connection))
        close(connection->fd);
    if (connection->mailbox != NULL && connection->process == getpid())
        munmap(connection->mailbox, sizeof *connection->mailbox);
    free(connection);
}

static void close_idle(void)
{
    int saved_errno = errno;
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (size_t i = 0; i < MAX_IDLE; i++)
        if (idle[i] != NULL)
            pc_service_socket_close(atomic_exchange(&idle[i], NULL));
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

/* A child that kept its parent's connection could read the parent's replies. */
static void start_child(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    /* In a new pid namespace, the child may have its parent's number. */
    for (size_t i = 0; i < MAX_IDLE; i++)
        if (idle[i] != NULL)
            idle[i]->mailbox = NULL;
    close_idle();
}

/* A fork takes no lock here, since another handler may wait for a thread that signs. */
__attribute__((constructor)) static void install_fork_handler(void)
{
    (void)pthread_atfork(NULL, NULL, start_child);
}

void pc_service_sockets_hold(void)
{
    lock();
    holders++;
    unlock();
}

void pc_service_sockets_release(void)
{
    lock();
    if (--holders == 0)
        close_idle();
    unlock();
}

static bool is_same(const struct pc_service_address *one, const struct pc_service_address *other)
{
    return one->user == other->user && strcmp(one->path, other->path) == 0;
}

bool pc_service_is_given_up(const struct pc_service_address *address)
{
    bool is_found = false;

    lock();
    for (size_t i = 0; i < MAX_GIVEN_UP; i++)
        is_found |= is_same(&given_up[i], address);
    unlock();
    return is_found;
}

void pc_service_set_given_up(const struct pc_service_address *address, bool is_given_up)
{
    static size_t next;

    lock();
    for (size_t i = 0; i < MAX_GIVEN_UP; i++)
        if (is_same(&given_up[i], address))
            given_up[i].path[0] = '\0';
    if (is_given_up)
        given_up[next++ % MAX_GIVEN_UP] = *address;
    unlock();
}

static struct pc_service_socket *take_any(const struct pc_service_address *address)
{
    struct pc_service_socket *found = NULL;

    lock();
    for (size_t i = 0; found == NULL && i < MAX_IDLE; i++)
        if (idle[i] != NULL && is_same(&idle[i]->address, address))
            found = atomic_exchange(&idle[i], NULL);
    unlock();
    return found;
}

struct pc_service_socket *pc_service_socket_take_idle(const struct pc_service_address *address)
{
    struct pc_service_socket *found;

    /* Some ways to fork run no handlers. */
    while ((found = take_any(address)) != NULL && found->process != getpid())
        pc_service_socket_close(found);
    return found;
}

void pc_service_socket_keep(struct pc_service_socket *connection)
{
    size_t i = 0;

    lock();
    while (i < MAX_IDLE && idle[i] != NULL)
        i++;
    if (i < MAX_IDLE)
        idle[i] = connection;
    unlock();
    if (i == MAX_IDLE)
        pc_service_socket_close(connection);
}

/* A daemon that has closed its standard error would otherwise write its log to the service. */
static int above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

static bool make_socket(struct pc_service_socket *connection)
{
    const struct timeval turn = {.tv_usec = PC_SOCKET_TURN_MS * 1000L};
    int fd = above_standard_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    struct stat status;

    if (fd < 0)
        return false;
    if (fstat(fd, &status) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &turn, sizeof turn) != 0) {
        close(fd);
        return false;
    }
    connection->fd = fd;
    connection->device = status.st_dev;
    connection->inode = status.st_ino;
    return true;
}

/* Anyone can take an abstract name first, so nothing is sent before the user is known. */
static int connect_to(struct pc_service_socket *connection, bool is_abstract,
                      struct pc_failure *failure)
{
    const struct pc_service_address *address = &connection->address;
    const char *mark = is_abstract ? "@" : "";
    struct sockaddr_un name;
    socklen_t name_size = pc_socket_name(address->path, is_abstract, &name);
    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    int err = 0;

    if (!make_socket(connection))
        return pc_failed_with(failure, PC_KEY_SERVICE_FAILED, "cannot make a Unix socket: %s",
                              strerror(errno));
    if (connect(connection->fd, (struct sockaddr *)&name, name_size) != 0 ||
        getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0)
        err = pc_failed_with(failure, PC_KEY_SERVICE_DOWN, "%s%s: %s", mark, address->path,
                             strerror(errno));
    else if (peer.uid != address->user)
        err = pc_failed_with(failure, PC_KEY_SERVICE_IMPOSTOR,
                             "user %u listens at %s%s, and the link names user %u", peer.uid, mark,
                             address->path, address->user);
    if (err != 0)
        close(connection->fd);
    return err;
}

int pc_service_socket_open(const struct pc_service_address *address,
                           struct pc_service_socket **opened, struct pc_failure *failure)
{
    struct pc_service_socket *connection = malloc(sizeof *connection);
    struct pc_failure second;

    if (connection == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    *connection = (struct pc_service_socket){.process = getpid(), .address = *address};
    int err = connect_to(connection, false, failure);
    if (err == 0 || connect_to(connection, true, &second) == 0) {
        *opened = connection;
        return 0;
    }
    free(connection);
    if (second.reason == PC_KEY_SERVICE_IMPOSTOR)
        return pc_failed_with(failure, second.reason, "%s", second.detail);
    return err;
}
