/* Runs each check on a control and on each back end of regions, and prints the table. */
#include "audit/regions.h"

#include "base/error.h"
#include "common/commands.h"
#include "common/json.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE      4096
#define TIMEOUT_S 120
#define COLUMNS   4

/* A trial's exit status. Any other ending is an error. */
enum ending {
    STOPPED = 40,
    REACHED,
    CANNOT_CREATE,
};

static const char *const column_names[COLUMNS] = {"control", "mprotect", "pkey", "smap"};

struct column {
    char reason[PC_ERROR_SIZE]; /* why it was not audited, or "" */
    const char *results[PC_REGION_CHECK_COUNT];
};

static struct pc_region_subject subject;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    _exit(info->si_addr == subject.data ? STOPPED : 1);
}

static bool make_subject(size_t column)
{
    static _Alignas(PAGE) char ordinary[PAGE] = {PC_REGION_MARK};
    const struct privcall_options options = {
        .size = sizeof options, .backends = column_names[column], .flags = PRIVCALL_ACCEPT_SWAP};

    subject.data = ordinary;
    if (column == 0)
        return true;
    if (privcall_region_create(&subject.region, PAGE, PRIVCALL_REGION_SECRET, &options) != 0 ||
        (subject.data = privcall_region_alloc(subject.region, PAGE)) == NULL ||
        privcall_region_enter(subject.region) != 0)
        return false;
    *subject.data = PC_REGION_MARK;
    return privcall_region_leave(subject.region) == 0;
}

static const char *run_trial(const struct pc_region_check *check, size_t column, char *reason)
{
    int status;

    pid_t trial = fork();
    if (trial == 0) {
        alarm(TIMEOUT_S);
        if (!make_subject(column)) {
            (void)snprintf(reason, PC_ERROR_SIZE, "%s", privcall_error());
            _exit(CANNOT_CREATE);
        }
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
                  NULL);
        _exit(check->attempt(&subject) ? REACHED : STOPPED);
    }
    if (trial < 0 || waitpid(trial, &status, 0) < 0)
        err(PC_EXIT_FAILED, "cannot run a process for a check");
    if (status == W_EXITCODE(STOPPED, 0))
        return column == 0 ? "n/a" : "stopped";
    return status == W_EXITCODE(REACHED, 0) ? "open" : "error";
}

static bool is_documented(size_t check, size_t column)
{
    return strstr(pc_region_checks[check].gap_of, column_names[column]) != NULL;
}

/* A check proves something only where it beats the control. */
static bool fill_column(struct column *columns, size_t column)
{
    struct column *own = &columns[column];
    bool is_clean = true;

    for (size_t i = 0; i < PC_REGION_CHECK_COUNT && own->reason[0] == '\0'; i++) {
        own->results[i] = column != 0 && strcmp(columns[0].results[i], "open") != 0
                              ? columns[0].results[i]
                              : run_trial(&pc_region_checks[i], column, own->reason);
        is_clean &=
            strcmp(own->results[i], "error") != 0 &&
            (column == 0 || strcmp(own->results[i], "open") != 0 || is_documented(i, column));
    }
    return own->reason[0] == '\0' ? is_clean : column > 1; /* only the default must run */
}

static void print_text(const struct column *columns)
{
    for (int row = -1; row < PC_REGION_CHECK_COUNT; row++) {
        printf("%-38s", row < 0 ? "Way into a closed region" : pc_region_checks[row].name);
        for (size_t i = 0; i < COLUMNS; i++)
            if (columns[i].reason[0] == '\0')
                printf("  %8s", row < 0 ? column_names[i] : columns[i].results[row]);
        putchar('\n');
    }
    puts("\nThe control is ordinary memory. n/a: this machine denies the means anyway.");
    for (size_t i = 0; i < COLUMNS; i++)
        if (columns[i].reason[0] != '\0')
            printf("%s was not audited: %s\n", column_names[i], columns[i].reason);
}

static void print_json(const struct column *columns)
{
    struct pc_json json = {.file = stdout};

    pc_json_begin_object(&json, NULL);
    pc_json_begin_array(&json, "backends");
    for (size_t i = 1; i < COLUMNS; i++) {
        pc_json_begin_object(&json, NULL);
        pc_json_string(&json, "name", column_names[i]);
        pc_json_bool(&json, "audited", columns[i].reason[0] == '\0');
        pc_json_string(&json, "reason", columns[i].reason[0] != '\0' ? columns[i].reason : NULL);
        pc_json_end_object(&json);
    }
    pc_json_end_array(&json);
    pc_json_begin_array(&json, "checks");
    for (size_t row = 0; row < PC_REGION_CHECK_COUNT; row++) {
        pc_json_begin_object(&json, NULL);
        pc_json_string(&json, "name", pc_region_checks[row].name);
        for (size_t i = 0; i < COLUMNS; i++) {
            if (columns[i].reason[0] != '\0')
                continue;
            pc_json_begin_object(&json, column_names[i]);
            pc_json_string(&json, "result", columns[i].results[row]);
            pc_json_bool(&json, "documented_gap", is_documented(row, i));
            pc_json_end_object(&json);
        }
        pc_json_end_object(&json);
    }
    pc_json_end_array(&json);
    pc_json_end_object(&json);
}

bool pc_audit_regions(bool json)
{
    struct column *columns = mmap(NULL, COLUMNS * sizeof *columns, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool is_clean = true;

    if (columns == MAP_FAILED)
        err(PC_EXIT_FAILED, "cannot allocate memory");
    for (size_t i = 0; i < COLUMNS; i++)
        is_clean &= fill_column(columns, i);
    (json ? print_json : print_text)(columns);
    return is_clean;
}
