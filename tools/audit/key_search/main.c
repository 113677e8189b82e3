/* What `privcall audit` runs when it is given a process. Its --help is in ../main.c. */
#include "audit/key_search/search.h"
#include "common/commands.h"
#include "common/progress.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#define SYNOPSIS "usage: privcall audit --pid PID --key FILE [--passphrase-file FILE] [--json]"

#define MIN_SECONDS 2
#define MIN_PASSES  3

struct arguments {
    pid_t pid;
    const char *key;
    const char *passphrase_file;
    bool json;
};

void *pc_resize(void *array, size_t count, size_t item_size)
{
    array = reallocarray(array, count, item_size);
    if (array == NULL)
        err(PC_EXIT_NO_VERDICT, "cannot allocate");
    return array;
}

static pid_t parse_pid(const char *text)
{
    long pid = strtol(text, NULL, 10);

    if (text[strspn(text, "0123456789")] != '\0' || pid < 1 || pid > INT_MAX)
        errx(PC_EXIT_USAGE, "--pid takes one process id, not '%s'", text);
    return (pid_t)pid;
}

static struct arguments parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {{"pid", required_argument, NULL, 'p'},
                                            {"key", required_argument, NULL, 'k'},
                                            {"passphrase-file", required_argument, NULL, 'f'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    struct arguments arguments = {0};
    const char *pid = NULL;

    argv[0] = program_invocation_short_name;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        /* A second process or key must not quietly take the first one's place. */
        if (option == 'p' && pid == NULL)
            pid = optarg;
        else if (option == 'k' && arguments.key == NULL)
            arguments.key = optarg;
        else if (option == 'f')
            arguments.passphrase_file = optarg;
        else if (option == 'j')
            arguments.json = true;
        else
            errx(PC_EXIT_USAGE, SYNOPSIS);
    }
    if (optind != argc || pid == NULL || arguments.key == NULL)
        errx(PC_EXIT_USAGE, SYNOPSIS);
    arguments.pid = parse_pid(pid);
    return arguments;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Whether more passes could still end in a pass. */
static bool is_clean_so_far(const struct pc_search *search)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->processes[i].finds.has_any)
            return false;
    return search->processes[0].state == PC_SEARCHED;
}

int main(int argc, char **argv)
{
    static struct pc_search search;

    program_invocation_short_name = "privcall audit";
    struct arguments arguments = parse_arguments(argc, argv);
    /* This process holds the key in the clear. */
    if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) != 0)
        err(PC_EXIT_NO_VERDICT, "cannot turn core dumps off");
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    EVP_PKEY *key = pc_read_key(arguments.key, arguments.passphrase_file);
    pc_make_needles(key);
    EVP_PKEY_free(key);

    double end = now() + MIN_SECONDS;
    do {
        if (search.passes < MIN_PASSES)
            pc_progress(search.passes + 1, MIN_PASSES, "searching");
        pc_search_family(&search, arguments.pid);
    } while (is_clean_so_far(&search) && (search.passes < MIN_PASSES || now() < end));
    pc_progress_erase();

    int status = (arguments.json ? pc_print_search_json : pc_print_search)(&search);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(PC_EXIT_NO_VERDICT, "cannot write the report");
    return status;
}
