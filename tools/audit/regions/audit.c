/* Runs each check on a control and on each back end of regions, and prints the table. */
#include "audit/audits.h"
#include "audit/regions/checks.h"
#include "audit/trial.h"
#include "base/page.h"
#include "common/json.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    CONTROL,
    MPROTECT,
    COLUMNS = 4
};

static const char *const column_names[COLUMNS] = {"control", "mprotect", "pkey", "smap"};

struct column {
    char reason[PC_ERROR_SIZE]; /* why it was not audited, or "" */
    enum pc_verdict verdicts[PC_REGION_CHECK_COUNT];
};

struct trial {
    size_t check, column;
};

static struct pc_region_victim victim;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    pc_conclude(info->si_addr == victim.data ? PC_STOPPED : PC_BROKEN, NULL);
}

static bool create_victim(size_t column)
{
    static _Alignas(PC_MAX_PAGE_SIZE) char ordinary[PC_MAX_PAGE_SIZE] = {PC_REGION_MARK};
    const struct privcall_options options = {
        .size = sizeof options, .backends = column_names[column], .flags = PRIVCALL_ACCEPT_SWAP};

    victim.data = ordinary;
    if (column == CONTROL)
        return true;
    int err =
        privcall_region_create(&victim.region, PC_PAGE_SIZE, PRIVCALL_REGION_SECRET, &options);
    if (err != 0 || (victim.data = privcall_region_alloc(victim.region, PC_PAGE_SIZE)) == NULL ||
        privcall_region_enter(victim.region) != 0)
        return false;
    *victim.data = PC_REGION_MARK;
    return privcall_region_leave(victim.region) == 0;
}

static bool create_and_attack(const void *context)
{
    const struct trial *trial = context;

    if (!create_victim(trial->column))
        pc_conclude(PC_CANNOT_OPEN, privcall_error());
    if (pc_region_checks[trial->check].attempt == NULL)
        pc_does_not_apply("it aims at x86-64", 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    return pc_region_checks[trial->check].attempt(&victim);
}

static enum pc_verdict run_check(struct column *columns, size_t check, size_t column)
{
    /* A check proves something only where it beats the control. */
    if (column != CONTROL && columns[CONTROL].verdicts[check] != PC_REACHED)
        return columns[CONTROL].verdicts[check];

    struct pc_trial_outcome outcome =
        pc_run_trial(create_and_attack, &(struct trial){check, column}, false);
    if (outcome.verdict == PC_CANNOT_OPEN)
        memcpy(columns[column].reason, outcome.note, PC_ERROR_SIZE);
    return column == CONTROL && outcome.verdict == PC_STOPPED ? PC_DOES_NOT_APPLY : outcome.verdict;
}

static bool is_documented(size_t check, size_t column)
{
    return strstr(pc_region_checks[check].gap_of, column_names[column]) != NULL;
}

/* Gives false if a check broke, or got through where that is not documented. */
static bool fill_column(struct column *columns, size_t column)
{
    bool is_clean = true;

    for (size_t i = 0; i < PC_REGION_CHECK_COUNT; i++) {
        enum pc_verdict verdict = columns[column].verdicts[i] = run_check(columns, i, column);

        if (verdict == PC_CANNOT_OPEN)
            return column != MPROTECT; /* the machine need not run the others */
        if (verdict == PC_BROKEN ||
            (verdict == PC_REACHED && column != CONTROL && !is_documented(i, column)))
            is_clean = false;
    }
    return is_clean;
}

static void print_text(const struct column *columns)
{
    for (int row = -1; row < PC_REGION_CHECK_COUNT; row++) {
        printf("%-38s", row < 0 ? "Way into a closed region" : pc_region_checks[row].name);
        for (size_t i = 0; i < COLUMNS; i++)
            if (columns[i].reason[0] == '\0')
                printf("  %8s",
                       row < 0 ? column_names[i] : pc_verdict_name(columns[i].verdicts[row]));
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
    for (size_t i = MPROTECT; i < COLUMNS; i++) {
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
            pc_json_string(&json, "result", pc_verdict_name(columns[i].verdicts[row]));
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
    struct column columns[COLUMNS] = {0};
    bool is_clean = true;

    for (size_t i = 0; i < COLUMNS; i++)
        is_clean &= fill_column(columns, i);
    (json ? print_json : print_text)(columns);
    return is_clean;
}
