/*
 * Prints the stack that a linked key takes at each step of its life, OpenSSL's own frames included.
 * The arguments are the provider's folder, and links to an RSA key, an EC key and an Ed25519 key
 * whose passphrase is "secret". This is built on each version of OpenSSL.
 */
#include "support/stack.h"

#include <dirent.h>
#include <openssl/async.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <openssl/store.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static unsigned char output[512];
static size_t output_size;
static char mark[32];

static EVP_PKEY *load(const char *path, char *passphrase)
{
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(file, NULL, NULL, passphrase);

    BIO_free(file);
    return key;
}

static bool loads_from_store(const char *path)
{
    OSSL_STORE_CTX *store = OSSL_STORE_open(path, NULL, NULL, NULL, NULL);
    OSSL_STORE_INFO *info = OSSL_STORE_load(store);
    bool is_loaded = info != NULL;

    OSSL_STORE_INFO_free(info);
    OSSL_STORE_close(store);
    return is_loaded;
}

static bool signs(EVP_PKEY *key)
{
    static const unsigned char text[] = "a message";
    EVP_MD_CTX *context = EVP_MD_CTX_new();

    output_size = sizeof output;
    bool result = EVP_DigestSignInit(context, NULL, NULL, NULL, key) > 0 &&
                  EVP_DigestSign(context, output, &output_size, text, sizeof text) > 0 &&
                  EVP_MD_CTX_reset(context) &&
                  EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) > 0 &&
                  EVP_DigestVerify(context, output, output_size, text, sizeof text) > 0;
    EVP_MD_CTX_free(context);
    return result;
}

static bool decrypts(EVP_PKEY *key, int padding)
{
    static unsigned char message[sizeof output];
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);

    output_size = sizeof output;
    bool result =
        EVP_PKEY_encrypt_init(context) > 0 && EVP_PKEY_CTX_set_rsa_padding(context, padding) > 0 &&
        EVP_PKEY_encrypt(context, output, &output_size, message, 16) > 0 &&
        EVP_PKEY_decrypt_init(context) > 0 && EVP_PKEY_CTX_set_rsa_padding(context, padding) > 0 &&
        EVP_PKEY_decrypt(context, message, &(size_t){sizeof message}, output, output_size) > 0;
    EVP_PKEY_CTX_free(context);
    return result;
}

static bool derives(EVP_PKEY *key)
{
    EVP_PKEY *peer = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);
    bool result = EVP_PKEY_derive_init(context) > 0 &&
                  EVP_PKEY_derive_set_peer(context, peer) > 0 &&
                  EVP_PKEY_derive(context, output, &(size_t){sizeof output}) > 0;

    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(peer);
    return result;
}

static bool encapsulates(EVP_PKEY *key)
{
    static unsigned char secret[sizeof output];
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);
    bool result = EVP_PKEY_encapsulate_init(context, NULL) > 0 &&
                  EVP_PKEY_CTX_set_kem_op(context, "RSASVE") > 0 &&
                  EVP_PKEY_encapsulate(context, output, &(size_t){sizeof output}, secret,
                                       &(size_t){sizeof secret}) > 0;

    EVP_PKEY_CTX_free(context);
    return result;
}

static int live_in_job(void *argument)
{
    EVP_PKEY *key = load(*(char **)argument, NULL);
    bool is_signed = key != NULL && signs(key);

    EVP_PKEY_free(key);
    return is_signed;
}

static bool lives_in_async_job(char *path)
{
    ASYNC_JOB *job = NULL;
    int is_signed = 0;

    return ASYNC_start_job(&job, NULL, &is_signed, live_in_job, &path, sizeof path) ==
               ASYNC_FINISH &&
           is_signed;
}

/* A limit that nothing enforces: our helpers inherit it, and anyone can read it. */
static bool set_mark(void)
{
    const rlim_t number = 2000000000U + (rlim_t)getpid();

    return snprintf(mark, sizeof mark, " %lu ", number) > 0 &&
           setrlimit(RLIMIT_LOCKS, &(struct rlimit){number, number}) == 0;
}

static bool is_our_helper(pid_t pid)
{
    static char text[4096];

    (void)snprintf(text, sizeof text, "/proc/%d/limits", pid);
    FILE *limits = pid != getpid() ? fopen(text, "r") : NULL;
    if (limits == NULL)
        return false;
    text[fread(text, 1, sizeof text - 1, limits)] = '\0';
    fclose(limits);
    return strstr(text, mark) != NULL;
}

/* The CPU time of a helper of ours, or else 0. */
static int64_t helper_time(pid_t pid)
{
    struct timespec time;
    clockid_t clock;

    if (!is_our_helper(pid) || clock_getcpuclockid(pid, &clock) != 0 ||
        clock_gettime(clock, &time) != 0)
        return 0;
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The vault is the helper that has worked most. */
static bool kill_helpers(bool is_only_vault)
{
    DIR *processes = opendir("/proc");
    int64_t longest = 0;
    pid_t vault = 0;

    for (const struct dirent *entry; processes != NULL && (entry = readdir(processes)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        int64_t time = helper_time(pid);
        if (time != 0 && !is_only_vault)
            kill(pid, SIGKILL);
        if (time > longest)
            longest = time, vault = pid;
    }
    if (processes != NULL)
        closedir(processes);
    return vault != 0 && (!is_only_vault || kill(vault, SIGKILL) == 0);
}

static void use_in_child(EVP_PKEY *key, const char *path, const char *first_step)
{
    int status;
    pid_t child;

    STEP("fork", (child = fork()) >= 0);
    if (child == 0) {
        STEP(first_step, key != NULL ? signs(key) : loads_from_store(path));
        _exit(0);
    }
    STEP("wait", waitpid(child, &status, 0) == child && status == 0);
}

static void outlive_helpers(EVP_PKEY *key, const char *path)
{
    STEP("kill the vault", kill_helpers(true));
    STEP("restart", signs(key));
    STEP("kill all helpers", kill_helpers(false));
    STEP("sign with no helper", (signs(key), true));
    ERR_clear_error();
    STEP("load with no helper", loads_from_store(path));
}

int main(int argc, char **argv)
{
    const char *backend = getenv("PRIVCALL_BACKEND");
    OSSL_PROVIDER *provider = NULL;
    EVP_PKEY *rsa;
    EVP_PKEY *ec;
    EVP_PKEY *ed;

    if (argc != 5 || backend == NULL || !set_mark() ||
        !OSSL_PROVIDER_set_default_search_path(NULL, argv[1]))
        return 2;
    STEP("start", OSSL_PROVIDER_load(NULL, "default") != NULL &&
                      (provider = OSSL_PROVIDER_load(NULL, "privcall")) != NULL);
    STEP("first load, from a store", loads_from_store(argv[2]));
    STEP("load", (rsa = load(argv[2], NULL)) != NULL);
    STEP("load", (ec = load(argv[3], NULL)) != NULL);
    STEP("wrong passphrase", load(argv[4], "wrong") == NULL);
    STEP("load with a passphrase", (ed = load(argv[4], "secret")) != NULL);
    ERR_clear_error();
    STEP("sign", signs(rsa) && signs(ec) && signs(ed));
    STEP("decrypt", decrypts(rsa, RSA_PKCS1_PADDING) && decrypts(rsa, RSA_PKCS1_OAEP_PADDING));
    STEP("derive", derives(ec));
    STEP("encapsulate", encapsulates(rsa));
    STEP("async job", lives_in_async_job(argv[2]));
    if (strcmp(backend, "process") == 0)
        outlive_helpers(rsa, argv[2]);
    STEP("free", (EVP_PKEY_free(rsa), true));
    STEP("load again", (rsa = load(argv[2], NULL)) != NULL);
    use_in_child(rsa, NULL, "first signature in a child");
    use_in_child(NULL, argv[3], "first load in a child");
    STEP("free", (EVP_PKEY_free(rsa), EVP_PKEY_free(ec), EVP_PKEY_free(ed), true));
    STEP("stop", OSSL_PROVIDER_unload(provider) && (OPENSSL_cleanup(), true));
    return 0;
}
