/* Runs inside the vault, with mbedTLS: a key that rotates, and a generator that never repeats. */
#include <privcall/vault.h>

#include <errno.h>
#include <mbedtls/ctr_drbg.h>
#include <mbedtls/ecp.h>
#include <mbedtls/entropy.h>
#include <pthread.h>
#include <stdlib.h>

#define CHALLENGE_SIZE  16
#define PUBLIC_KEY_SIZE 65

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static mbedtls_entropy_context entropy;
static mbedtls_ctr_drbg_context generator;
static mbedtls_ecp_group curve;
static mbedtls_mpi private_key;
static mbedtls_ecp_point public_key;

/* Every restart and every fork starts from the same generator, and would draw the same numbers. */
static void reseed(void)
{
    if (mbedtls_ctr_drbg_reseed(&generator, NULL, 0) != 0)
        abort();
}

/* The program takes no result from these routines, so any of mbedTLS's errors fails the call. */
PRIVCALL_DEFINE_SETUP(start)
{
    mbedtls_entropy_init(&entropy);
    mbedtls_ctr_drbg_init(&generator);
    mbedtls_ecp_group_init(&curve);
    mbedtls_mpi_init(&private_key);
    mbedtls_ecp_point_init(&public_key);
    int error = mbedtls_ctr_drbg_seed(&generator, mbedtls_entropy_func, &entropy, NULL, 0);
    if (error == 0)
        error = -pthread_atfork(NULL, NULL, reseed);
    return error != 0 ? error : mbedtls_ecp_group_load(&curve, MBEDTLS_ECP_DP_SECP256R1);
}

static int put_public_key(privcall_out out)
{
    unsigned char point[PUBLIC_KEY_SIZE];
    size_t size;
    int error = mbedtls_ecp_point_write_binary(&curve, &public_key, MBEDTLS_ECP_PF_UNCOMPRESSED,
                                               &size, point, sizeof point);

    return error != 0 ? error : privcall_put(out, point, size);
}

PRIVCALL_DEFINE(rotate, privcall_out, new_public_key)
{
    /* First, or a caller with too little room would use up a key and never see it. */
    int error = privcall_reserve(new_public_key, PUBLIC_KEY_SIZE);

    pthread_mutex_lock(&mutex);
    if (error == 0)
        error = mbedtls_ecp_gen_keypair(&curve, &private_key, &public_key, mbedtls_ctr_drbg_random,
                                        &generator);
    if (error == 0)
        error = put_public_key(new_public_key);
    pthread_mutex_unlock(&mutex);
    return error;
}

PRIVCALL_DEFINE(show, privcall_out, out)
{
    pthread_mutex_lock(&mutex);
    int error = put_public_key(out);
    pthread_mutex_unlock(&mutex);
    return error;
}

PRIVCALL_DEFINE(challenge, privcall_out, out)
{
    unsigned char bytes[CHALLENGE_SIZE];

    pthread_mutex_lock(&mutex);
    int error = mbedtls_ctr_drbg_random(&generator, bytes, sizeof bytes);
    pthread_mutex_unlock(&mutex);
    return error != 0 ? error : privcall_put(out, bytes, sizeof bytes);
}
