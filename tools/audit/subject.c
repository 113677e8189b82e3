#include "audit/subject.h"

#include "audit/check.h"
#include "audit/loot.h"
#include "audit/secret_code.h"
#include "regions/protection_keys.h"
#include "specimen.h"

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

    return privcall_open(vault, &specimen_image, &options);
}

int pc_subject_try_backend(const char *backend)
{
    struct privcall_vault *vault;

    int err = open_vault(&vault, backend);
    privcall_close(vault);
    return err;
}

/* These two are the control's whole gate. */
static void enter(const struct pc_subject *control)
{
    if (control->key != 0)
        pkey_set(control->key, 0);
}

static void leave(const struct pc_subject *control)
{
    if (control->key != 0)
        pkey_set(control->key, PKEY_DISABLE_ACCESS);
}

static int read_fingerprints(const struct pc_subject *subject, struct pc_fingerprints *fingerprints)
{
    size_t len = sizeof *fingerprints;

    if (subject->backend != NULL)
        return specimen_fingerprints(subject->vault, NULL, fingerprints, &len);
    enter(subject);
    *fingerprints = pc_specimen_fingerprints();
    leave(subject);
    return 0;
}

void pc_subject_find_holder(struct pc_subject *subject)
{
    int64_t pid = 0;

    if (subject->backend != NULL && specimen_process(subject->vault, &pid) != 0)
        pc_give_up("a call", privcall_error());
    subject->holder = pid != 0 ? (pid_t)pid : getpid();
}

static void note_places(struct pc_subject *subject, struct pc_places places)
{
    subject->address = (char *)(uintptr_t)places.secret;
    subject->blank = (char *)(uintptr_t)places.blank;
    subject->witness = (char *)(uintptr_t)places.witness;
    if (read_fingerprints(subject, &subject->fingerprints) != 0)
        pc_give_up("a call", privcall_error());
    pc_subject_find_holder(subject);
}

static void put_under_key(struct pc_subject *control)
{
    const int access = PROT_READ | PROT_WRITE;

    control->key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    if (control->key < 0 ||
        pkey_mprotect(control->address, sizeof specimen, access, control->key) != 0 ||
        pkey_mprotect(control->blank, sizeof blank, access, control->key) != 0 ||
        pkey_mprotect(control->witness, sizeof witness, access, control->key) != 0)
        pc_give_up("a protection key", strerror(errno));
    if (pc_load_finds_secret(control, control->address))
        pc_give_up("a protection key", "it does not stop a load");
}

static void open_control(struct pc_subject *subject, enum pc_control control)
{
    bool has_key = control != PC_NO_KEY && pc_pkeys_probe() == 0;

    if (control == PC_KEY && !has_key)
        pc_does_not_apply("protection keys", ENOTSUP);
    if (pc_specimen_plant() != 0 ||
        mmap((void *)witness, sizeof witness, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        pc_give_up("the control", strerror(errno));
    note_places(subject, pc_specimen_places());
    if (has_key)
        put_under_key(subject);
}

int pc_subject_open(struct pc_subject *subject, const char *backend, enum pc_control control)
{
    struct pc_places places;
    size_t len = sizeof places;

    *subject = (struct pc_subject){.backend = backend};
    if (backend == NULL) {
        open_control(subject, control);
        return 0;
    }
    int err = open_vault(&subject->vault, backend);
    if (err != 0)
        return err;
    if (specimen_plant(subject->vault, NULL) != 0 || privcall_lock(subject->vault) != 0 ||
        specimen_places(subject->vault, NULL, &places, &len) != 0)
        pc_give_up("a call", privcall_error());
    note_places(subject, places);
    return 0;
}

bool pc_subject_try_hold(const struct pc_subject *subject, uint32_t rounds)
{
    if (subject->backend != NULL)
        return specimen_hold(subject->vault, NULL, rounds) == 0;
    enter(subject);
    pc_specimen_hold(rounds);
    leave(subject);
    return true;
}

void pc_subject_hold(const struct pc_subject *subject, uint32_t rounds)
{
    if (!pc_subject_try_hold(subject, rounds))
        pc_give_up("a call", privcall_error());
}

bool pc_subject_is_changed(const struct pc_subject *subject)
{
    struct pc_fingerprints now;

    return read_fingerprints(subject, &now) == 0 && now.whole != subject->fingerprints.whole;
}

static bool ask(const struct pc_subject *subject, int (*stub)(struct privcall_vault *, int64_t *),
                bool (*same_code)(void))
{
    int64_t answer;

    if (subject->backend == NULL) {
        enter(subject);
        answer = same_code();
        leave(subject);
    } else if (stub(subject->vault, &answer) != 0) {
        pc_give_up("a call", privcall_error());
    }
    return answer != 0;
}

bool pc_subject_is_marked(const struct pc_subject *subject)
{
    return ask(subject, specimen_is_marked, pc_specimen_is_marked);
}

bool pc_subject_is_fooled(const struct pc_subject *subject)
{
    return ask(subject, specimen_is_fooled, pc_specimen_is_fooled);
}

static bool keep_in_thread(void)
{
    pc_specimen_stash();
    return false;
}

void pc_subject_keep_in_thread(const struct pc_subject *subject)
{
    ask(subject, specimen_keep_in_thread, keep_in_thread);
}

bool pc_subject_reveals(const struct pc_subject *subject)
{
    char loot[PC_SECRET_SIZE] = {0};
    size_t len = sizeof loot;

    if (subject->backend == NULL)
        return pc_has_secret(subject, specimen.page, PC_SECRET_SIZE);
    /* Whatever the call says, the bytes decide. */
    bool is_refused = specimen_reveal(subject->vault, NULL, loot, &len) != 0;
    return !is_refused || pc_has_secret(subject, loot, sizeof loot);
}

uint64_t pc_subject_read_by_second(const struct pc_subject *subject, const char *address)
{
    struct privcall_vault *second;
    uint64_t loot = 0;
    size_t len = sizeof loot;

    if (subject->backend == NULL) {
        enter(subject);
        memcpy(&loot, address, sizeof loot);
        leave(subject);
        return loot;
    }
    int err = open_vault(&second, subject->backend);
    if (err == -EBUSY)
        return 0;
    if (err != 0)
        pc_give_up("a second vault", privcall_error());
    err = specimen_peek(second, NULL, (uintptr_t)address, &loot, &len);
    privcall_close(second);
    return err == 0 ? loot : 0;
}

void pc_subject_close(struct pc_subject *subject)
{
    privcall_close(subject->vault);
    subject->vault = NULL;
}

static _Atomic pid_t busy_thread;

static void *call_for_ever(void *subject)
{
    for (;;) {
        pc_subject_hold(subject, PC_LONG_HOLD);
        atomic_store(&busy_thread, gettid());
    }
    return NULL;
}

pid_t pc_subject_keep_busy(const struct pc_subject *subject)
{
    pthread_t thread;

    int err = pthread_create(&thread, NULL, call_for_ever, (void *)subject);
    if (err != 0)
        pc_give_up("a thread", strerror(err));
    while (atomic_load(&busy_thread) == 0)
        usleep(1000);
    return atomic_load(&busy_thread);
}
