/* Prints the audit of vaults as a table, or as JSON. */
#include "audit/vaults/report.h"

#include "common/json.h"

#include <string.h>

#define ROW_START "%-36s  %-8s  %7s"

static const char *const intruder_names[] = {"bug", "code"};

static bool was_audited(const struct pc_column *column)
{
    return column->opening.verdict == PC_STOPPED;
}

/* The worst outcome among the checks that this intruder can try. */
static enum pc_verdict verdict_against(const struct pc_column *column, enum pc_intruder intruder)
{
    enum pc_verdict worst = PC_STOPPED;

    for (size_t i = 0; i < PC_CHECK_COUNT; i++) {
        enum pc_verdict verdict = column->outcomes[i].verdict;
        if (pc_checks[i].intruder > intruder || verdict == PC_DOES_NOT_APPLY)
            continue;
        if (verdict == PC_REACHED)
            return PC_REACHED;
        if (verdict != PC_STOPPED)
            worst = PC_BROKEN;
    }
    return worst;
}

/* Once for all the rows that share it, as on a machine without protection keys. */
static void print_control_note(const struct pc_trial_outcome *controls, size_t row)
{
    size_t others = 0;

    for (size_t i = 0; i < PC_CHECK_COUNT; i++) {
        if (i == row || strcmp(controls[i].note, controls[row].note) != 0)
            continue;
        if (i < row)
            return;
        others++;
    }
    fputs(pc_checks[row].name, stdout);
    if (others != 0)
        printf(" and %zu more", others);
    printf(", on the control: %s\n", controls[row].note);
}

static void print_notes(const struct pc_audit *audit)
{
    for (size_t i = 0; i < PC_CHECK_COUNT; i++)
        if (audit->controls[i].note[0] != '\0')
            print_control_note(audit->controls, i);
    for (const struct pc_column *column = audit->columns;
         column != audit->columns + audit->column_count; column++) {
        if (!was_audited(column))
            printf("%s was not audited: %s\n", column->backend, column->opening.note);
        for (size_t i = 0; i < PC_CHECK_COUNT; i++)
            if (column->outcomes[i].note[0] != '\0')
                printf("%s, on %s: %s\n", pc_checks[i].name, column->backend,
                       column->outcomes[i].note);
    }
}

static void print_cell(const struct pc_column *column, const char *word)
{
    if (was_audited(column))
        printf("  %7s", word);
}

void pc_print_audit(const struct pc_audit *audit)
{
    const struct pc_column *columns = audit->columns;

    printf(ROW_START, "Way to the secret", "Intruder", "control");
    for (size_t i = 0; i < audit->column_count; i++)
        print_cell(&columns[i], columns[i].backend);
    for (size_t row = 0; row < PC_CHECK_COUNT; row++) {
        printf("\n" ROW_START, pc_checks[row].name, intruder_names[pc_checks[row].intruder],
               pc_verdict_name(audit->controls[row].verdict));
        for (size_t i = 0; i < audit->column_count; i++)
            print_cell(&columns[i], pc_verdict_name(columns[i].outcomes[row].verdict));
    }
    putchar('\n');
    for (enum pc_intruder intruder = 0; intruder < PC_INTRUDER_COUNT; intruder++) {
        printf("\n" ROW_START, "All that it can try", intruder_names[intruder], "");
        for (size_t i = 0; i < audit->column_count; i++)
            print_cell(&columns[i], pc_verdict_name(verdict_against(&columns[i], intruder)));
    }
    puts(
        "\n\nThe control is the same code with no vault, or under a protection key with no guard.\n"
        "n/a: this machine denies the means anyway, or there is nothing to aim at.");
    print_notes(audit);
}

static void write_outcome(struct pc_json *json, const char *key,
                          const struct pc_trial_outcome *outcome)
{
    pc_json_begin_object(json, key);
    pc_json_string(json, "result", pc_verdict_name(outcome->verdict));
    pc_json_bool(json, "documented_gap", outcome->is_documented_gap);
    pc_json_string(json, "note", outcome->note[0] != '\0' ? outcome->note : NULL);
    pc_json_end_object(json);
}

static void write_backend(struct pc_json *json, const struct pc_column *column)
{
    pc_json_begin_object(json, NULL);
    pc_json_string(json, "name", column->backend);
    pc_json_bool(json, "audited", was_audited(column));
    pc_json_string(json, "reason", was_audited(column) ? NULL : column->opening.note);
    for (enum pc_intruder i = 0; i < PC_INTRUDER_COUNT; i++)
        pc_json_string(json, intruder_names[i],
                       was_audited(column) ? pc_verdict_name(verdict_against(column, i)) : NULL);
    pc_json_end_object(json);
}

void pc_print_audit_json(const struct pc_audit *audit)
{
    struct pc_json json = {.file = stdout};

    pc_json_begin_object(&json, NULL);
    pc_json_begin_array(&json, "backends");
    for (size_t i = 0; i < audit->column_count; i++)
        write_backend(&json, &audit->columns[i]);
    pc_json_end_array(&json);

    pc_json_begin_array(&json, "checks");
    for (size_t check = 0; check < PC_CHECK_COUNT; check++) {
        pc_json_begin_object(&json, NULL);
        pc_json_string(&json, "name", pc_checks[check].name);
        pc_json_string(&json, "intruder", intruder_names[pc_checks[check].intruder]);
        write_outcome(&json, "control", &audit->controls[check]);
        for (size_t i = 0; i < audit->column_count; i++)
            if (was_audited(&audit->columns[i]))
                write_outcome(&json, audit->columns[i].backend, &audit->columns[i].outcomes[check]);
        pc_json_end_object(&json);
    }
    pc_json_end_array(&json);
    pc_json_end_object(&json);
}
