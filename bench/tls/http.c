#include "http.h"

#include "handshake.h"

#include <err.h>
#include <netinet/in.h>
#include <openssl/ssl3.h>
#include <string.h>

struct pc_target pc_parse_target(const char *port, const char *version)
{
    bool is_tls_12 = strcmp(version, "1.2") == 0;

    if (!is_tls_12 && strcmp(version, "1.3") != 0)
        errx(2, "the version of TLS is 1.2 or 1.3, not '%s'", version);
    return (struct pc_target){(uint16_t)pc_parse_count(port, UINT16_MAX),
                              is_tls_12 ? pc_shake_hands_12 : pc_shake_hands_13};
}

void pc_connect(struct pc_client *client, struct pc_target target)
{
    static const struct timeval timeout = {.tv_sec = PC_TIMEOUT_SECONDS};
    /* Closing with a reset leaves no port in TIME_WAIT to slow the later turns. */
    static const struct linger reset = {.l_onoff = 1};
    const struct sockaddr_in server = {.sin_family = AF_INET,
                                       .sin_port = htons(target.port),
                                       .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    pc_require(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0 &&
                   connect(fd, (const struct sockaddr *)&server, sizeof server) == 0,
               "connect to the server");
    target.shake_hands(client, fd);
}

void pc_send_request(struct pc_client *client, const char *request)
{
    pc_queue_record(client, SSL3_RT_APPLICATION_DATA, request, strlen(request));
    pc_send_queued(client);
}

/* nginx puts all of the header in the first record. */
void pc_read_answer(struct pc_client *client, const char *status, size_t body_size)
{
    struct pc_record first = pc_next_record(client, SSL3_RT_APPLICATION_DATA);
    const unsigned char *gap = memmem(first.data, first.size, "\r\n\r\n", 4);

    pc_require(gap != NULL && first.size >= strlen(status) &&
                   memcmp(first.data, status, strlen(status)) == 0,
               "go on: the server's answer has the wrong status");
    size_t size = first.size - (size_t)(gap + 4 - first.data);
    while (size < body_size)
        size += pc_next_record(client, SSL3_RT_APPLICATION_DATA).size;
    pc_require(size == body_size, "go on: the server's answer is too long");
}
