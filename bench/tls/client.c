/*
 * Keeps a server on loopback busy with full handshakes for a while. Prints how many it made, in how
 * many nanoseconds, and its own CPU time in nanoseconds.
 */
#include "http.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define MAX_HANDSHAKES 100000

static struct pc_target target;
static uint64_t deadline_ns;
static atomic_uint handshakes;

static void *connect_until_deadline(void *argument)
{
    struct pc_client *client = argument;

    do {
        pc_connect(client, target);
        pc_send_request(client, "GET /nothing HTTP/1.0\r\n\r\n");
        pc_read_answer(client, "HTTP/1.1 204 ", 0);
        close(client->fd);
    } while (++handshakes < MAX_HANDSHAKES && pc_clock_ns() < deadline_ns);
    return NULL;
}

int main(int argc, char **argv)
{
    struct pc_client *clients[PC_CONNECTIONS];
    pthread_t threads[PC_CONNECTIONS];

    if (argc != 3 && argc != 4)
        errx(2, "usage: bench-tls-client PORT MILLISECONDS [1.2|1.3]");
    target = pc_parse_target(argv[1], argc == 4 ? argv[3] : "1.3");
    uint64_t length_ns = pc_parse_count(argv[2], 10000) * UINT64_C(1000000);
    for (int i = 0; i < PC_CONNECTIONS; i++)
        clients[i] = pc_client_new();

    clock_t cpu_start = clock();
    uint64_t start = pc_clock_ns();
    deadline_ns = start + length_ns;
    for (int i = 0; i < PC_CONNECTIONS; i++)
        pc_require(pthread_create(&threads[i], NULL, connect_until_deadline, clients[i]) == 0,
                   "start a thread");
    for (int i = 0; i < PC_CONNECTIONS; i++)
        pthread_join(threads[i], NULL);
    printf("%u %ju %ju\n", handshakes, (uintmax_t)(pc_clock_ns() - start),
           (uintmax_t)(clock() - cpu_start) * (1000000000U / CLOCKS_PER_SEC));
    for (int i = 0; i < PC_CONNECTIONS; i++)
        pc_client_free(clients[i]);
    return 0;
}
