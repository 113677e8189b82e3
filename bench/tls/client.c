/*
 * Keeps a server on loopback busy with full handshakes for a while. Prints how many it made, in how
 * many nanoseconds, and its own CPU time in nanoseconds.
 */
#include "common.h"
#include "handshake.h"

#include <err.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS    8
#define MAX_HANDSHAKES 100000

static struct sockaddr_in server = {.sin_family = AF_INET};
static uint64_t deadline_ns;
static atomic_uint handshakes;

static int connect_to_server(void)
{
    static const struct timeval timeout = {.tv_sec = 20};
    /* Closing with a reset leaves no port in TIME_WAIT to slow the later turns. */
    static const struct linger reset = {.l_onoff = 1};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    pc_require(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0 &&
                   connect(fd, (const struct sockaddr *)&server, sizeof server) == 0,
               "connect to the server");
    return fd;
}

static void *connect_until_deadline(void *client)
{
    do {
        int fd = connect_to_server();
        pc_client_request(client, fd);
        close(fd);
    } while (++handshakes < MAX_HANDSHAKES && pc_clock_ns() < deadline_ns);
    return NULL;
}

int main(int argc, char **argv)
{
    struct pc_client *clients[CONNECTIONS];
    pthread_t threads[CONNECTIONS];

    if (argc != 3)
        errx(2, "usage: bench-tls-client PORT MILLISECONDS");
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    server.sin_port = htons((uint16_t)pc_parse_count(argv[1], UINT16_MAX));
    uint64_t length_ns = pc_parse_count(argv[2], 10000) * UINT64_C(1000000);
    for (int i = 0; i < CONNECTIONS; i++)
        clients[i] = pc_client_new();

    clock_t cpu_start = clock();
    uint64_t start = pc_clock_ns();
    deadline_ns = start + length_ns;
    for (int i = 0; i < CONNECTIONS; i++)
        pc_require(pthread_create(&threads[i], NULL, connect_until_deadline, clients[i]) == 0,
                   "start a thread");
    for (int i = 0; i < CONNECTIONS; i++)
        pthread_join(threads[i], NULL);
    printf("%u %ju %ju\n", handshakes, (uintmax_t)(pc_clock_ns() - start),
           (uintmax_t)(clock() - cpu_start) * (1000000000U / CLOCKS_PER_SEC));
    for (int i = 0; i < CONNECTIONS; i++)
        pc_client_free(clients[i]);
    return 0;
}
