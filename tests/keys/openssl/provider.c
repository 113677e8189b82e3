/* The provider inside a program, on any back end. */
#include "backends/process/helper.h"
#include "user.h"

#include <fcntl.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

static const char *const kinds[] = {"RSA", "P-256", "ED25519"};
static struct linked keys[COUNT(kinds)];

static void load_one_of_each(void)
{
    start_providers();
    for (size_t i = 0; i < COUNT(kinds); i++)
        keys[i] = make_linked(kinds[i]);
}

static void *sign_with_each(void *unused)
{
    for (size_t i = 0; i < 2 * COUNT(keys); i++) {
        bool is_signed = signs(&keys[i % COUNT(keys)]);
        ERR_print_errors_fp(stderr);
        require(is_signed);
    }
    return unused;
}

TEST(after_a_fork_32_threads_sign)
{
    pthread_t threads[32];

    load_one_of_each();
    /* This fills libcrypto's caches. A fork while another thread does would leave them locked. */
    sign_with_each(NULL);
    IN_CHILD () {
        for (size_t i = 0; i < COUNT(threads); i++)
            require(pthread_create(&threads[i], NULL, sign_with_each, NULL) == 0);
        for (int i = 0; i < 3; i++)
            IN_CHILD ()
                sign_with_each(NULL);
        for (size_t i = 0; i < COUNT(threads); i++)
            require(pthread_join(threads[i], NULL) == 0);
    }
    sign_with_each(NULL);
}

static const char *provider_of(const EVP_PKEY *key)
{
    require(key != NULL);
    return OSSL_PROVIDER_get0_name(EVP_PKEY_get0_provider(key));
}

static void assert_other_keys_untouched(const char *first, const char *second)
{
    OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();

    activate(library, first);
    EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(library, "EC", NULL));
    ERR_clear_error();
    activate(library, second);
    struct sample sample = make_sample("P-256");
    EVP_PKEY *linked = read_link(library, sample.path);
    BIO *file = BIO_new_file(sample.path, "r");
    EVP_PKEY *plain = PEM_read_bio_PrivateKey_ex(file, NULL, NULL, NULL, library, NULL);

    assert_string_equal(provider_of(linked), "privcall");
    assert_string_equal(provider_of(plain), "default");
    assert_string_equal(provider_of(EVP_PKEY_Q_keygen(library, NULL, "EC", "P-384")), "default");
    assert_string_equal(provider_of(EVP_PKEY_Q_keygen(library, NULL, "ED448")), "default");
    assert_true(signs_in(library, linked, sample.plain) && signs_in(library, plain, sample.plain));
    SSL_CTX *tls = SSL_CTX_new_ex(library, NULL, TLS_method());
    assert_int_equal(SSL_CTX_set1_groups_list(tls, "P-256:P-384:P-521:X25519"), 1);
    assert_int_equal(ERR_peek_error(), 0);
}

TEST(other_keys_and_tls_groups_are_untouched_in_either_order)
{
    assert_other_keys_untouched("default", "privcall");
    assert_other_keys_untouched("privcall", "default");
}

TEST(a_key_matches_its_own_public_key_and_no_other)
{
    load_one_of_each();
    for (size_t i = 0; i < COUNT(keys); i++) {
        struct linked other = make_linked(kinds[i]);
        unsigned char *der = NULL;
        int size = i2d_PUBKEY(keys[i].sample.plain, &der);
        EVP_PKEY *public_half = d2i_PUBKEY(NULL, &(const unsigned char *){der}, size);
        EVP_PKEY *copy = EVP_PKEY_dup(keys[i].key);

        assert_int_equal(EVP_PKEY_eq(public_half, keys[i].key), 1);
        assert_int_equal(EVP_PKEY_eq(keys[i].key, public_half), 1);
        assert_int_equal(EVP_PKEY_eq(keys[i].sample.plain, keys[i].key), 1);
        assert_int_equal(EVP_PKEY_eq(copy, keys[i].key), 1);
        assert_int_equal(EVP_PKEY_eq(public_half, other.key), 0);
        assert_int_equal(EVP_PKEY_eq(copy, other.key), 0);
        assert_int_equal(ERR_peek_error(), 0);
        EVP_PKEY_free(keys[i].key);
        assert_true(signs_in(NULL, copy, public_half));
    }
}

static bool gives_private_part(EVP_PKEY *key)
{
    OSSL_PARAM *params = NULL;
    BIGNUM *number = NULL;
    size_t size;

    return EVP_PKEY_todata(key, EVP_PKEY_KEYPAIR, &params) ||
           EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_D, &number) ||
           EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_FACTOR1, &number) ||
           EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_PRIV_KEY, &number) ||
           EVP_PKEY_get_raw_private_key(key, NULL, &size) || i2d_PrivateKey(key, NULL) > 0;
}

TEST(no_function_gives_the_private_part)
{
    load_one_of_each();
    for (size_t i = 0; i < COUNT(keys); i++) {
        assert_true(gives_private_part(keys[i].sample.plain));
        assert_false(gives_private_part(keys[i].key));
    }
}

static void finish_rsa(EVP_MD_CTX *context, const char *rest, unsigned char signature[RSA_SIZE])
{
    require(EVP_DigestSignUpdate(context, rest, strlen(rest)) == 1);
    require(EVP_DigestSignFinal(context, signature, &(size_t){RSA_SIZE}) == 1);
}

TEST(a_signing_context_can_be_copied_midway_and_started_again)
{
    unsigned char signatures[2][3][RSA_SIZE];

    start_providers();
    struct linked rsa = make_linked("RSA");
    for (int i = 0; i < 2; i++) {
        EVP_MD_CTX *context = EVP_MD_CTX_new();
        EVP_MD_CTX *copy = EVP_MD_CTX_new();
        require(EVP_DigestSignInit(context, NULL, EVP_sha384(), NULL,
                                   i == 0 ? rsa.key : rsa.sample.plain) == 1);
        require(EVP_DigestSignUpdate(context, "start", 5) && EVP_MD_CTX_copy_ex(copy, context));
        finish_rsa(context, "one", signatures[i][0]);
        require(EVP_DigestSignInit(context, NULL, NULL, NULL, NULL) == 1);
        finish_rsa(context, "anew", signatures[i][1]);
        EVP_MD_CTX_free(context);
        finish_rsa(copy, "two", signatures[i][2]);
        EVP_MD_CTX_free(copy);
    }
    assert_memory_equal(signatures[0], signatures[1], sizeof signatures[0]);
}

TEST(a_daemon_signs_and_its_files_are_left_alone)
{
    struct stat status;

    load_one_of_each();
    IN_CHILD () {
        require(setsid() > 0 && clearenv() == 0 && chdir(scratch_folder()) == 0);
        require(close_range(3, ~0U, 0) == 0);
        for (int fd = 3; fd < 20; fd++)
            require(open("mine", O_RDWR | O_CREAT, 0600) == fd);
        IN_CHILD ()
            sign_with_each(NULL);
        struct linked late = make_linked("P-384");
        assert_true(signs(&late));
        EVP_PKEY_free(late.key);
        for (int fd = 3; fd < 20; fd++)
            require(fstat(fd, &status) == 0 && status.st_size == 0 && lseek(fd, 0, SEEK_CUR) == 0);
    }
}

TEST(settings_outlast_an_emptied_environment)
{
    require(setenv("PRIVCALL_BACKEND", "chosen", 1) == 0);
    start_providers();
    require(clearenv() == 0);
    assert_null(read_link(NULL, make_sample("P-256").path));
    assert_error_says("no back end is called \"chosen\"");
}

TEST(as_root_a_worker_that_dropped_it_signs_but_reads_only_what_it_may, ROOT)
{
    load_one_of_each();
    struct sample secret = make_sample("P-256");
    struct sample shared = make_sample("P-256");
    require(chmod(shared.path, 0644) == 0 && chmod(scratch_folder(), 0755) == 0);
    assert_non_null(read_link(NULL, secret.path));
    IN_CHILD () {
        require(chroot(scratch_folder()) == 0 && chdir("/") == 0);
        become_user();
        sign_with_each(NULL);
        assert_null(read_link(NULL, strrchr(secret.path, '/')));
        assert_error_says("no permission to read the key file");
        assert_null(read_link(NULL, secret.path));
        assert_error_says("does not exist");
        assert_true(signs_in(NULL, read_link(NULL, strrchr(shared.path, '/')), shared.plain));
    }
}

/* The kernel marks a program as set-uid when its real and effective groups differ. */
TEST(as_root_a_set_uid_program_refuses_links, ROOT)
{
    if (getauxval(AT_SECURE) != 0) {
        start_providers();
        assert_null(read_link(NULL, make_sample("P-256").path));
        assert_error_says("set-uid");
        return;
    }
    pid_t child = start_child();
    if (child == 0) {
        char *program = realpath("/proc/self/exe", NULL);
        require(program != NULL && setregid(USER_ID, 0) == 0);
        require(dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO) == STDOUT_FILENO);
        execl(program, program, __func__, NULL);
        _exit(1);
    }
    assert_int_equal(wait_status(child), 0);
}
