#include "run/trial.h"

#include "common/commands.h"

#include <err.h>
#include <openssl/conf.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

/* This leaves out the command's own settings, which may be for another version of OpenSSL. */
static bool can_send_hello(const char *config)
{
    if (CONF_modules_load_file(config, "privcall_trial", 0) <= 0) {
        ERR_print_errors_fp(stderr);
        return false;
    }
    SSL *ssl = SSL_new(SSL_CTX_new(TLS_client_method()));
    if (ssl == NULL)
        return false;
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return SSL_get_error(ssl, SSL_connect(ssl)) == SSL_ERROR_WANT_READ;
}

/* A child makes the trial, since `pkey` would change this process for good. */
void pc_require_session_vault(const char *config)
{
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    int status;

    if (child == 0)
        _exit(can_send_hello(config) ? PC_EXIT_OK : PC_EXIT_FAILED);
    if (child < 0 || waitpid(child, &status, 0) != child)
        err(PC_EXIT_FAILED, "cannot try the session vault");
    if (status != 0)
        errx(PC_EXIT_FAILED, "session keys cannot be protected here, so the command was not run");
    (void)signal(SIGCHLD, inherited);
}
