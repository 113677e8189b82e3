/*
 * Keeps a server on loopback busy with requests for one file, on connections that stay open. It
 * prints a line once they are open. Then each line of input asks for a turn of that many
 * milliseconds, after which it prints the number of requests and the nanoseconds that they took.
 *
 * To stay faster than the server, it only counts the bytes of most answers. It decrypts the first
 * and the last of each connection, which fails if any record between them was lost or added.
 */
#include "http.h"

#include <err.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>

#define STATUS    "HTTP/1.1 200 "
#define NS_PER_MS UINT64_C(1000000)

static struct pc_client *clients[PC_CONNECTIONS];
static char request[64];
/* Every answer has the same size on the wire. */
static size_t answer_size;
static uint64_t answer_records;

static void fetch_and_check(size_t file_size)
{
    for (int i = 0; i < PC_CONNECTIONS; i++) {
        uint64_t before = clients[i]->in.sequence;
        pc_send_request(clients[i], request);
        pc_read_answer(clients[i], STATUS, file_size);
        answer_size = clients[i]->taken;
        answer_records = clients[i]->in.sequence - before;
    }
}

/* It never sleeps, since the cost of waking it would be the server's, and would flatter a ratio. */
static void skip_answer(struct pc_client *client)
{
    uint64_t deadline_ns = pc_clock_ns() + NS_PER_MS * 1000 * PC_TIMEOUT_SECONDS;

    for (size_t left = answer_size; left > 0;) {
        while (poll(&(struct pollfd){.fd = client->fd, .events = POLLIN}, 1, 0) == 0) {
            pc_require(pc_clock_ns() < deadline_ns, "get the server's answer in time");
            sched_yield();
        }
        ssize_t count = recv(client->fd, client->input, left, MSG_TRUNC);
        pc_require(count > 0, "get the server's answer");
        left -= (size_t)count;
    }
    client->in.sequence += answer_records;
}

static void take_turn(uint64_t length_ns)
{
    uint64_t start = pc_clock_ns(), count = 0;

    for (int i = 0; i < PC_CONNECTIONS; i++)
        pc_send_request(clients[i], request);
    for (bool is_last = false; !is_last; count += PC_CONNECTIONS) {
        is_last = pc_clock_ns() - start >= length_ns;
        for (int i = 0; i < PC_CONNECTIONS; i++) {
            skip_answer(clients[i]);
            if (!is_last)
                pc_send_request(clients[i], request);
        }
    }
    printf("%ju %ju\n", (uintmax_t)count, (uintmax_t)(pc_clock_ns() - start));
}

int main(int argc, char **argv)
{
    char line[16];

    if (argc != 4)
        errx(2, "usage: bench-tls-keep-alive PORT 1.2|1.3 KILOBYTES");
    struct pc_target target = pc_parse_target(argv[1], argv[2]);
    size_t size_kb = pc_parse_count(argv[3], PC_MAX_FILE_KB);
    (void)snprintf(request, sizeof request, "GET /%zu HTTP/1.1\r\nHost: localhost\r\n\r\n",
                   size_kb);
    for (int i = 0; i < PC_CONNECTIONS; i++)
        pc_connect(clients[i] = pc_client_new(), target);
    fetch_and_check(size_kb * 1024);

    setlinebuf(stdout);
    puts("ready");
    while (fgets(line, sizeof line, stdin) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        take_turn(pc_parse_count(line, 10000) * NS_PER_MS);
    }
    fetch_and_check(size_kb * 1024);
    for (int i = 0; i < PC_CONNECTIONS; i++)
        pc_client_free(clients[i]);
    return 0;
}
