/* The one place where the library ends its program. */
#include "forms.h"
#include "support/fixture.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

static void carry_on(__attribute__((unused)) int signal)
{
    _exit(0);
}

static void assert_stops(pid_t (*split)(void), uint64_t word, uint32_t form, const char *text)
{
    char message[1024] = "";
    int log = memfd_create("stderr", 0);
    pid_t child = split();

    if (child == 0) {
        require(dup2(log, STDERR_FILENO) >= 0 && signal(SIGABRT, carry_on) != SIG_ERR);
        privcall_detail_unseal(word, 8, form, "account.uid");
        _exit(0);
    }
    int status = wait_status(child);
    require(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    require(pread(log, message, sizeof message - 1, 0) > 0);
    if (strstr(message, text) == NULL)
        fail_msg("\"%s\" is not in: %s", text, message);
    close(log);
}

TEST(tampering_names_the_field_and_no_handler_can_carry_on)
{
    const char *text = "privcall: sealed field account.uid was tampered with";

    assert_stops(start_child, privcall_detail_seal(1000, 8, LOW_HALF) ^ 1, LOW_HALF, text);
    assert_stops(start_child, privcall_detail_seal(1000, 16, LOW_HALF), LOW_HALF, text);
    assert_stops(start_child, 0, LOW_HALF, text);
}

TEST(an_unchecked_word_reads_back_as_garbage)
{
    uint64_t word = privcall_detail_seal(1000, 8, WHOLE);

    assert_true(privcall_detail_unseal(word ^ 1, 8, WHOLE, "word") > UINT32_MAX);
}

TEST(a_process_without_the_vault_is_told_why)
{
    assert_stops(_Fork, 0, WHOLE, "cannot reach their vault: sealed_keys_unseal: this process has");
}

TEST(the_master_key_and_bad_ranges_are_refused)
{
    static const uint32_t forms[] = {FORM(0, 7, 0), FORM(8, 7, 0), FORM(3, 3, 4), FORM(3, 8, 0),
                                     WHOLE | 1U << 12};

    for (size_t i = 0; i < COUNT(forms); i++)
        assert_stops(start_child, 0, forms[i], "unknown form");
}
