/*
 * A TLS echo server with a DELIBERATE memory bug, after the fashion of Heartbleed. It shows what
 * such a bug gives away with a plain key and with a linked one, and `demo` shows the same for
 * session keys. Give it only a key made for the purpose. It listens on loopback alone, and is not
 * installed.
 *
 * A request is a 32-bit big-endian length and then the payload, which the server sends back.
 */
#include <arpa/inet.h>
#include <err.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define REQUEST_ROOM 4096

static void answer(SSL *connection, unsigned char *request)
{
    uint32_t claimed;

    if (SSL_read(connection, request, REQUEST_ROOM) < (int)sizeof claimed)
        return;
    memcpy(&claimed, request, sizeof claimed);
    const unsigned char *payload = request + sizeof claimed;

    /* THE BUG, on purpose: nothing checks the length against the bytes that came. */
    size_t size = ntohl(claimed);

    /* The read stops where the heap does, only so that the example need not crash. */
    size_t rest_of_heap = (uintptr_t)sbrk(0) - (uintptr_t)payload;
    (void)SSL_write_ex(connection, payload, size < rest_of_heap ? size : rest_of_heap, &size);
}

static SSL_CTX *load_site(const char *certificate, const char *key)
{
    SSL_CTX *site = SSL_CTX_new(TLS_server_method());

    if (site == NULL || !SSL_CTX_use_certificate_chain_file(site, certificate) ||
        !SSL_CTX_use_PrivateKey_file(site, key, SSL_FILETYPE_PEM)) {
        ERR_print_errors_fp(stderr);
        errx(1, "cannot use %s with %s", certificate, key);
    }
    return site;
}

static int listen_on_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, 8) != 0 || getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        err(1, "cannot listen");
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: heartbeat CERTIFICATE KEY (it leaks its memory: use a throwaway key)");
    /* It comes first, so all that OpenSSL allocates lies within the over-read's reach. */
    unsigned char *request = malloc(REQUEST_ROOM);
    if (request == NULL)
        err(1, "cannot allocate");
    SSL_CTX *site = load_site(argv[1], argv[2]);
    int listener = listen_on_loopback();

    signal(SIGPIPE, SIG_IGN);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        SSL *connection = SSL_new(site);
        if (connection != NULL && SSL_set_fd(connection, client) && SSL_accept(connection) > 0) {
            answer(connection, request);
            SSL_shutdown(connection);
        }
        SSL_free(connection);
    }
    err(1, "cannot accept");
}
