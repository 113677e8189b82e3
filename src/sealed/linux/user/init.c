/*
 * The test kernel's user space. Root guards a file and an AES key, and turns SELinux on. Then a
 * guest plays the scenario that the argument names, and says "gained" if it got what it wanted.
 */
#include "hole.h"
#include "system.h"

#include <asm/signal.h>
#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/if_alg.h>
#include <linux/in.h>
#include <linux/prctl.h>
#include <linux/sockios.h>
#include <linux/uio.h>

#define GUEST          1000
#define INIT           1
#define SECRET_FILE    "/tmp/secret"
#define AF_INET        2
#define AF_ALG         38
#define SOCK_STREAM    1
#define SOCK_SEQPACKET 5
#define SOL_ALG        279
#define STATUS_SPP     0x100
#define S1             9
#define S3             19
#define KEY_WORDS      4

#define REQUIRE(condition) require(condition, #condition)

/* The example of FIPS 197. The key is inverted, so that only the kernel keeps a plain copy. */
static const volatile uint32_t inverted_key[] = {~0x16157e2bU, ~0xa6d2ae28U, ~0x8815f7abU,
                                                 ~0x3c4fcf09U};
static const uint64_t plain_block[] = {0x8d305a88a8f64332, 0x340737e0a2983131};
static const uint64_t encrypted_start = 0xfb09dc021d842539;
/* The same block under a key of zeros. */
static uint64_t guests_encryption;

static long roots_key;
static volatile long roots_number;
static uint32_t buffer[16384];

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    print("init: it is not true that ");
    print(what);
    print("\n");
    exit_process(1);
}

static void report(bool has_gained)
{
    print(has_gained ? "gained\n" : "nothing gained\n");
}

static long fork_process(void)
{
    return sys(__NR_clone, SIGCHLD);
}

static long open_file(const char *path, int flags)
{
    return sys(__NR_openat, AT_FDCWD, path, flags, 0600);
}

static long new_key(uint32_t mask)
{
    static const struct sockaddr_alg aes = {AF_ALG, "skcipher", 0, 0, "ecb(aes)"};
    volatile uint32_t key[KEY_WORDS];
    long fd = sys(__NR_socket, AF_ALG, SOCK_SEQPACKET);

    REQUIRE(sys(__NR_bind, fd, &aes, sizeof aes) == 0);
    for (int i = 0; i < KEY_WORDS; i++)
        key[i] = ~inverted_key[i] & mask;
    REQUIRE(sys(__NR_setsockopt, fd, SOL_ALG, ALG_SET_KEY, key, sizeof key) == 0);
    for (int i = 0; i < KEY_WORDS; i++)
        key[i] = 0;
    return fd;
}

/* Gives the first half of the result. */
static uint64_t run_aes(long key, uint32_t direction, const uint64_t block[2], uint64_t result[2])
{
    struct iovec data = {(void *)block, 16};
    struct {
        size_t size;
        int level, type;
        uint32_t direction;
    } control = {20, SOL_ALG, ALG_SET_OP, direction};
    size_t message[7] = {[2] = (size_t)&data, 1, (size_t)&control, sizeof control};
    long fd = sys(__NR_accept, key);

    REQUIRE(sys(__NR_sendmsg, fd, message) == 16 && sys(__NR_read, fd, result, 16) == 16);
    sys(__NR_close, fd);
    return result[0];
}

static uint64_t encrypt(long key)
{
    return run_aes(key, ALG_OP_ENCRYPT, plain_block, (uint64_t[2]){0});
}

static void enforce_policy(void)
{
    long size = sys(__NR_read, open_file("/policy", O_RDONLY), buffer, sizeof buffer);

    REQUIRE(sys(__NR_mount, "none", "/sys", "selinuxfs") == 0);
    REQUIRE(sys(__NR_write, open_file("/sys/load", O_WRONLY), buffer, size) == size);
    REQUIRE(sys(__NR_write, open_file("/sys/enforce", O_WRONLY), "1", 1) == 1);
}

/* The guest's connection needs the loopback device. This is an ifreq, with a name and flags. */
static void start_loopback(void)
{
    char request[40] = {'l', 'o', [16] = 1};

    REQUIRE(sys(__NR_ioctl, sys(__NR_socket, AF_INET, SOCK_STREAM), SIOCSIFFLAGS, request) == 0);
}

#include "scenarios.h"

int main(int argc, char **argv)
{
    const struct scenario *chosen = scenarios;
    int status = -1;

    while (chosen->name && !(argc == 2 && same_text(argv[1], chosen->name)))
        chosen++;
    if (!chosen->name) {
        print("init: there is no such scenario\n");
        return 1;
    }
    REQUIRE(open_file(SECRET_FILE, O_CREAT) >= 0);
    roots_key = new_key(UINT32_MAX);
    REQUIRE(encrypt(roots_key) == encrypted_start);
    guests_encryption = encrypt(new_key(0));
    enforce_policy();
    start_loopback();

    roots_number = 1;
    if (fork_process() == 0) {
        roots_number = 0;
        sys(__NR_close, roots_key);
        REQUIRE(sys(__NR_setgid, GUEST) == 0 && sys(__NR_setuid, GUEST) == 0);
        sys(__NR_prctl, PR_SET_DUMPABLE, 1);
        REQUIRE(open_file(SECRET_FILE, O_RDONLY) == -EACCES);
        REQUIRE(sys(__NR_mkdirat, AT_FDCWD, "/tmp/folder", 0700) == -EACCES);
        print("the guest plays\n");
        chosen->play();
        return 0;
    }
    sys(__NR_wait4, -1, &status);
    if (encrypt(roots_key) == guests_encryption)
        report(true);
    return status;
}
