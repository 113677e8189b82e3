/* Binds or inherits the sockets, and accepts connections. */
#include "keys/service/listeners.h"

#include "base/deadline.h"
#include "keys/service/requests.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LISTENERS   8
#define FIRST_PASSED_FD 3
#define STACK_SIZE      (512U << 10)
#define PAUSE_NS        (10ULL * PC_NS_PER_MS)

static struct pollfd listeners[MAX_LISTENERS];
static nfds_t listener_count;

static long number_in(const char *variable)
{
    const char *value = getenv(variable);

    return value != NULL ? strtol(value, NULL, 10) : 0;
}

static int option_of(int fd, int name)
{
    int value = -1;

    (void)getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* Only a Unix socket tells who its peer is. */
static void take_passed_sockets(long count)
{
    for (int fd = FIRST_PASSED_FD; fd < FIRST_PASSED_FD + count; fd++) {
        if (listener_count == MAX_LISTENERS || option_of(fd, SO_DOMAIN) != AF_UNIX ||
            option_of(fd, SO_TYPE) != SOCK_STREAM || option_of(fd, SO_ACCEPTCONN) != 1 ||
            fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
            errx(EXIT_FAILURE, "LISTEN_FDS must count at most %d listening Unix stream sockets",
                 MAX_LISTENERS);
        listeners[listener_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    }
}

static bool listen_at(const char *path, bool is_abstract)
{
    struct sockaddr_un name;
    socklen_t size = pc_socket_name(path, is_abstract, &name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(S_IXUSR | S_IXGRP | S_IXOTH); /* anyone may connect */
    bool is_listening =
        fd >= 0 && bind(fd, (struct sockaddr *)&name, size) == 0 && listen(fd, SOMAXCONN) == 0;

    umask(mask);
    if (is_listening)
        listeners[listener_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
    else if (fd >= 0)
        close(fd);
    return is_listening;
}

/* A socket that refuses is one that an earlier service left. One that answers is systemd's. */
static void remove_stale_socket(const char *path)
{
    struct sockaddr_un name;
    socklen_t size = pc_socket_name(path, false, &name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;

    if (fd < 0)
        return;
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(fd, (struct sockaddr *)&name, size) != 0 && errno == ECONNREFUSED)
        unlink(path);
    close(fd);
}

void pc_listen(const struct pc_registry *registry)
{
    struct pc_service_address folder = registry->address;
    const char *path = registry->address.path;

    if (number_in("LISTEN_PID") == getpid())
        take_passed_sockets(number_in("LISTEN_FDS"));
    if (listener_count != 0)
        return;
    pc_make_public_folder(dirname(folder.path));
    remove_stale_socket(path);
    /* Whoever takes the abstract name first must not keep the service from starting. */
    int abstract_error = listen_at(path, true) ? 0 : errno;
    if (!listen_at(path, false))
        err(EXIT_FAILURE, "cannot listen at %s", path);
    if (abstract_error != 0)
        warnx("cannot listen at @%s, so no program in a chroot can connect: %s", path,
              strerror(abstract_error));
}

static void release(struct pc_client *client)
{
    pc_client_remove(client);
    close(client->fd);
    free(client);
}

static void *serve(void *client)
{
    pc_serve_requests(client);
    release(client);
    return NULL;
}

static bool start_thread(struct pc_client *client)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    bool is_started = pthread_create(&thread, &attributes, serve, client) == 0;
    pthread_attr_destroy(&attributes);
    return is_started;
}

static void admit(int fd)
{
    struct pc_client *client = malloc(sizeof *client);
    struct pc_failure failure;
    struct ucred peer;

    if (client == NULL ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0) {
        free(client);
        close(fd);
        return;
    }
    *client = (struct pc_client){.fd = fd, .uid = peer.uid};
    if (pc_client_add(client, pc_now_ns()) && start_thread(client))
        return;
    pc_failed_with(&failure, PC_KEY_SERVICE_BUSY, "too many connections");
    pc_turn_away(client, &failure);
    release(client);
}

void pc_accept_connections(void)
{
    const struct timespec pause = pc_timespec(PAUSE_NS);

    for (;;) {
        (void)poll(listeners, listener_count, -1);
        for (nfds_t i = 0; i < listener_count; i++) {
            if (listeners[i].revents == 0)
                continue;
            int fd = accept4(listeners[i].fd, NULL, NULL, SOCK_CLOEXEC);
            if (fd >= 0)
                admit(fd);
            else if (errno != EAGAIN)
                nanosleep(&pause, NULL); /* descriptors or memory may come free */
        }
    }
}
