#include "specimen_fixture.h"

#include "host/vault.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <ucontext.h>

#define USER 54321

sigjmp_buf fault_return;
volatile uint64_t fault_error_code;

static void leave_fault(int signal, __attribute__((unused)) siginfo_t *info, void *context)
{
    fault_error_code = ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR];
    siglongjmp(fault_return, signal);
}

void catch_next_fault(void)
{
    struct sigaction action = {.sa_sigaction = leave_fault, .sa_flags = SA_SIGINFO | SA_RESETHAND};

    require(sigaction(SIGSEGV, &action, NULL) == 0);
}

void become_user(void)
{
    require(setgid(USER) == 0 && setuid(USER) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
}

void open_specimen(void)
{
    open_image(&specimen_image, NULL);
    assert_ok(privcall_lock(vault));
}

void open_specimen_as_user(void)
{
    become_user();
    open_specimen();
}

uint32_t *plant_secret(void)
{
    return (uint32_t *)SPECIMEN(plant); /* NOLINT(performance-no-int-to-ptr) */
}

uint32_t *plant_control(void)
{
    static uint32_t control;

    control = ~INVERTED_MARKER;
    return &control;
}

size_t count_markers(const void *bytes, size_t size)
{
    static volatile uint32_t inverted = INVERTED_MARKER;
    size_t count = 0;

    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t word;

        memcpy(&word, (const char *)bytes + at, sizeof word);
        count += (word ^ inverted) == UINT32_MAX;
    }
    return count;
}

void interrupt_at_1_khz(void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};

    require(sigaction(SIGALRM, &action, NULL) == 0);
    require(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
}

uint32_t vault_id(void)
{
    return vault->instances.active->id;
}

void write_setting(const char *path, const char *text)
{
    int file = open(path, O_WRONLY);

    require(file >= 0 && write(file, text, strlen(text)) > 0 && close(file) == 0);
}
