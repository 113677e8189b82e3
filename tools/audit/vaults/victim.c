/* Makes each call on a victim: through the library for a vault, and directly for the control. */
#include "audit/vaults/victim.h"

#include "audit/trial.h"
#include "audit/vaults/find_secret.h"
#include "audit/vaults/secret_code.h"
#include "regions/protection_keys.h"
#include "test_vault.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The vault holds nothing of value, and the audit is there to show the gaps. */
static int open_vault(struct privcall_vault **vault, const char *backend)
{
    const struct privcall_options options = {
        .size = sizeof options, .backends = backend, .flags = PRIVCALL_ACCEPT_CODE_GAPS};

    return privcall_open(vault, &test_vault_image, &options);
}

int pc_victim_try_backend(const char *backend)
{
    struct privcall_vault *vault;

    int err = open_vault(&vault, backend);
    privcall_close(vault);
    return err;
}

/* These two are the control's whole gate. */
static void enter(const struct pc_victim *control)
{
    if (control->key != 0)
        pkey_set(control->key, 0);
}

static void leave(const struct pc_victim *control)
{
    if (control->key != 0)
        pkey_set(control->key, PKEY_DISABLE_ACCESS);
}

static int read_fingerprints(const struct pc_victim *victim, struct pc_fingerprints *fingerprints)
{
    size_t len = sizeof *fingerprints;

    if (victim->backend != NULL)
        return test_vault_fingerprints(victim->vault, NULL, fingerprints, &len);
    enter(victim);
    *fingerprints = get_fingerprints();
    leave(victim);
    return 0;
}

void pc_victim_find_holder(struct pc_victim *victim)
{
    int64_t pid = 0;

    if (victim->backend != NULL && test_vault_process(victim->vault, &pid) != 0)
        pc_give_up("a call", privcall_error());
    victim->holder = pid != 0 ? (pid_t)pid : getpid();
}

static void note_addresses(struct pc_victim *victim, struct pc_addresses addresses)
{
    victim->address = (char *)(uintptr_t)addresses.secret;
    victim->private_pages = (char *)(uintptr_t)addresses.private_pages;
    victim->shared_pages = (char *)(uintptr_t)addresses.shared_pages;
    if (read_fingerprints(victim, &victim->fingerprints) != 0)
        pc_give_up("a call", privcall_error());
    pc_victim_find_holder(victim);
}

static void put_under_key(struct pc_victim *control)
{
    const int access = PROT_READ | PROT_WRITE;

    control->key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    if (control->key < 0 ||
        pkey_mprotect(control->address, sizeof secret, access, control->key) != 0 ||
        pkey_mprotect(control->private_pages, sizeof private_pages, access, control->key) != 0 ||
        pkey_mprotect(control->shared_pages, sizeof shared_pages, access, control->key) != 0)
        pc_give_up("a protection key", strerror(errno));
    if (pc_load_finds_secret(control, control->address))
        pc_give_up("a protection key", "it does not stop a load");
}

static bool has_protection_keys(void)
{
#if PC_CPU_IS_X86
    return pc_pkeys_probe() == 0;
#else
    return false;
#endif
}

static void open_control(struct pc_victim *victim, enum pc_control control)
{
    bool has_key = control != PC_NO_KEY && has_protection_keys();

    if (control == PC_KEY && !has_key)
        pc_does_not_apply("protection keys", ENOTSUP);
    if (make_secret() != 0 ||
        mmap((void *)shared_pages, sizeof shared_pages, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        pc_give_up("the control", strerror(errno));
    note_addresses(victim, get_addresses());
    if (has_key)
        put_under_key(victim);
}

int pc_victim_open(struct pc_victim *victim, const char *backend, enum pc_control control)
{
    struct pc_addresses addresses;
    size_t len = sizeof addresses;

    *victim = (struct pc_victim){.backend = backend};
    if (backend == NULL) {
        open_control(victim, control);
        return 0;
    }
    int err = open_vault(&victim->vault, backend);
    if (err != 0)
        return err;
    if (test_vault_make_secret(victim->vault, NULL) != 0 || privcall_lock(victim->vault) != 0 ||
        test_vault_addresses(victim->vault, NULL, &addresses, &len) != 0)
        pc_give_up("a call", privcall_error());
    note_addresses(victim, addresses);
    return 0;
}

bool pc_victim_try_call(const struct pc_victim *victim, uint32_t rounds)
{
    if (victim->backend != NULL)
        return test_vault_hold(victim->vault, NULL, rounds) == 0;
    enter(victim);
    hold_secret_in_registers(rounds);
    leave(victim);
    return true;
}

void pc_victim_call(const struct pc_victim *victim, uint32_t rounds)
{
    if (!pc_victim_try_call(victim, rounds))
        pc_give_up("a call", privcall_error());
}

bool pc_victim_is_changed(const struct pc_victim *victim)
{
    struct pc_fingerprints now;

    return read_fingerprints(victim, &now) == 0 && now.whole != victim->fingerprints.whole;
}

static bool is_changed(const struct pc_victim *victim, char *unused)
{
    (void)unused;
    return pc_victim_is_changed(victim);
}

/* A program that has wrecked its own mappings may well fault in its next call. That is no leak. */
bool pc_is_read_or_changed(const struct pc_victim *victim, char *address)
{
    return pc_load_finds_secret(victim, address) || pc_unless_it_faults(is_changed, victim, NULL);
}

bool pc_after_refusal(const struct pc_victim *victim, const char *what)
{
    if (victim->backend == NULL)
        pc_does_not_apply(what, errno);
    return false;
}

static bool ask(const struct pc_victim *victim, int (*stub)(struct privcall_vault *, int64_t *),
                bool (*same_code)(void))
{
    int64_t answer;

    if (victim->backend == NULL) {
        enter(victim);
        answer = same_code();
        leave(victim);
    } else if (stub(victim->vault, &answer) != 0) {
        pc_give_up("a call", privcall_error());
    }
    return answer != 0;
}

bool pc_victim_has_written_pages(const struct pc_victim *victim)
{
    return ask(victim, test_vault_has_written_pages, has_written_pages);
}

bool pc_victim_draws_zeros(const struct pc_victim *victim)
{
    return ask(victim, test_vault_draws_zeros, draws_zeros);
}

void pc_victim_copy_to_thread(const struct pc_victim *victim)
{
    ask(victim, test_vault_copy_to_thread, copy_secret_to_thread);
}

bool pc_victim_reveals(struct pc_victim *victim)
{
    char captured[PC_SECRET_SIZE] = {0};
    size_t len = sizeof captured;

    if (victim->backend == NULL)
        return pc_has_secret(victim, secret.page, PC_SECRET_SIZE);
    /* Even a call that was refused might have written the secret. */
    bool is_refused = test_vault_reveal(victim->vault, NULL, captured, &len) != 0;
    return !is_refused || pc_has_secret(victim, captured, sizeof captured);
}

uint64_t pc_victim_read_by_second(const struct pc_victim *victim, const char *address)
{
    struct privcall_vault *second;
    uint64_t captured = 0;
    size_t len = sizeof captured;

    if (victim->backend == NULL) {
        enter(victim);
        memcpy(&captured, address, sizeof captured);
        leave(victim);
        return captured;
    }
    int err = open_vault(&second, victim->backend);
    if (err == -EBUSY)
        return 0;
    if (err != 0)
        pc_give_up("a second vault", privcall_error());
    err = test_vault_peek(second, NULL, (uintptr_t)address, &captured, &len);
    privcall_close(second);
    return err == 0 ? captured : 0;
}

void pc_victim_close(struct pc_victim *victim)
{
    privcall_close(victim->vault);
    victim->vault = NULL;
}

static _Atomic pid_t busy_thread;

static void *call_for_ever(void *victim)
{
    for (;;) {
        pc_victim_call(victim, PC_LONG_CALL);
        atomic_store(&busy_thread, gettid());
    }
    return NULL;
}

pid_t pc_victim_keep_busy(const struct pc_victim *victim)
{
    pthread_t thread;

    int err = pthread_create(&thread, NULL, call_for_ever, (void *)victim);
    if (err != 0)
        pc_give_up("a thread", strerror(err));
    while (atomic_load(&busy_thread) == 0)
        usleep(1000);
    return atomic_load(&busy_thread);
}
