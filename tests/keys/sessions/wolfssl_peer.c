/*
 * usage: wolfssl_peer PORT SUITE, or wolfssl_peer CERTIFICATE KEY serve. A client that prints how a
 * page of 127.0.0.1 begins, or a server of empty pages.
 */
#include <arpa/inet.h>
#include <err.h>
#include <unistd.h>
#include <wolfssl/options.h>
#include <wolfssl/ssl.h>

#define REQUEST "GET / HTTP/1.0\r\n\r\n"
#define ANSWER  "HTTP/1.1 200 OK\r\n\r\n"

static struct sockaddr_in address = {.sin_family = AF_INET};

static void fetch(int fd, const char *suite)
{
    WOLFSSL_METHOD *method =
        suite[0] == 'T' ? wolfTLSv1_3_client_method() : wolfTLSv1_2_client_method();
    WOLFSSL *connection = wolfSSL_new(wolfSSL_CTX_new(method));
    char page[16] = "";

    wolfSSL_set_verify(connection, WOLFSSL_VERIFY_NONE, NULL);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        wolfSSL_set_fd(connection, fd) != WOLFSSL_SUCCESS ||
        wolfSSL_set_cipher_list(connection, suite) != WOLFSSL_SUCCESS ||
        wolfSSL_write(connection, REQUEST, sizeof REQUEST - 1) <= 0 ||
        wolfSSL_read(connection, page, sizeof page - 1) <= 0)
        errx(1, "failed with error %d", wolfSSL_get_error(connection, 0));
    puts(page);
}

static void serve(int listener, const char *certificate, const char *key)
{
    WOLFSSL_CTX *site = wolfSSL_CTX_new(wolfSSLv23_server_method());
    socklen_t size = sizeof address;
    char request[100];

    if (wolfSSL_CTX_use_certificate_chain_file(site, certificate) != WOLFSSL_SUCCESS ||
        wolfSSL_CTX_use_PrivateKey_file(site, key, WOLFSSL_FILETYPE_PEM) != WOLFSSL_SUCCESS ||
        bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 8) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        errx(1, "cannot serve");
    (void)fprintf(stderr, "listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        WOLFSSL *connection = wolfSSL_new(site);

        wolfSSL_set_fd(connection, client);
        if (wolfSSL_read(connection, request, sizeof request) > 0)
            wolfSSL_write(connection, ANSWER, sizeof ANSWER - 1);
        wolfSSL_free(connection);
    }
}

int main(int argc, char **argv)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (argc < 3 || wolfSSL_Init() != WOLFSSL_SUCCESS)
        errx(2, "cannot start");
    if (argc == 3) {
        address.sin_port = htons((uint16_t)strtol(argv[1], NULL, 10));
        fetch(fd, argv[2]);
    } else {
        serve(fd, argv[1], argv[2]);
    }
}
